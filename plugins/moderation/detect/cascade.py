"""The stages after the rules: local classifiers and lessons, then the judge for what they leave in doubt."""

from __future__ import annotations

import asyncio

from townhall.plugins.moderation import policy
from townhall.plugins.moderation.base import Ctx
from townhall.plugins.moderation.detect import spaces
from townhall.plugins.moderation.detect.assessment import assess
from townhall.plugins.moderation.detect.behaviour import is_exempt
from townhall.plugins.moderation.detect.classifier_queue import ClassifierQueue
from townhall.plugins.moderation.detect.finding import Finding
from townhall.plugins.moderation.detect.judge import BATCH, Doubt, Judge, has_judge
from townhall.plugins.moderation.detect.lessons import likeness
from townhall.plugins.moderation.detect.rules import excerpt
from townhall.runtime import Message, Place

MOST_DOUBTS = 5 * BATCH
NEARBY = 5


class _Docket(dict[Place, list[Doubt]]):
    """What waits for the judge. A place is here for as long as a task is at work on it."""


def reads_ambient(ctx: Ctx) -> bool:
    return ctx.platform.can("ambient") if ctx.settings.read_ambient is None else ctx.settings.read_ambient


async def has_stages(ctx: Ctx, message: Message) -> bool:
    """Whether anything but rules is to read this message."""
    if not (reads_ambient(ctx) or message.is_addressed):
        return False
    return bool(
        ctx.settings.local_model
        or (await spaces.rulebook(ctx)).plain
        or any(space.lessons for space in await spaces.circle(ctx))
    )


async def run(ctx: Ctx, message: Message) -> bool:
    """Whether the local stages had the message removed. The judge, if it is needed, comes later."""
    if not (text := excerpt(message)).strip():
        return False
    scores = await ctx.state(ClassifierQueue).score(ctx, text) if ctx.settings.local_model else None
    local = assess(text, scores, likeness(text, (space.lessons for space in await spaces.circle(ctx))))
    is_settled = not local.is_doubtful and bool(local.finding or not (await spaces.rulebook(ctx)).plain)
    if is_settled or not has_judge(ctx):
        return await _report(ctx, message, local.finding)
    docket = ctx.state(_Docket)
    if len(docket.get(ctx.place, ())) >= MOST_DOUBTS:
        return await _report(ctx, message, local.finding)
    if not await is_exempt(ctx, message):
        if ctx.place not in docket:
            ctx.spawn(_hear(ctx.unattended(), docket.setdefault(ctx.place, [])))
        docket[ctx.place].append(Doubt(message, local.finding))
    return False


async def _report(ctx: Ctx, message: Message, finding: Finding | None) -> bool:
    return bool(finding and not await is_exempt(ctx, message) and await policy.handle(ctx, message, [finding]))


async def _hear(ctx: Ctx, waiting: list[Doubt]) -> None:
    try:
        while waiting:
            if len(waiting) < BATCH:
                await asyncio.sleep(ctx.settings.judge_wait)
            doubts, waiting[:BATCH] = waiting[:BATCH], []
            judged = {doubt.message.id for doubt in doubts}
            recent = await ctx.log.newest(NEARBY + BATCH) if reads_ambient(ctx) else []
            nearby = [message for message in recent if message.id not in judged]
            judge = Judge(ctx, (await spaces.rulebook(ctx)).plain, nearby[-NEARBY:])
            for doubt, finding in zip(doubts, await judge.decide(doubts), strict=True):
                if finding:
                    ctx.spawn(policy.handle(ctx, doubt.message, [finding]))
    finally:
        del ctx.state(_Docket)[ctx.place]
