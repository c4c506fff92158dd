"""Run the bot until a signal stops it, or no platform is left."""

from __future__ import annotations

import asyncio
import logging
import signal

from townhall.bot.app import App
from townhall.bot.http import serving
from townhall.bot.local_notice import prepare_chat_model
from townhall.bot.platforms import configured_adapters
from townhall.runtime.config import Config
from townhall.runtime.errors import SetupError
from townhall.runtime.secrets import Secrets

log = logging.getLogger(__name__)


async def serve(config: Config, secrets: Secrets) -> None:
    if not (adapters := configured_adapters(config, secrets)):
        raise SetupError(
            "No platform has a token. Put DISCORD_BOT_TOKEN, TELEGRAM_BOT_TOKEN, or SLACK_BOT_TOKEN and "
            "SLACK_APP_TOKEN in .env, or try `townhall chat`."
        )
    app = App(config, secrets, adapters)
    await prepare_chat_model(app.runtime)
    async with app.running(), serving(app.runtime):
        log.info("Townhall is running on %s", ", ".join(app.runtime.adapters))
        stop, loop = asyncio.Event(), asyncio.get_running_loop()
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, lambda *_: loop.call_soon_threadsafe(stop.set))
        connected = asyncio.gather(*app.connections, return_exceptions=True)
        connected.add_done_callback(lambda _: stop.set())
        await stop.wait()
        if connected.done():
            raise SetupError("No platform could be connected.")
