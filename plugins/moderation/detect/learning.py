"""Take a moderator's word on a text."""

from __future__ import annotations

import asyncio
from collections.abc import Sequence

from townhall.plugins.moderation.base import Ctx
from townhall.plugins.moderation.detect import spaces
from townhall.plugins.moderation.detect.lessons import Label, Lesson, stems_of
from townhall.plugins.moderation.detect.similarity import fingerprint


async def learn(ctx: Ctx, text: str, label: Label) -> None:
    """It counts from the next message on, here and in linked spaces. A later word on the same text replaces it."""
    await learn_all(ctx, [text], label)


async def learn_all(ctx: Ctx, texts: Sequence[str], label: Label) -> None:
    await asyncio.gather(*(_add(ctx, text, label) for text in texts))
    await spaces.share(ctx)


async def _add(ctx: Ctx, text: str, label: Label) -> None:
    if not (stems := stems_of(text)):
        return
    own, *_ = await spaces.circle(ctx)
    key, lesson = fingerprint(text), Lesson(label, stems, ctx.now.timestamp())
    displaced = own.lessons.add(key, lesson)
    await ctx.store.space.set(f"lesson/{key}", lesson)
    if displaced:
        await ctx.store.space.delete(f"lesson/{displaced}")
