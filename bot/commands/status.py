"""/status"""

from __future__ import annotations

from townhall.bot.commands.core import LINES, Ctx, plugin
from townhall.runtime import fixed
from townhall.runtime.plugin.host import CORE


@plugin.command(answer="quiet")
async def status(ctx: Ctx) -> str:
    """Show how the bot is set up here."""
    runtime = ctx.runtime
    enabled = [name for name in runtime.plugins.loaded if name != CORE and runtime.plugins.is_enabled(name, ctx.place)]
    lines = [
        fixed("Model: {model}", model=runtime.model.chain(ctx.chat.model)[0]),
        fixed("Trigger: {trigger}", trigger=ctx.chat.trigger),
        fixed("Plugins: {plugins}", plugins=", ".join(enabled) or "-"),
        fixed("Replies being written here: {count}", count=len(runtime.agent.runs(ctx.place.key))),
    ]
    return LINES.join(lines)
