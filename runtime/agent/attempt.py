"""Call the model and its tools until there is a reply."""

from __future__ import annotations

import asyncio
import logging
from typing import TYPE_CHECKING

from pydantic import ValidationError

from townhall.runtime.agent.events import AgentEnd
from townhall.runtime.agent.history import History
from townhall.runtime.agent.prompt import answer_in, system_prompt
from townhall.runtime.agent.run import Run, RunResult
from townhall.runtime.errors import UserError
from townhall.runtime.i18n import fixed
from townhall.runtime.models.types import ModelRequest, Text, ToolCall, ToolResult, Turn, Usage
from townhall.runtime.outgoing import Outgoing
from townhall.runtime.plugin.context import Origin
from townhall.runtime.plugin.hooks import Cancel
from townhall.runtime.plugin.tools import Tool
from townhall.runtime.section import explain

if TYPE_CHECKING:
    from townhall.runtime.runtime import Runtime

log = logging.getLogger(__name__)


async def write_reply(runtime: Runtime, run: Run, origin: Origin, history: History) -> RunResult:
    """The result's reply has been through `agent_end`, but not the gate."""
    config, chat = runtime.config.agent, runtime.settings.chat(origin.place)
    tools = runtime.plugins.tools(origin) if runtime.model.can("tools", chat.model) else {}
    system, specs = system_prompt(origin.place, chat), tuple(tool.spec for tool in tools.values())
    usage, cost = Usage(), 0.0
    for _ in range(config.max_steps):
        turns = history.turns(config.context_tokens)
        request = ModelRequest(
            turns, system, specs, max_tokens=config.max_tokens, thinking="low", session=run.request.session
        )
        result = await runtime.model.generate(request, chat.model, origin.payer("reply"))
        usage, cost = usage + result.usage, cost + result.cost
        if calls := [block for block in result.content if isinstance(block, ToolCall)]:
            history.add(
                Turn("assistant", tuple(b for b in result.content if not isinstance(b, Text) or b.text.strip()))
            )
            await history.save()
            for call in calls:
                history.add(Turn("user", (await _run_tool(runtime, origin, tools.get(call.name), call),)))
                await history.save()
            continue
        end = await runtime.plugins.fire("agent_end", origin, AgentEnd(Outgoing(answer_in(result.text)), turns))
        if run.injected is None:
            return RunResult(Outgoing("") if isinstance(end, Cancel) else end.reply, result.model, usage, cost)
        history.add(Turn.assistant(result.text.strip() or "…"), Turn.user(run.injected))
        run.injected = None
    notice = Outgoing(fixed("That took too many steps, so I stopped."))
    return RunResult(notice, result.model, usage, cost, error="steps")


async def _run_tool(runtime: Runtime, origin: Origin, tool: Tool | None, call: ToolCall) -> ToolResult:
    try:
        if tool is None:
            raise UserError(f"There is no tool {call.name}.")
        ctx = runtime.plugins.context(tool.plugin, origin)
        if tool.right and not await ctx.has(tool.right):
            raise UserError("The person who asked may not use this tool.")
        async with asyncio.timeout(tool.timeout):
            returned = await tool.bind(call.arguments)(ctx)
        return ToolResult(call.id, str(returned or "").strip() or "Done.")
    except UserError as error:
        return ToolResult(call.id, error.text, is_error=True)
    except ValidationError as error:
        return ToolResult(call.id, explain(error), is_error=True)
    except Exception:
        log.exception("The tool %s failed", call.name)
        return ToolResult(call.id, "The tool failed.", is_error=True)
