"""The fake Discord's gateway. Missed events are replayed on RESUME, and never on IDENTIFY."""

from __future__ import annotations

import asyncio
import contextlib
import json
import secrets
from typing import Any

from aiohttp import WSMsgType, web

from tests.loopback.platform import Json, Platform

MEMBERS, MODERATION, GUILD_MESSAGES, DIRECT_MESSAGES, MESSAGE_CONTENT = (1 << bit for bit in (1, 2, 9, 12, 15))
_FLAGS = {MEMBERS: 1 << 15, MESSAGE_CONTENT: 1 << 19}


class Gateway(Platform):
    """`privileged` holds the intents that are switched on in the developer portal."""

    def __init__(self) -> None:
        super().__init__()
        self.token, self.privileged, self.identifies = "fake.discord.token", set(_FLAGS), 0
        self._session, self._intents, self._sent = "", 0, 0
        self._events: list[str] = []  # the session's dispatches; a sequence number is an index + 1
        self._ws: web.WebSocketResponse | None = None
        self._pong = asyncio.Event()

    @property
    def gateway_url(self) -> str:
        return f"ws://{self._host}/gateway"

    @property
    def _flags(self) -> int:
        return sum(_FLAGS[intent] for intent in self.privileged)

    async def caught_up(self) -> None:
        """A client answers a ping only once it has read all that came before."""
        if self._ws is not None:
            self._pong.clear()
            await self._ws.ping()
            await self._pong.wait()
        while handlers := [task for task in asyncio.all_tasks() if task.get_name().startswith("discord.py: on_")]:
            await asyncio.wait(handlers)

    def expect_restart(self) -> None:
        self._ws = None
        super().expect_restart()

    async def drop_connection(self, code: int = 4000) -> None:
        """The default code leaves the session resumable."""
        ws = self._ws
        self.expect_restart()
        if ws is not None:
            await ws.close(code=code)

    async def stop(self) -> None:
        await self.drop_connection()
        await super().stop()

    def _greet(self) -> None:
        """Dispatch what a new session starts with."""
        raise NotImplementedError

    def _dispatch(self, event: str, data: Json, intent: int = 0) -> None:
        if self._session and self._intents & intent == intent:
            self._events.append(json.dumps({"op": 0, "s": len(self._events) + 1, "t": event, "d": data}))

    async def _flush(self) -> None:
        with contextlib.suppress(ConnectionError):
            while self._ws is not None and self._sent < len(self._events):
                self._sent += 1
                await self._ws.send_str(self._events[self._sent - 1])

    async def _gateway(self, request: web.Request) -> web.WebSocketResponse:
        ws = web.WebSocketResponse(timeout=1, autoping=False)
        await ws.prepare(request)
        try:
            await ws.send_json({"op": 10, "d": {"heartbeat_interval": 41250}})
            async for frame in ws:
                if frame.type is WSMsgType.PONG:
                    self._pong.set()
                elif frame.type is WSMsgType.TEXT:
                    await self._on_frame(ws, **frame.json())
        except ConnectionError:
            pass
        finally:
            self._pong.set()
            if self._ws is ws:
                self.expect_restart()
        return ws

    async def _on_frame(self, ws: web.WebSocketResponse, op: int, d: Any) -> None:
        if op == 1:
            await ws.send_json({"op": 11})
        elif op in (2, 6) and (d["token"] != self.token or self.is_revoked):
            await ws.close(code=4004)
        elif op == 6 and d["session_id"] != self._session:
            await ws.send_json({"op": 9, "d": False})
        elif op == 6:
            self._ws, self._sent = ws, d["seq"] or 0
            self._dispatch("RESUMED", {})
        elif op == 2 and any(d["intents"] & intent for intent in _FLAGS.keys() - self.privileged):
            await ws.close(code=4014)
        elif op == 2:
            self._ws, self._sent, self._events, self.identifies = ws, 0, [], self.identifies + 1
            self._session, self._intents = secrets.token_hex(16), d["intents"]
            self._greet()
        await self._flush()
        if self._ws is ws:
            self._connected.set()
