"""Whether the local classifier, which knows English alone, can read a text."""

from __future__ import annotations

import re

from townhall.plugins.moderation.detect.folding import TOKEN, scripts

_NOT_PROSE = re.compile(r"https?://\S+|@\w+|`[^`]*`")
COMMON_ENGLISH = frozenset(
    TOKEN.findall(
        "the and you your are is was were be to of it that this for with not have has what how can will my we they "
        "he she i on at but just get if from or all there why when should would"
    )
)
# Common words of other languages in Latin letters that English chat does not use.
_FOREIGN = frozenset(
    TOKEN.findall(
        "el los las una que qué por para pero eres está estás muy como con del es esto tu tú todos "  # Spanish
        "le les des une est je vous nous pas avec pour dans sont êtes qui ça très ton et "  # French
        "der das und ist nicht ich ein eine bist sind mit auf für wir ihr dich sie auch "  # German
        "você não uma são mais isso seu sua muito é vai "  # Portuguese
        "che sono sei non della di gli questo è perché "  # Italian
        "het een niet ik jij zijn voor maar bent "  # Dutch
        "nie się jest jesteś jak czy że "  # Polish
        "bir ve bu için değil çok sen "  # Turkish
        "yang dan tidak kamu saya ini itu dengan untuk "  # Indonesian
        "không của là và tôi bạn "  # Vietnamese
        "hai nahi kya hain mein tum aap"  # Hindi
    )
)


def is_readable(folded: str) -> bool:
    """A cheap guess, which errs towards English."""
    prose = _NOT_PROSE.sub("", folded)
    if not prose.isascii():
        used = list(scripts(prose))
        if len(used) - used.count("LATIN") > max(1, len(used) / 4):
            return False
    words = TOKEN.findall(prose)
    foreign = sum(word in _FOREIGN or (len(word) > 2 and not word.isascii()) for word in words)
    return foreign <= max(len(words) / 8, sum(word in COMMON_ENGLISH for word in words))
