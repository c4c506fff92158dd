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


_Hearing = tuple[Doubt, asyncio.Future[Finding | None]]


class _Docket(dict[Place, list[_Hearing]]):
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


async def read_locally(ctx: Ctx, message: Message, *, is_patient: bool) -> bool | Doubt:
    """Whether the local stages had the message removed, or else what they leave to the judge."""
    if not (text := excerpt(message)).strip():
        return False
    scores = await ctx.state(ClassifierQueue).score(ctx, text, is_patient) if ctx.settings.local_model else None
    local = assess(text, scores, likeness(text, (space.lessons for space in await spaces.circle(ctx))))
    is_settled = not local.is_doubtful and bool(local.finding or not (await spaces.rulebook(ctx)).plain)
    needs_judge = not is_settled and has_judge(ctx) and not _is_full(ctx)
    if not (needs_judge or local.finding) or await is_exempt(ctx, message):
        return False
    return Doubt(message, local.finding) if needs_judge else await _report(ctx, message, local.finding)


async def put_to_judge(ctx: Ctx, doubt: Doubt) -> None:
    """Wait for the message's batch to be heard, and act on its verdict."""
    docket, finding = ctx.state(_Docket), doubt.local
    if not _is_full(ctx):
        if ctx.place not in docket:
            ctx.spawn(_hear(ctx.unattended(), docket.setdefault(ctx.place, [])))
        verdict = asyncio.get_running_loop().create_future()
        docket[ctx.place].append((doubt, verdict))
        finding = await verdict
    await _report(ctx, doubt.message, finding)


def _is_full(ctx: Ctx) -> bool:
    return len(ctx.state(_Docket).get(ctx.place, ())) >= MOST_DOUBTS


async def _report(ctx: Ctx, message: Message, finding: Finding | None) -> bool:
    return finding is not None and await policy.handle(ctx, message, [finding])


async def _hear(ctx: Ctx, waiting: list[_Hearing]) -> None:
    try:
        while waiting:
            if len(waiting) < BATCH:
                await asyncio.sleep(ctx.settings.judge_wait)
            doubts = [doubt for doubt, _ in waiting[:BATCH]]
            recent = await ctx.log.newest(NEARBY + len(waiting)) if reads_ambient(ctx) else []
            unheard = {doubt.message.id for doubt, _ in waiting}
            nearby = [message for message in recent if message.id not in unheard]
            for finding in await Judge(ctx, (await spaces.rulebook(ctx)).plain, nearby[-NEARBY:]).decide(doubts):
                if not (verdict := waiting.pop(0)[1]).done():
                    verdict.set_result(finding)
    finally:
        for _, verdict in ctx.state(_Docket).pop(ctx.place):
            verdict.cancel()
