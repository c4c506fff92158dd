"""/new and /stop"""

from __future__ import annotations

from townhall.bot.commands.core import Ctx, plugin
from townhall.runtime import Right, UserError, fixed


@plugin.command()
async def new(ctx: Ctx) -> str:
    """Start a fresh conversation here."""
    others = any(run.request.asker != ctx.member for run in ctx.runtime.agent.runs(ctx.place.key))
    if others and not await ctx.has(Right.MODERATE):
        raise UserError(fixed("I'm answering someone else. Try again when I'm done."))
    await ctx.runtime.agent.reset(ctx.place.key)
    return fixed("Started a fresh conversation.")


@plugin.command()
async def stop(ctx: Ctx) -> str:
    """Stop the reply that I'm writing for you. Moderators stop anyone's."""
    runs = ctx.runtime.agent.runs(ctx.place.key)
    if any(run.request.asker != ctx.member for run in runs) and not await ctx.has(Right.MODERATE):
        runs = tuple(run for run in runs if run.request.asker == ctx.member)
    for run in runs:
        run.abort()
    return fixed("Stopped.") if runs else fixed("I'm not writing anything for you.")
