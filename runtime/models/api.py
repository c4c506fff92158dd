"""What this folder adds to the public API."""

from townhall.runtime.models.budget import OverBudget
from townhall.runtime.models.capabilities import Alias, Capability, Factory
from townhall.runtime.models.client import ModelClient
from townhall.runtime.models.provider import Provider
from townhall.runtime.models.types import (
    Delta,
    Media,
    ModelError,
    ModelRequest,
    ModelResult,
    OnDelta,
    Text,
    Turn,
    Usage,
)

__all__ = [
    "Alias",
    "Capability",
    "Delta",
    "Factory",
    "Media",
    "ModelClient",
    "ModelError",
    "ModelRequest",
    "ModelResult",
    "OnDelta",
    "OverBudget",
    "Provider",
    "Text",
    "Turn",
    "Usage",
]
