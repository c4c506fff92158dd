"""Look at each message that a member posts in a group, each edit, and each typed command.

Screening that outlasts its event leaves a job behind until it is over, so that a crash cannot cut it short.
"""

from __future__ import annotations

import asyncio
from collections.abc import Sequence
from dataclasses import replace
from datetime import timedelta

from townhall.plugins.moderation import policy, tags
from townhall.plugins.moderation.base import Ctx, plugin
from townhall.plugins.moderation.commands.report import hide_confidence
from townhall.plugins.moderation.detect import behaviour, cascade, spaces
from townhall.plugins.moderation.detect.classifier_queue import BACKLOG_SECONDS
from townhall.plugins.moderation.detect.finding import Finding
from townhall.plugins.moderation.detect.judge import Doubt
from townhall.runtime import Cancel, Edit, Message, fixed

REMOVED = Cancel("removed by moderation")
RULES_SECONDS = 20
RESUME_AFTER = timedelta(seconds=5)
MOST_TRIES = 3

Stages = asyncio.Task[bool | Doubt]


class _Underway(set[str]):
    """The keys of the jobs whose messages this process is still screening."""


def _in_a_group(ctx: Ctx) -> bool:
    return not ctx.place.is_dm


@plugin.hook("message_received", priority=100, when=_in_a_group)
async def check_message(ctx: Ctx, message: Message) -> Cancel | None:
    outcome = await _screen(ctx, message, behaviour.pace(ctx, message))
    # An answer waits only where the local stages could remove the question.
    if isinstance(outcome, asyncio.Task) and ctx.settings.mode == "enforce" and _may_be_answered(ctx, message):
        done, _ = await asyncio.wait([outcome], timeout=BACKLOG_SECONDS)
        return REMOVED if done and outcome.result() is True else None
    return REMOVED if outcome is True else None


@plugin.hook("message_edited", priority=100, when=_in_a_group)
async def check_edit(ctx: Ctx, edit: Edit) -> Cancel | None:
    return REMOVED if await _screen(ctx, edit.message) is True else None


@plugin.hook("command_received", priority=100, when=_in_a_group)
async def check_command(ctx: Ctx, message: Message) -> Cancel | None:
    """Whatever the settings say, a moderator may type a word in order to block it, and a member to report it."""
    if await hide_confidence(ctx, message) or await behaviour.is_moderator(ctx, message):
        return None
    return REMOVED if await _screen(ctx, message) is True else None


@plugin.job()
async def resume(ctx: Ctx, message: Message, tries: int) -> None:
    if _job_key(message) in ctx.state(_Underway):
        await _leave_job(ctx, message, tries)
    elif tries >= MOST_TRIES:  # it may be what brings the bot down
        await policy.handle(ctx, message, [Finding("unsure", "abuse", fixed("could not be screened"))])
    elif not await _rules_remove(ctx, message) and await cascade.has_stages(ctx, message):
        await _start_stages(ctx, message, tries + 1)


async def _screen(ctx: Ctx, message: Message, found: Sequence[Finding] = ()) -> bool | Stages:
    """Whether the rules removed the message; or the stages, if it has gone on to them."""
    try:
        async with asyncio.timeout(RULES_SECONDS):
            if await _rules_remove(ctx, message, found):
                return True
    except TimeoutError:  # the platform is down, or throttles us
        await _leave_job(ctx, message, tries=1)
        return bool((await spaces.rulebook(ctx)).check(message))
    return await cascade.has_stages(ctx, message) and await _start_stages(ctx, message, tries=1)


async def _rules_remove(ctx: Ctx, message: Message, found: Sequence[Finding] = ()) -> bool:
    book = await spaces.rulebook(ctx)
    findings = [*book.check(message), *await behaviour.conduct(ctx, message, book), *found]
    if not findings or await behaviour.is_exempt(ctx, message):
        return False
    return await policy.handle(ctx, message, findings)


async def _start_stages(ctx: Ctx, message: Message, tries: int) -> Stages:
    await _leave_job(ctx, message, tries)
    ctx.state(_Underway).add(_job_key(message))
    stages = ctx.spawn(cascade.read_locally(ctx, message, is_patient=tries > 1))
    ctx.spawn(_see_through(ctx, _job_key(message), stages))
    return stages


async def _see_through(ctx: Ctx, key: str, stages: Stages) -> None:
    try:
        if isinstance(outcome := await stages, Doubt):
            await cascade.put_to_judge(ctx, outcome)
        if outcome is not None:  # which is how a spawned task fails
            await ctx.jobs.cancel(key)
    finally:
        ctx.state(_Underway).discard(key)


async def _leave_job(ctx: Ctx, message: Message, tries: int) -> None:
    """The job is the author's, and is erased with them, so it holds nobody else's words."""
    own = replace(message, reply_to=None)
    await ctx.jobs.schedule(resume, _job_key(message), at=ctx.now + RESUME_AFTER, message=own, tries=tries)


def _job_key(message: Message) -> str:
    return f"screen/{message.place.channel}/{message.id}/{tags.digest(message.text)}"


def _may_be_answered(ctx: Ctx, message: Message) -> bool:
    chat = ctx.chat
    return bool(message.is_addressed or chat.trigger == "always" or chat.keywords or chat.pattern)
