"""Reduce text to what a reader sees in it, whatever it was typed with."""

from __future__ import annotations

import re
import unicodedata
from functools import lru_cache

_BLANK_LETTERS = "\u115f\u1160\u3164\uffa0\u2800"
_ORNAMENTS = re.compile("[\u0300-\u036f\u0483-\u0489\u1ab0-\u1aff\u1dc0-\u1dff\u20d0-\u20ff\ufe00-\ufe2f\u0640]")
_DRAWN_LETTER = re.compile(r"(?:LETTER SMALL CAPITAL|LATIN CAPITAL LETTER|REGIONAL INDICATOR SYMBOL LETTER) (\w)$")

# Cyrillic, Greek and rarer Latin letters that are drawn like plain Latin ones, in either case.
_LOOK_ALIKES = dict(
    zip(
        "авекмнорстухіјѕԁһӏԛԝүαβεζηικμνορτυχϲϳıɑɡɩøłđօսոհ",
        "abekmhopctyxijsdhlqwyabezhikmvoptuxcjiagioldounh",
        strict=True,
    )
)
_TO_LATIN = str.maketrans(_LOOK_ALIKES)


def fold(text: str) -> str:
    """Lower case, in plain letters, without invisible characters or ornaments. Each script stays itself."""
    return text.lower() if text.isascii() else "".join(map(_fold_character, unicodedata.normalize("NFC", text)))


def latinize(folded: str) -> str:
    """Replace each letter that looks like a Latin one, and drop accents."""
    return folded if folded.isascii() else _ORNAMENTS.sub("", unicodedata.normalize("NFD", folded)).translate(_TO_LATIN)


@lru_cache(maxsize=4096)
def _fold_character(character: str) -> str:
    if character in _BLANK_LETTERS or unicodedata.category(character) == "Cf":
        return ""
    if drawn := _DRAWN_LETTER.search(unicodedata.name(character, "")):
        return drawn[1].lower()
    return _ORNAMENTS.sub("", unicodedata.normalize("NFKC", character).casefold())
