"""Which messages get a reply."""

from __future__ import annotations

import re
from functools import lru_cache
from typing import Literal

from townhall.runtime.chat import Message
from townhall.runtime.chat_settings import ChatSettings
from townhall.runtime.patterns import compile_pattern

Trigger = Literal["always", "dm", "mention", "reply", "keyword", "pattern"]

# Thai, Lao, Burmese, Khmer, Japanese and Chinese put no spaces between words, and Korean none before its particles.
_IN_A_WORD = r"[^\W\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u9fff\uac00-\ud7af]"


def trigger_for(message: Message, chat: ChatSettings) -> Trigger | None:
    if chat.trigger != "mention":
        return "always" if chat.trigger == "always" else None
    if message.is_addressed:
        return "dm" if message.place.is_dm else "mention" if message.mentions_bot else "reply"
    if chat.keywords and _any_word(chat.keywords).search(message.text):
        return "keyword"
    return "pattern" if chat.pattern and compile_pattern(chat.pattern).search(message.text) else None


@lru_cache(maxsize=1024)
def _any_word(words: tuple[str, ...]) -> re.Pattern[str]:
    edge = rf"(?:(?<!{_IN_A_WORD})|(?!{_IN_A_WORD}))"
    either = "|".join(r"\s+".join(map(re.escape, word.split())) for word in words if word.strip()) or "(?!)"
    return re.compile(f"{edge}(?:{either}){edge}", re.IGNORECASE)
