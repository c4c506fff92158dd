"""Cut a run of items into chunks, so that the chunks of an earlier, overlapping run come out again."""

from __future__ import annotations

import hashlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from townhall.plugins.summarize.citations import Note
from townhall.runtime import Message

CHUNK_CHARACTERS = 24_000


@dataclass(frozen=True, slots=True)
class Item:
    """One message, or the note on many. `mark` changes whenever any of them does."""

    mark: str
    messages: Sequence[Message]
    note: Note


def mark_of(*parts: str) -> str:
    return hashlib.blake2b("\0".join(parts).encode(), digest_size=8).hexdigest()


def chunk_mark(items: Sequence[Item]) -> str:
    return mark_of(*(item.mark for item in items))


def cut(items: Sequence[Item], most: int, kept: Mapping[str, Mapping[str, int]]) -> Iterator[Sequence[Item]]:
    """`kept` gives, by the mark of a first item, the marks and lengths of earlier chunks that start with it.

    A short earlier chunk is not sought out: it grows with what follows, or frequent asking would leave only crumbs.
    """
    start = at = size = 0
    while at < len(items):
        again = _found_again(items, at, most, kept.get(items[at].mark, {}))
        size += len(items[at].note.text)
        is_full = at - start >= most or (size > CHUNK_CHARACTERS and at - start > 1)
        if at > start and (again or is_full):
            yield items[start:at]
            start, size = at, len(items[at].note.text)
        if again:
            yield again
            start, size = at + len(again), 0
        at += len(again) or 1
    if start < len(items):
        yield items[start:]


def _found_again(items: Sequence[Item], at: int, most: int, earlier: Mapping[str, int]) -> Sequence[Item]:
    for mark, length in sorted(earlier.items(), key=lambda chunk: -chunk[1]):
        chunk = items[at : at + length]
        is_large = 2 * length >= most or 2 * sum(len(item.note.text) for item in chunk) >= CHUNK_CHARACTERS
        if is_large and chunk_mark(chunk) == mark:
            return chunk
    return ()
