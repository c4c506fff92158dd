"""The core settings that a space's admins can change."""

from __future__ import annotations

from typing import Annotated, Literal
from zoneinfo import ZoneInfo, available_timezones

from pydantic import AfterValidator, Field

from townhall.runtime.i18n import language_code, language_names
from townhall.runtime.patterns import Pattern
from townhall.runtime.scopes import PerChannel
from townhall.runtime.section import Section

QueueMode = Literal["collect", "followup", "steer", "interrupt"]
Verbosity = Literal["off", "on", "full"]


def _zone_name(typed: str) -> str:
    wanted = typed.strip().casefold().replace(" ", "_")
    for name in ("UTC",) if wanted == "utc" else available_timezones():
        if name.casefold() == wanted:
            return name
    raise ValueError("not a time zone; write one such as Europe/Berlin")


class ChatSettings(Section):
    trigger: PerChannel[Literal["mention", "always", "never"]] = Field(
        "mention", description="`mention` answers DMs, mentions, replies to the bot, keywords and the pattern."
    )
    keywords: PerChannel[tuple[str, ...]] = Field((), description="Whole words that call the bot, as a mention does.")
    pattern: PerChannel[Pattern] = Field("", description="A regular expression that calls the bot.")
    persona: PerChannel[str] = Field("", max_length=4000, description="Who the bot is, and how it speaks.")
    model: PerChannel[str] = Field("chat", description="The role under [models] that writes replies.")
    language: PerChannel[Annotated[str, AfterValidator(language_code)]] = Field(
        "", description="The language of replies, summaries and notices. Unset, replies follow the member."
    )
    timezone: PerChannel[Annotated[str, AfterValidator(_zone_name)]] = Field(
        "UTC", description="The zone that times are read and shown in."
    )

    @property
    def zone(self) -> ZoneInfo:
        return ZoneInfo(self.timezone)

    @property
    def language_instruction(self) -> str:
        """A sentence for a system prompt, or nothing when no language is set."""
        return f"Write in {language_names()[self.language]}." if self.language else ""
