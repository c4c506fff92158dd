"""Markdown that the bot wrote itself, and ways to put other people's text inside it."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Iterable

_PUNCTUATION = re.compile(r"[!-/:-@\[-`{-~]")
_INDENT = re.compile(r"(?<=\n)[ \t]+|\A(?:\t|[ \t]{2,})")  # it would start a code block
_WORD = re.compile(r"\S{2,200}")  # normalising a run of accents takes time by the square of its length


class Fixed(str):
    """Our own words, which skip the `message_sending` chain. Never wrap what a model wrote."""

    __slots__ = ()

    def join(self, items: Iterable[str], /) -> Fixed:
        """Join pieces, escaping those that are not `Fixed` themselves."""
        return Fixed(super().join(escape(item) for item in items))


def escape(text: str) -> Fixed:
    """Markdown that shows `text` as it was written."""
    if isinstance(text, Fixed):
        return text
    return Fixed(_PUNCTUATION.sub(r"\\\g<0>", _INDENT.sub("", text)))


def code(text: str) -> Fixed:
    """Markdown that shows `text` as inline code."""
    ticks = "`" * (1 + max(map(len, re.findall("`+", text)), default=0))
    return Fixed(f"{ticks} {' '.join(text.split())} {ticks}")


def link(label: str, url: str | None) -> Fixed:
    """A Markdown link, or the bare label when there is nowhere to go."""
    return Fixed(f"[{escape(label)}](<{escape(url)}>)") if url else escape(label)


def shorten(text: str, length: int) -> str:
    """`text` on one line, cut to `length` characters."""
    line = " ".join(text.split())
    return line if len(line) <= length else f"{line[: length - 1]}…"


def clean(text: str) -> str:
    """Drop what databases refuse: lone surrogates and NUL."""
    return text.encode(errors="replace").decode().replace("\0", "")


def composed(text: str) -> str:
    """Clean, with letters joined to their accents. For people's words: a model's signed reasoning must not change."""
    if unicodedata.is_normalized("NFC", text := clean(text)):
        return text
    return _WORD.sub(lambda word: unicodedata.normalize("NFC", word[0]), text)
