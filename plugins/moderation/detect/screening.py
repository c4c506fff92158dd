"""Look at each message that a member posts in a group, each edit, and each typed command."""

from __future__ import annotations

import asyncio
from collections.abc import Sequence

from townhall.plugins.moderation import policy
from townhall.plugins.moderation.base import Ctx, plugin
from townhall.plugins.moderation.detect import behaviour, cascade, spaces
from townhall.plugins.moderation.detect.classifier_queue import BACKLOG_SECONDS
from townhall.plugins.moderation.detect.finding import Finding
from townhall.runtime import Cancel, Edit, Message

REMOVED = Cancel("removed by moderation")


def _in_a_group(ctx: Ctx) -> bool:
    return not ctx.place.is_dm


@plugin.hook("message_received", priority=100, when=_in_a_group)
async def check_message(ctx: Ctx, message: Message) -> Cancel | None:
    if await _rules_remove(ctx, message, behaviour.pace(ctx, message)):
        return REMOVED
    stages = await _start_stages(ctx, message)
    # An answer waits only where the local stages could remove the question.
    if stages and ctx.settings.mode == "enforce" and (message.is_addressed or ctx.chat.trigger == "always"):
        done, _ = await asyncio.wait([stages], timeout=BACKLOG_SECONDS)
        return REMOVED if done and stages.result() else None
    return None


@plugin.hook("message_edited", priority=100, when=_in_a_group)
async def check_edit(ctx: Ctx, edit: Edit) -> Cancel | None:
    if await _rules_remove(ctx, edit.message):
        return REMOVED
    await _start_stages(ctx, edit.message)
    return None


@plugin.hook("command_received", priority=100, when=_in_a_group)
async def check_command(ctx: Ctx, message: Message) -> Cancel | None:
    """Moderators are exempt here whatever the settings say: they have to type a word in order to block it."""
    if await behaviour.is_moderator(ctx, message):
        return None
    if await _rules_remove(ctx, message):
        return REMOVED
    await _start_stages(ctx, message)
    return None


async def _rules_remove(ctx: Ctx, message: Message, found: Sequence[Finding] = ()) -> bool:
    book = await spaces.rulebook(ctx)
    findings = [*book.check(message), *await behaviour.conduct(ctx, message, book), *found]
    if not findings or await behaviour.is_exempt(ctx, message):
        return False
    return await policy.handle(ctx, message, findings)


async def _start_stages(ctx: Ctx, message: Message) -> asyncio.Task[bool] | None:
    return ctx.spawn(cascade.run(ctx, message)) if await cascade.has_stages(ctx, message) else None
