"""Delete members' messages that hold a blocked word."""

from __future__ import annotations

import logging

from townhall.plugins.moderation.base import Ctx, plugin
from townhall.plugins.moderation.words import has_blocked_word
from townhall.runtime import Cancel, Delete, Edit, Message, PlatformError, Right

log = logging.getLogger(__name__)


@plugin.hook("message_received", priority=100)
@plugin.hook("command_received", priority=100)
async def check_message(ctx: Ctx, message: Message) -> Cancel | None:
    if ctx.place.is_dm or not has_blocked_word(message.text, ctx.settings.blocked_words):
        return None
    if await ctx.has(Right.MODERATE):
        return None
    await ctx.log.forget(message.id)
    try:
        await ctx.platform.act(Delete((message.id,), "blocked word"))
    except PlatformError as error:
        log.warning("A message with a blocked word stays in %s: %s", ctx.place.key, error)
    return Cancel("blocked word")


@plugin.hook("message_edited", priority=100)
async def check_edit(ctx: Ctx, edit: Edit) -> Cancel | None:
    return await check_message(ctx, edit.message)
