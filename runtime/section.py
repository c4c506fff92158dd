"""The base of every table in the config file, and how its faults are worded."""

from __future__ import annotations

import difflib
from collections.abc import Iterable
from typing import Any

from pydantic import BaseModel, ConfigDict, ValidationError, model_validator


class Section(BaseModel):
    """Frozen, strict about keys, and lenient about ids that were written as numbers."""

    model_config = ConfigDict(frozen=True, coerce_numbers_to_str=True, defer_build=True, allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _known_keys_only(cls, values: Any) -> Any:
        for key in values if isinstance(values, dict) else ():
            if key not in cls.model_fields:
                raise ValueError(f"unknown key {key!r}.{suggest(key, cls.model_fields)}")
        return values


def suggest(typed: str, known: Iterable[str]) -> str:
    """A sentence, with a space before it, that offers the nearest known word; or nothing."""
    nearest = difflib.get_close_matches(typed.casefold(), list(known), n=1)
    return f" Did you mean {nearest[0]!r}?" if nearest else ""


def explain(error: ValidationError, *path: str) -> str:
    """Each fault as `key: cause`, without the value, which may be a secret."""
    faults = (
        (".".join(map(str, (*path, *fault["loc"]))), fault["msg"].removeprefix("Value error, "))
        for fault in error.errors()
    )
    return "; ".join(f"{key}: {cause}" if key else cause for key, cause in faults)
