"""Tell when two posts are the same one, lightly varied."""

from __future__ import annotations

import hashlib
import re

from townhall.plugins.moderation.detect.folding import fold, latinize

_VARIED = re.compile(r"@\w+|(?<=\w)/\S*|\b\w*\d\w*")  # mentions, a link's path, numbers and random codes
_NOT_LETTERS = re.compile(r"[\W_]+")
_STRETCHED = re.compile(r"(.)\1+")


def fingerprint(text: str) -> str:
    """Equal for posts that differ in case, spacing, punctuation, look-alikes, numbers, mentions or a link's path."""
    folded = latinize(fold(text))
    letters = _STRETCHED.sub(r"\1", _NOT_LETTERS.sub("", _VARIED.sub("", folded)))
    return hashlib.blake2b((letters or folded).encode(), digest_size=8).hexdigest()
