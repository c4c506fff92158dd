"""The plugin and its settings."""

from __future__ import annotations

from pydantic import BaseModel, Field

from townhall.runtime import AddsUp, Context, OwnerOnly, Plugin


class Settings(BaseModel):
    check_replies: OwnerOnly[bool] = Field(True, description="Have a model judge each reply before it goes out.")
    local_model: bool = Field(True, description="Use the local classifier. Off, it is neither loaded nor downloaded.")
    blocked_words: AddsUp[tuple[str, ...]] = Field(
        (), description="Held back in replies; a member's message with one is deleted."
    )


plugin = Plugin("moderation", settings=Settings, essential=True)
Ctx = Context[Settings]
