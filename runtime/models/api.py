"""What this folder adds to the public API."""

from townhall.runtime.models.types import Media, ModelError, ModelResult, Text, Turn, Usage

__all__ = [
    "Media",
    "ModelError",
    "ModelResult",
    "Text",
    "Turn",
    "Usage",
]
