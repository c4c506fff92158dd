"""Run the bot until a signal stops it, or no platform is left."""

from __future__ import annotations

import asyncio
import logging
import signal
from typing import Any

from townhall.bot.app import App
from townhall.bot.http import serving
from townhall.bot.local_notice import prepare_chat_model
from townhall.bot.platforms import configured_adapters
from townhall.runtime.adapter import Adapter
from townhall.runtime.config import Config
from townhall.runtime.errors import SetupError
from townhall.runtime.secrets import Secrets
from townhall.runtime.store.choice import URL, postgres_url

log = logging.getLogger(__name__)


async def serve(config: Config, secrets: Secrets) -> None:
    if secrets.get(URL):
        postgres_url(secrets)
        from townhall.bot.cluster.member import keep_serving
        from townhall.bot.cluster.receiver import Receiver

        return await keep_serving(Receiver, config, secrets)
    app = App(config, secrets, required_adapters(config, secrets))
    await prepare_chat_model(app.runtime)
    async with app.running(), serving(app.runtime):
        log.info("Townhall is running on %s", ", ".join(app.runtime.adapters))
        return await until(app, stop_signal())


def required_adapters(config: Config, secrets: Secrets) -> list[Adapter]:
    if not (adapters := configured_adapters(config, secrets)):
        raise SetupError(
            "No platform has a token. Put DISCORD_BOT_TOKEN, TELEGRAM_BOT_TOKEN, or SLACK_BOT_TOKEN and "
            "SLACK_APP_TOKEN in .env, or try `townhall chat`."
        )
    return adapters


def stop_signal() -> asyncio.Event:
    stop, loop = asyncio.Event(), asyncio.get_running_loop()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: loop.call_soon_threadsafe(stop.set))
    return stop


async def until(app: App, *events: asyncio.Event) -> None:
    """Wait for one of `events`. It is an error if every platform gives up first."""
    waits: list[asyncio.Task[Any]] = [asyncio.create_task(event.wait()) for event in events]
    waits.append(asyncio.create_task(asyncio.wait(app.connections)))
    await asyncio.wait(waits, return_when=asyncio.FIRST_COMPLETED)
    for wait in waits:
        wait.cancel()
    if not any(event.is_set() for event in events):
        raise SetupError("No platform could be connected.")
