"""Socket Mode. An envelope is acknowledged only once its event has been committed."""

from __future__ import annotations

import asyncio
import logging
import re
from collections.abc import Awaitable, Callable
from contextlib import nullcontext
from typing import Any
from weakref import WeakValueDictionary

from slack_bolt.adapter.socket_mode.aiohttp import AsyncSocketModeHandler
from slack_bolt.async_app import AsyncAck, AsyncApp
from slack_bolt.authorization import AuthorizeResult

from townhall.adapters.cursor import Cursor
from townhall.adapters.slack.api import Api, Json
from townhall.adapters.slack.events import Reader
from townhall.runtime.adapter import Host, RetryLater
from townhall.runtime.chat import Event

CONNECT_SECONDS = 30
_ANYTHING = re.compile(".*")
_bolt_log = logging.getLogger("slack_bolt")
# Bolt warns, as an app is made, that it has seen tokens which it will not use.
_bolt_log.addFilter(lambda record: record.funcName != "__init__")


class Connection:
    def __init__(self, api: Api, host: Host, reader: Reader, cursor: Cursor, on_hello: Callable[[], None]) -> None:
        """`api` has the app-level token."""
        self._host, self._cursor, self._on_hello = host, cursor, on_hello
        self._turns: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()

        async def authorize() -> AuthorizeResult:  # Bolt's own check would drop an event whenever auth.test fails
            return AuthorizeResult(enterprise_id=None, team_id=reader.team)

        app = AsyncApp(
            client=api.client,
            authorize=authorize,
            process_before_response=True,  # or Bolt would acknowledge an event before its listener has run
            ignoring_self_events_enabled=False,
            logger=_bolt_log,
        )
        app.event(_ANYTHING)(self._listener(reader.event))
        app.command(_ANYTHING)(self._listener(reader.command))
        app.action(_ANYTHING)(self._listener(reader.press))
        socket: Any = AsyncSocketModeHandler(app, api.token).client
        self._socket = socket
        socket.message_listeners.append(self._on_frame)

    async def open(self, url: str) -> None:
        self._socket.wss_uri = url
        try:
            await asyncio.wait_for(self._socket.connect(), CONNECT_SECONDS)  # it would try one address for ever
        except TimeoutError:
            raise RetryLater("the socket did not open") from None

    async def is_alive(self) -> bool:
        return bool(await self._socket.is_connected())

    async def close(self) -> None:
        await self._socket.close()

    async def _on_frame(self, client: object, frame: Json, raw: str) -> None:
        if frame.get("type") == "hello":
            self._cursor.open_gap()
            self._on_hello()

    def _listener(self, read: Callable[[Json], Awaitable[Event | None]]) -> Callable[..., Awaitable[None]]:
        async def listen(ack: AsyncAck, body: Json) -> None:
            raw = body.get("event", {})
            with self._cursor.hearing(float(raw["ts"])) if "ts" in raw else nullcontext():
                # Envelopes run side by side: without turns, a message that needs a look-up would be overtaken.
                async with self._turns.setdefault(str(raw.get("channel")), asyncio.Lock()) if raw else nullcontext():
                    event = await read(body)
                if event:
                    await self._host.accept(event)
            await ack()

        return listen
