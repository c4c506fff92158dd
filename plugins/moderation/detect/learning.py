"""What a space's moderators have taught."""

from __future__ import annotations

from typing import Literal

from townhall.plugins.moderation.base import Ctx
from townhall.plugins.moderation.detect.similarity import fingerprint

Label = Literal["spam", "abuse", "ok"]


async def learn(ctx: Ctx, text: str, label: Label) -> None:
    """Take a moderator's word on a text. A later word on the same text replaces it."""
    await ctx.store.space.set(f"lesson/{fingerprint(text)}", {"label": label})
