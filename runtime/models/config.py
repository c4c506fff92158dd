"""The config file's [models], [providers] and [prices]."""

from __future__ import annotations

from typing import Annotated, Literal

from pydantic import BeforeValidator, Field

from townhall.runtime.section import Section

Chain = Annotated[
    tuple[Annotated[str, Field(pattern=r"^[\w-]+/.+")], ...],
    BeforeValidator(lambda value: [value] if isinstance(value, str) else value),
    Field(min_length=1),
]
ModelRoles = dict[str, Chain]


class ProviderConfig(Section):
    api: Literal["anthropic", "openai"] = Field("openai", description="The API that the server speaks.")
    base_url: str | None = Field(None, description="The server's address.")
    key_env: str | None = Field(None, description="The environment variable that holds the key.")


class Price(Section):
    """US dollars for a million tokens."""

    input: float = Field(ge=0)
    output: float = Field(ge=0)
    cache_read: float | None = Field(None, ge=0)
    cache_write: float | None = Field(None, ge=0)
