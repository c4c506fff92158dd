"""A summary with no model: the lines that matter, grouped by topic."""

from __future__ import annotations

import math
import re
import textwrap
from collections import Counter
from collections.abc import Iterator, Sequence
from datetime import timedelta
from heapq import nlargest
from itertools import pairwise

from townhall.plugins.summarize import cues
from townhall.plugins.summarize.citations import Sources
from townhall.plugins.summarize.conversations import Conversation, Line, untangle
from townhall.runtime import Message, escape, fixed, keywords, shorten

MOST_TOPICS = 8
MOST_OTHER_TOPICS = 8
MOST_OPEN_QUESTIONS = 3
LONGEST_QUOTE = 200
SHORT_CHAT = 8
LEAST_WORDS = 5
PREAMBLE = timedelta(minutes=10)

_WORD = re.compile(r"[^\W\d_]\w*")


def extract(messages: Sequence[Message], sources: Sources) -> str:
    def section(title: str, lines: Sequence[Line]) -> str:
        return "\n".join([f"**{escape(title)}**", *(sources.quote(line.message, clipped(line.text)) for line in lines)])

    conversations = untangle(messages)
    ranker = _Ranker(conversations)
    subjects = _without_preambles(conversations)
    talks = [talk for talk in subjects if talk.title or (len(talk.speakers) > 1 and len(talk.words) >= LEAST_WORDS)]
    ranked = sorted(talks, key=_importance, reverse=True)
    shown = ranked[:MOST_TOPICS]
    if len(messages) <= SHORT_CHAT or not shown:
        lines = [line for talk in conversations for line in talk.lines]
        best = _in_order(nlargest(SHORT_CHAT, lines, key=lambda line: len(line.words)))
        return "\n".join(sources.quote(line.message, clipped(line.text)) for line in best)
    sections = [section(ranker.title(talk), ranker.key_lines(talk)) for talk in talks if talk in shown]
    if unanswered := list(_unanswered(subjects))[-MOST_OPEN_QUESTIONS:]:
        sections.append(section(fixed("No answer seen"), unanswered))
    if others := [talk for talk in ranked[MOST_TOPICS:] if talk.title or len(talk.lines) > 3][:MOST_OTHER_TOPICS]:
        titles = "; ".join(ranker.title(talk) for talk in others)
        sections.append(fixed("Also discussed: {topics}", topics=titles))
    return "\n\n".join(sections)


def clipped(text: str) -> str:
    """Cut between words where there are any, so that no address is cut into another."""
    line = textwrap.shorten(text, LONGEST_QUOTE, placeholder=" …", break_on_hyphens=False)
    return shorten(text, LONGEST_QUOTE) if line == "…" else line


def _without_preambles(conversations: Sequence[Conversation]) -> list[Conversation]:
    """Leave out the greetings and the search for a chair that come just before a meeting's agenda."""
    kept: list[Conversation] = []
    for talk in conversations:
        while talk.title and kept and not kept[-1].title and _is_just_before(kept[-1], talk):
            kept.pop()
        kept.append(talk)
    return kept


def _is_just_before(earlier: Conversation, later: Conversation) -> bool:
    is_decisive = any(cues.DECISION.search(line.text) for line in earlier.lines)
    return not is_decisive and later.lines[0].message.time - earlier.lines[0].message.time <= PREAMBLE


def _importance(talk: Conversation) -> float:
    outcomes = sum(bool(cues.DECISION.search(line.text)) for line in talk.lines)
    substance = sum(min(len(line.words), 8) for line in talk.lines if not line.is_robotic)
    return substance * (1 + min(outcomes, 2))


def _unanswered(conversations: Sequence[Conversation]) -> Iterator[Line]:
    last_called = {line.to: line.number for line in _in_order([line for talk in conversations for line in talk.lines])}
    for talk in conversations:
        asked = [line for line in talk.lines if line.raises_something]
        if asked and len(talk.speakers) == 1 and last_called.get(asked[0].speaker, -1) < asked[0].number:
            yield max(asked, key=lambda line: len(line.words))


def _outcome(talk: Conversation, opening: Line) -> list[Line]:
    """The asker's last word that it works and, if they went on from their own previous line, that too."""
    for before, line in reversed(list(pairwise(talk.lines))):
        if line.speaker == opening.speaker and line.number > opening.number and cues.SOLVED.search(line.text):
            explains = before.speaker == line.speaker and before is not opening and len(line.words) < 2
            return [before, line] if explains else [line]
    return []


def _in_order(lines: Sequence[Line]) -> list[Line]:
    return sorted(lines, key=lambda line: line.number)


class _Ranker:
    """A word weighs more the more a conversation uses it, and the fewer others do."""

    def __init__(self, conversations: Sequence[Conversation]) -> None:
        self._spread = Counter(word for talk in conversations for word in talk.words)
        self._count = len(conversations)

    def title(self, talk: Conversation) -> str:
        if talk.title:
            return talk.title
        opening = self._opening(talk)
        first = opening.words if opening else frozenset()
        best = nlargest(3, sorted(talk.words), key=lambda word: self._weight(talk, word) * (3 if word in first else 1))
        spelt: dict[str, str] = {}
        for line in (line for line in talk.lines if line.words.intersection(best)):
            for word in _WORD.findall(line.text):
                for stem in set(keywords(word)).intersection(best):
                    spelt.setdefault(stem, word[:30])
        return ", ".join(dict.fromkeys(spelt.values())) or ", ".join(best)

    def key_lines(self, talk: Conversation) -> list[Line]:
        """How it began, what came of it, and then whatever adds most to those."""
        room = 2 + sum(len(talk.lines) >= size for size in (3, 15, 60))
        opening = self._opening(talk)
        chosen = [opening, *_outcome(talk, opening)] if opening else []
        left = [line for line in talk.lines if line.words and line not in chosen and not cues.TOPIC.match(line.text)]
        while left and len(chosen) < room:
            said = frozenset().union(*(line.words for line in chosen))
            best = max(left, key=lambda line: self._worth(talk, line, said, opening))
            chosen.append(best)
            left = [line for line in left if 2 * len(line.words & best.words) <= len(line.words)]
        return _in_order(chosen) or talk.lines[:1]

    def _opening(self, talk: Conversation) -> Line | None:
        if talk.title:
            return None
        early = [line for line in talk.lines if line.words][:4]
        raised = (line for line in early if line.raises_something)
        return next(raised, None) or max(early[:2], key=lambda line: len(line.words))

    def _worth(self, talk: Conversation, line: Line, said: frozenset[str], opening: Line | None) -> float:
        weights = sorted((self._weight(talk, word) * (0.7 if word in said else 1) for word in line.words), reverse=True)
        worth = math.sqrt(sum(weights[:8]))
        is_the_asker = opening is not None and line.speaker == opening.speaker
        if cues.DECISION.search(line.text) and (line.text.startswith(("[", "#")) or not line.is_question):
            return worth * 3
        if line.is_question or line.is_robotic:
            return worth * 0.5
        if cues.TASK.search(line.text) and not is_the_asker:
            return worth * 1.4
        if is_the_asker:
            return worth * 0.7
        if opening and line.to != opening.speaker and not line.words & opening.words:  # perhaps an aside
            worth *= 0.7
        return worth * (1.3 if cues.ADVICE.search(line.text) else 1)

    def _weight(self, talk: Conversation, word: str) -> float:
        return (0.3 + math.log(talk.words[word])) * math.log(1 + self._count / self._spread[word])
