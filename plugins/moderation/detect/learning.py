"""Take a moderator's word on a text."""

from __future__ import annotations

from townhall.plugins.moderation.base import Ctx
from townhall.plugins.moderation.detect import spaces
from townhall.plugins.moderation.detect.lessons import Label, Lesson, stems_of
from townhall.plugins.moderation.detect.similarity import fingerprint


async def learn(ctx: Ctx, text: str, label: Label) -> None:
    """It counts from the next message on, here and in linked spaces. A later word on the same text replaces it."""
    if not (stems := stems_of(text)):
        return
    own, *_ = await spaces.circle(ctx)
    key, lesson = fingerprint(text), Lesson(label, stems, ctx.now.timestamp())
    displaced = own.lessons.add(key, lesson)
    await ctx.store.space.set(f"lesson/{key}", lesson)
    if displaced:
        await ctx.store.space.delete(f"lesson/{displaced}")
