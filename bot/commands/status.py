"""/status"""

from __future__ import annotations

from townhall.bot.commands.core import LINES, Ctx, plugin
from townhall.bot.operate.checks import platform_problems
from townhall.runtime import Fixed, Right, code, escape, fixed
from townhall.runtime.plugin.host import CORE


@plugin.command(answer="quiet")
async def status(ctx: Ctx) -> str:
    """Show how the bot is set up here and, to moderators, what keeps it from working."""
    runtime = ctx.runtime
    enabled = [name for name in runtime.plugins.loaded if name != CORE and runtime.plugins.is_enabled(name, ctx.place)]
    lines = [
        fixed("Model: {model}", model=runtime.model.chain(ctx.chat.model)[0]),
        fixed("Trigger: {trigger}", trigger=ctx.chat.trigger),
        fixed("Plugins: {plugins}", plugins=", ".join(enabled) or "-"),
        fixed("Replies being written here: {count}", count=len(runtime.agent.runs(ctx.place.key))),
    ]
    if await ctx.has(Right.MODERATE):
        lines.append(fixed("This place, for the config file: {key}", key=code(ctx.place.key)))
        problems = [fixed("⚠ {problem}", problem=problem) for problem in await _problems(ctx)]
        lines += problems or [fixed("I found nothing wrong here.")]
    return LINES.join(lines)


async def _problems(ctx: Ctx) -> list[Fixed]:
    """The causes of a model's or a plugin's failure are for the log, since they may hold the operator's details."""
    runtime = ctx.runtime
    models = dict.fromkeys((*runtime.model.chain(ctx.chat.model), *runtime.model.chain("cheap")))
    return [
        *(escape(str(problem)) for problem in await platform_problems(runtime.adapters[ctx.place.platform], ctx.place)),
        *(
            fixed("{model} is failing ({kind}). The operator can run townhall doctor.", model=model, kind=error.kind)
            for model in models
            if (error := runtime.model.problem(model))
        ),
        *(fixed("The {plugin} plugin did not start.", plugin=name) for name in runtime.plugins.problems),
    ]
