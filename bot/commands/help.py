"""/help"""

from __future__ import annotations

from townhall.bot.commands.core import LINES, Ctx, plugin
from townhall.runtime import code, fixed
from townhall.runtime.i18n import translate


@plugin.command("help", answer="quiet")
async def show_help(ctx: Ctx) -> str:
    """List the commands that you can use here."""
    plugins, rights = ctx.runtime.plugins, await ctx.rights()
    prefix = ctx.runtime.adapters[ctx.place.platform].command_prefix
    lines = (
        fixed("{usage} {description}", usage=code(prefix + command.usage), description=translate(command.description))
        for command in sorted(plugins.commands.values(), key=lambda command: (command.right is not None, command.name))
        if plugins.is_enabled(command.plugin, ctx.place) and (command.right is None or command.right in rights)
    )
    return LINES.join([fixed("Mention me, reply to me or send me a DM, and I'll answer.\n"), *lines])


@plugin.command(answer="quiet")
async def start(ctx: Ctx) -> str:
    """Say hello."""
    prefix = ctx.runtime.adapters[ctx.place.platform].command_prefix
    return fixed("Hello! Ask me anything, or see {help}.", help=code(f"{prefix}help"))
