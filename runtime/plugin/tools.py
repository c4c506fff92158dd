"""Functions that the agent may call."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any

from townhall.runtime.errors import PluginError
from townhall.runtime.models.types import ToolSpec
from townhall.runtime.plugin.hooks import Applies
from townhall.runtime.plugin.signature import Signature
from townhall.runtime.rights import Right


@dataclass(frozen=True)
class Tool:
    plugin: str
    name: str
    signature: Signature
    right: Right | None
    timeout: float
    when: Applies | None

    def __post_init__(self) -> None:
        if not self.signature.description:
            raise PluginError(f"{self.signature.label} needs a docstring, which tells the model when to call it")
        self.signature.parameters  # noqa: B018 (reading them finds a missing type at load)

    @cached_property
    def spec(self) -> ToolSpec:
        schema: dict[str, Any] = self.signature.model.model_json_schema()
        # Titles repeat the names, and every request would pay for them.
        for node in (schema, *schema["properties"].values()):
            node.pop("title", None)
        return ToolSpec(self.name, self.signature.description, schema)
