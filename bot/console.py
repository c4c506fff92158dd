"""Chat in the terminal."""

from __future__ import annotations

import asyncio
import sys

from townhall.adapters.markdown import PLAIN, render
from townhall.adapters.terminal import TerminalAdapter
from townhall.bot.app import App
from townhall.bot.local_notice import prepare_chat_model
from townhall.runtime.config import Config
from townhall.runtime.secrets import Secrets


async def converse(config: Config, secrets: Secrets) -> None:
    terminal = TerminalAdapter(_print_plain)
    app = App(config, secrets, [terminal])
    await prepare_chat_model(app.runtime)
    async with app.running():
        while (line := await _read_line()) is not None:
            if line.strip():
                await app.dispatcher.accept(terminal.event_for(line.strip()))
                await app.runtime.tasks.idle()


async def _read_line() -> str | None:
    if not sys.stdin.isatty():
        return await asyncio.to_thread(sys.stdin.readline) or None
    from prompt_toolkit import PromptSession

    try:
        return await PromptSession[str]().prompt_async("> ")
    except (EOFError, KeyboardInterrupt):
        return None


def _print_plain(markdown: str) -> None:
    sys.stdout.writelines(f"{part.plain}\n" for part in render(markdown, PLAIN))
    sys.stdout.flush()
