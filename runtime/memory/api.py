"""What this folder adds to the public API."""

from townhall.runtime.memory.provider import Embedding, Memory, MemoryFilter, MemoryProvider
from townhall.runtime.memory.since import take_past
from townhall.runtime.memory.words import keywords

__all__ = [
    "Embedding",
    "Memory",
    "MemoryFilter",
    "MemoryProvider",
    "keywords",
    "take_past",
]
