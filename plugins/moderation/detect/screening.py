"""Look at each message that a member posts."""

from __future__ import annotations

from townhall.plugins.moderation import policy
from townhall.plugins.moderation.base import Ctx, plugin
from townhall.plugins.moderation.detect.finding import Finding
from townhall.plugins.moderation.detect.words import word_list
from townhall.runtime import Cancel, Edit, Message, Right


@plugin.hook("message_received", priority=100)
@plugin.hook("command_received", priority=100)
async def check_message(ctx: Ctx, message: Message) -> Cancel | None:
    if ctx.place.is_dm or not word_list(ctx.settings.blocked_words).found_in(message.text):
        return None
    if await ctx.has(Right.MODERATE):
        return None
    is_removed = await policy.handle(ctx, message, [Finding("rule", "abuse", "blocked word")])
    return Cancel("blocked word") if is_removed else None


@plugin.hook("message_edited", priority=100)
async def check_edit(ctx: Ctx, edit: Edit) -> Cancel | None:
    return await check_message(ctx, edit.message)
