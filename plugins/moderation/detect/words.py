"""Find blocked words as whole words."""

from __future__ import annotations

import re
import unicodedata
from functools import lru_cache


def has_blocked_word(text: str, words: tuple[str, ...]) -> bool:
    return bool(words) and bool(_any_of(words).search(_fold(text)))


@lru_cache(maxsize=256)
def _any_of(words: tuple[str, ...]) -> re.Pattern[str]:
    return re.compile(rf"(?<![^\W_])(?:{'|'.join(re.escape(_fold(word)) for word in words)})(?![^\W_])")


def _fold(text: str) -> str:
    return "".join(c for c in unicodedata.normalize("NFKC", text).casefold() if unicodedata.category(c) != "Cf")
