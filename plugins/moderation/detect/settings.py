"""The settings that say what is looked for."""

from __future__ import annotations

from pydantic import BaseModel, Field

from townhall.runtime import AddsUp, OwnerOnly, PerChannel


class DetectionSettings(BaseModel):
    check_replies: OwnerOnly[bool] = Field(True, description="Have a model judge each reply before it goes out.")
    local_model: bool = Field(True, description="Use the local classifier. Off, it is neither loaded nor downloaded.")
    blocked_words: AddsUp[tuple[str, ...]] = Field(
        (), description="Held back in replies; a member's message with one is deleted."
    )
    anti_spam: PerChannel[bool] = Field(
        False, description="Remove a newcomer's links, forwards and button messages, pending review."
    )
    read_ambient: PerChannel[bool | None] = Field(
        None, description="Let models screen messages that are not for the bot. Unset, it is on everywhere but Slack."
    )
