"""/rules"""

from __future__ import annotations

import asyncio
import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Literal

from townhall.plugins.moderation.base import LINES, Ctx, plugin
from townhall.plugins.moderation.detect import spaces
from townhall.plugins.moderation.detect.addresses import as_domain
from townhall.plugins.moderation.detect.cascade import reads_ambient
from townhall.plugins.moderation.detect.judge import BATCH, Judge, has_judge
from townhall.plugins.moderation.detect.learning import learn_all
from townhall.plugins.moderation.detect.lessons import MOST_LESSONS
from townhall.plugins.moderation.detect.rules import Kind, Rule, Rulebook, full_text
from townhall.plugins.moderation.detect.settings import DetectionSettings
from townhall.plugins.moderation.detect.words import as_word
from townhall.runtime import Fixed, Message, Right, UserError, code, compile_pattern, fixed, given_files, link, shorten

MOST_RULES = 100
MOST_WORDS = 50_000
LONGEST_PLAIN = 300
LARGEST_FILE = 2_000_000
TESTED, TESTED_BY_JUDGE, SHOWN = 1000, 3 * BATCH, 10

# "Word games are off topic" is a rule in plain language; "word games" and "Word: games" block a word.
_KIND = re.compile(r"(?i:(words?|pattern|regex|domains?)\s*:)|(words?|pattern|regex|domains?)(?:\s|$)")
_KINDS: dict[str, Kind] = {"w": "word", "p": "pattern", "r": "pattern", "d": "domain"}


@plugin.command("rules add", moderator=True, answer="quiet")
async def add(ctx: Ctx, rule: str, *, whole_space: bool = False) -> str:
    """Add a rule: plain language, or word: a, b, or pattern: regex, or domain: example.com."""
    await _authorize(ctx)
    return await _save(ctx, replace(_parse(ctx, rule), channel="" if whole_space else ctx.place.channel_key))


@plugin.command("rules remove", moderator=True, answer="quiet")
async def remove(ctx: Ctx, number: int) -> str:
    """Remove a rule, by its number in the list."""
    await _authorize(ctx)
    own, *_ = await spaces.circle(ctx)
    if number not in own.rules or not _holds_here(ctx, own.rules[number]):
        raise UserError(fixed("There is no rule {number} here.", number=number))
    await ctx.store.space.delete(f"rule/{number}")
    own.rules.pop(number, None)
    await spaces.refresh(ctx)
    return fixed("Removed rule {number}.", number=number)


@plugin.command("rules list", moderator=True, answer="private")
async def list_all(ctx: Ctx) -> str:
    """Show the rules that hold in this channel."""
    own, *linked = await spaces.circle(ctx)
    lines = [_describe(number, rule) for number, rule in own.rules.items() if _holds_here(ctx, rule)]
    if shared := sum(_holds_here(ctx, rule) for space in linked for rule in space.rules.values()):
        lines.append(fixed("Rules from linked spaces: {count}", count=shared))
    if words := len(ctx.settings.blocked_words):
        lines.append(fixed("Blocked words in the settings: {count}", count=words))
    return LINES.join(lines) or fixed("There are no rules here yet.")


@plugin.command("rules test", moderator=True, answer="quiet")
async def test(ctx: Ctx, rule: str) -> str:
    """Show what a rule would have caught in this channel, without adding it."""
    tried = _parse(ctx, rule)
    messages = await ctx.log.newest(TESTED_BY_JUDGE if tried.kind == "plain" else TESTED)
    caught = await _caught_by(ctx, tried, messages)
    counts = {"caught": len(caught), "total": len(messages)}
    lines = (
        fixed(
            "- {name}: {text}", name=link(m.author.name, ctx.platform.link(m.id)), text=code(shorten(full_text(m), 120))
        )
        for m in caught[-SHOWN:]
    )
    return LINES.join([fixed("It would have caught {caught} of the last {total} messages.", **counts), *lines])


@plugin.command("rules import", right=Right.ADMIN, answer="quiet")
async def import_file(ctx: Ctx, kind: Literal["words", "spam", "ham"]) -> str:
    """Read the text file that you just posted: words to block, or spam or good messages, one a line."""
    lines = await _lines_of_file(ctx)
    if kind == "words":
        entries = [line for line in lines if not line.startswith("# ")]
        return await _save(ctx, _checked("word", [word.strip('"') for word in _split("\n".join(entries))]))
    if len(lines) > MOST_LESSONS:
        raise UserError(fixed("I keep {most} examples, and that file has more.", most=MOST_LESSONS))
    await learn_all(ctx, lines, "spam" if kind == "spam" else "ok")
    return fixed("Learnt from {count} examples.", count=len(lines))


async def _authorize(ctx: Ctx) -> None:
    if (await ctx.rights()).isdisjoint({Right.DELETE, Right.ADMIN}):
        raise UserError(fixed("Only moderators who may delete messages can change the rules."))


def _parse(ctx: Ctx, typed: str) -> Rule:
    if named := _KIND.match(typed):
        kind, rest = _KINDS[named[0][0].lower()], typed[named.end() :].strip()
        if kind == "pattern":
            return _checked(kind, [re.sub(r"^([`/])(.+)\1$", r"\2", rest)] if rest else [])
        return _checked(kind, [value.strip('"“”') for value in _split(rest)])
    if not has_judge(ctx):
        example = code("word: turnip")
        raise UserError(fixed("No model here can judge a rule in plain language. Try {example}.", example=example))
    if len(typed) > LONGEST_PLAIN:
        raise UserError(fixed("Keep a rule under {most} characters.", most=LONGEST_PLAIN))
    return _checked("plain", [typed] if typed.strip() else [])


def _split(text: str) -> list[str]:
    return [value.strip() for value in re.split("[,\n]", text) if value.strip()]


def _checked(kind: Kind, values: Sequence[str]) -> Rule:
    if not 0 < len(values) <= MOST_WORDS:
        raise UserError(fixed("A rule needs from 1 to {most} entries.", most=MOST_WORDS))
    try:
        if kind == "pattern" and compile_pattern(values[0]).search(""):
            raise UserError(fixed("That pattern needs no text to match, so it would delete every message."))
        tidy = {"word": as_word, "domain": as_domain}.get(kind, str)
        return Rule(kind, tuple(dict.fromkeys(map(tidy, values))))
    except ValueError as error:
        raise UserError(fixed("That rule won't work: {why}", why=error)) from None


async def _save(ctx: Ctx, rule: Rule) -> Fixed:
    if ctx.place.is_dm:
        raise UserError(fixed("Rules are for groups. Add it where it should hold."))
    own, *_ = await spaces.circle(ctx)
    if not (number := next((number for number, known in own.rules.items() if known == rule), 0)):
        if len(own.rules) >= MOST_RULES:
            raise UserError(fixed("A space can have {most} rules. Remove one first.", most=MOST_RULES))
        number = await ctx.store.space.increment("rules")
        await ctx.store.space.set(f"rule/{number}", rule)
        own.rules[number] = rule
        await spaces.refresh(ctx)
    return LINES.join([_describe(number, rule), _effect(ctx, rule)])


def _effect(ctx: Ctx, rule: Rule) -> Fixed:
    if rule.kind != "plain":
        if ctx.platform.can("delete"):
            return fixed("A message that breaks it is deleted.")
        return fixed("I can't delete here, so a message that breaks it goes to the moderators.")
    if reads_ambient(ctx):
        return fixed("The cheap model now reads every message there, which costs a little.")
    return fixed("It holds only for messages to me, until an admin sets {key}.", key=code("moderation.read_ambient"))


def _holds_here(ctx: Ctx, rule: Rule) -> bool:
    return rule.channel in ("", ctx.place.channel_key)


def _describe(number: int, rule: Rule) -> Fixed:
    text = rule.values[0] if rule.kind == "plain" else f"{rule.kind}: {', '.join(rule.values[:100])}"
    where = fixed("this channel") if rule.channel else fixed("the whole space")
    return fixed("Rule {number}, for {where}: {text}", number=number, where=where, text=code(shorten(text, 320)))


async def _caught_by(ctx: Ctx, rule: Rule, messages: Sequence[Message]) -> list[Message]:
    if rule.kind != "plain":
        book = Rulebook(DetectionSettings(), [rule])
        return await asyncio.to_thread(lambda: [message for message in messages if book.check(message)])
    if not reads_ambient(ctx):
        raise UserError(
            fixed("No model may read this channel until an admin sets {key}.", key=code("moderation.read_ambient"))
        )
    return await Judge(ctx, rule.values).find_breaches(messages)


async def _lines_of_file(ctx: Ctx) -> list[str]:
    if not (files := await given_files(ctx)):
        raise UserError(fixed("Post a text file here first, then send this command."))
    file = files[0]
    if file.size > LARGEST_FILE:
        raise UserError(fixed("That file is over {most} MB.", most=LARGEST_FILE // 1_000_000))
    try:
        text = (await ctx.platform.download(file, LARGEST_FILE)).decode("utf-8-sig")
    except UnicodeDecodeError:
        raise UserError(fixed("That file is not UTF-8 text. Save it as UTF-8, and post it again.")) from None
    return [line.strip() for line in text.splitlines() if line.strip()]
