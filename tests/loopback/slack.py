"""A strict loopback Slack (Web API and Socket Mode) for the real slack-bolt or slack-sdk:

    app = AsyncApp(client=AsyncWebClient(token=fake.token, base_url=fake.url))
    await AsyncSocketModeHandler(app, fake.app_token).connect_async()

Channels and users are small integers; `channel_id` and `user_id` give their Slack ids. User 1 is a workspace admin.
As on Slack, a mention arrives twice (message and app_mention), the bot hears its own posts and edits, and an event
left un-acked for 3 s is resent up to three times under the same event_id; slash commands are never resent.
Kinder than Slack: retries come after 0, 1 and 5 seconds, not minutes, and each waits for a connection.
Stricter than its docs: chat.update counts UTF-8 bytes, and a whole stream must fit in 12,000 characters.
Not modelled: scopes, files, interactivity, and rate limits other than those queued with `fail_next`.
"""

from __future__ import annotations

import asyncio
import contextlib
import html
import json
import math
import re
import time
import uuid
from collections import defaultdict, deque
from collections.abc import Callable, Coroutine
from dataclasses import dataclass
from typing import Any

from aiohttp import WSMsgType, web

from townhall.runtime import Place

Json = dict[str, Any]

TEAM, APP, BOT_USER, BOT_ID, ACK_SECONDS = "T0FAKE", "A0FAKE", "U0BOT", "B0BOT", 3.0


@dataclass(frozen=True)
class Call:
    """An accepted request. A stream is a send and then edits, each with the whole text so far."""

    t: float
    kind: str  # send, edit, delete, typing, ephemeral, kick or other (a bot token cannot mute or ban)
    channel: int | None
    text: str
    message_id: str | None
    raw: Json


class _Reject(Exception):
    def __init__(self, error: str, status: int = 200, headers: dict[str, str] | None = None) -> None:
        self.response = web.json_response({"ok": False, "error": error}, status=status, headers=headers)


def _strings(node: Any) -> list[str]:
    """Every piece of text inside blocks or stream chunks."""
    if isinstance(node, list):
        return [text for item in node for text in _strings(item)]
    if isinstance(node, dict):
        return [node["text"]] if isinstance(node.get("text"), str) else _strings(list(node.values()))
    return []


def _text(args: Json) -> str:
    streamed = (args.get("markdown_text") or "") + "".join(_strings(args.get("chunks")))
    return streamed or "\n".join(_strings(args.get("blocks"))) or args.get("text") or ""


class FakeSlack:
    def __init__(self, retry_delays: tuple[float, ...] = (0, 1, 5)) -> None:
        self.token, self.app_token, self.url = "xoxb-fake", "xapp-fake", ""
        self.calls: list[Call] = []
        self.violations: list[str] = []
        self._retry_delays, self._last_ts = retry_delays, 0
        self._channels = {self.channel_id(n): n for n in range(1, 9)}  # Slack id -> the test's number
        self._users = {self.user_id(n) for n in range(1, 9)} | {BOT_USER}
        self._messages: dict[str, Json] = {}  # by ts
        self._streaming: set[str] = set()
        self._responses: dict[str, Json] = {}  # live response_urls, by key
        self._acks: dict[str, asyncio.Future[Json]] = {}  # by envelope id
        self._failures: defaultdict[str, deque[_Reject]] = defaultdict(deque)
        self._sockets: list[web.WebSocketResponse] = []
        self._tasks: set[asyncio.Task[None]] = set()
        self._connected = asyncio.Event()
        self._methods = self._build_methods()

    # What a test calls.

    @staticmethod
    def channel_id(channel: int) -> str:
        return f"C{channel:08}"

    @staticmethod
    def user_id(user: int) -> str:
        return f"U{user:08}"

    def place(self, channel: int) -> Place:
        return Place("slack", TEAM, self.channel_id(channel))

    @property
    def config(self) -> Json:
        return {"slack.api_url": self.url}

    @property
    def env(self) -> Json:
        return {"SLACK_BOT_TOKEN": self.token, "SLACK_APP_TOKEN": self.app_token}

    async def caught_up(self) -> None:
        while self._tasks:
            await asyncio.wait(self._tasks)

    def expect_restart(self) -> None:
        self._sockets = []
        self._connected.clear()

    async def start(self) -> None:
        app = web.Application()
        app.add_routes(
            [
                web.get("/link", self._socket),
                web.post("/commands/{key}", self._response_url),
                web.route("*", "/{path:.*}", self._api),
            ]
        )
        self._runner = web.AppRunner(app, access_log=None, shutdown_timeout=1)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", 0).start()
        self._host = f"127.0.0.1:{self._runner.addresses[0][1]}"
        self.url = f"http://{self._host}/api/"

    async def stop(self) -> None:
        for site in self._runner.sites:
            await site.stop()
        for task in self._tasks:
            task.cancel()
        await self.drop_connection()
        await self._runner.cleanup()

    async def ready(self, timeout: float = 10) -> None:
        await asyncio.wait_for(self._connected.wait(), timeout)

    async def drop_connection(self) -> None:
        sockets, self._sockets = self._sockets, []
        self._connected.clear()
        await asyncio.gather(*(ws.close(code=1001) for ws in sockets))

    def fail_next(self, kind: str, status: int, retry_after: float | None = None) -> None:
        """Fail the next request of this kind once. As on Slack, a 4xx other than 429 is HTTP 200 with ok: false."""
        errors = {401: "invalid_auth", 403: "restricted_action", 404: "channel_not_found", 429: "ratelimited"}
        error = errors.get(status, "internal_error" if status >= 500 else "invalid_arguments")
        headers = {"Retry-After": str(math.ceil(1 if retry_after is None else retry_after))} if status == 429 else None
        self._failures[kind].append(_Reject(error, status if status == 429 or status >= 500 else 200, headers))

    def visible(self, channel: int) -> list[str]:
        """The bot's messages, thread replies included, exactly as sent (so `&lt;` stays escaped)."""
        return [
            _text(m)
            for m in self._messages.values()
            if m["user"] == BOT_USER and self._channels[m["channel"]] == channel
        ]

    async def say(
        self,
        channel: int,
        user: int,
        text: str,
        *,
        dm: bool = False,
        mention: bool = False,
        reply_to: str | None = None,
    ) -> str:
        """Post as `user`; `reply_to` posts in that message's thread. With `dm`, the DM is reported as `channel`."""
        cid, uid = self._place(channel, user, dm)
        text = self._escape(f"<@{BOT_USER}> {text}" if mention else text)
        message = self._store(cid, self._ts(), reply_to, user=uid, text=text, client_msg_id=str(uuid.uuid4()))
        if f"<@{BOT_USER}>" in text and not dm:
            self._emit(message | {"type": "app_mention"})
        return str(message["ts"])

    async def command(self, channel: int, user: int, name: str, text: str = "", **options: Any) -> None:
        """Run /name. Option values precede `text` as words; a `member` or `target` number becomes a mention."""
        if not self._sockets:
            raise ConnectionError("no bot is connected, so Slack would fail the command")
        (cid, uid), key, (root, *words) = (
            self._place(channel, user, dm=False),
            uuid.uuid4().hex,
            ["townhall", *name.split()],
        )
        for option, value in options.items():
            is_user = option in ("member", "target") and isinstance(value, int)
            words.append(f"<@{self._place(channel, value, dm=False)[1]}|user{value}>" if is_user else str(value))
        self._responses[key] = {"channel": cid, "user": uid, "uses": 0, "at": time.monotonic()}
        self._spawn(
            self._run_command(
                {
                    "team_id": TEAM,
                    "api_app_id": APP,
                    "channel_id": cid,
                    "channel_name": f"channel-{channel}",
                    "user_id": uid,
                    "user_name": f"user{user}",
                    "command": f"/{root}",
                    "text": self._escape(" ".join([*words, text]).strip()),
                    "response_url": f"http://{self._host}/commands/{key}",
                    "trigger_id": key,
                    "is_enterprise_install": "false",
                }
            )
        )

    # The workspace.

    @staticmethod
    def _escape(text: str) -> str:
        return re.sub(r"&lt;([@#][UC]\w+(?:\|[\w-]*)?)&gt;", r"<\1>", html.escape(text, quote=False))

    def _ts(self) -> str:
        self._last_ts = max(self._last_ts + 1, time.time_ns() // 1000)
        return f"{self._last_ts // 10**6}.{self._last_ts % 10**6:06}"

    def _place(self, channel: int, user: int, dm: bool) -> tuple[str, str]:
        cid = f"D{user:08}" if dm else self.channel_id(channel)
        self._channels[cid] = channel
        self._users.add(self.user_id(user))
        return cid, self.user_id(user)

    def _cid(self, args: Json) -> str:
        cid = str(args.get("channel") or args.get("channel_id"))
        if cid in self._users - {BOT_USER}:  # a user id opens their DM: channel -user, unless the test has named it
            self._channels.setdefault(cid := f"D{cid[1:]}", -int(cid[1:]))
        if cid not in self._channels:
            raise _Reject("channel_not_found")
        return cid

    def _channel(self, cid: str) -> Json:
        if cid.startswith("D"):
            return {"id": cid, "is_im": True, "user": f"U{cid[1:]}"}
        return {
            "id": cid,
            "name": f"channel-{self._channels[cid]}",
            "is_channel": True,
            "is_im": False,
            "is_member": True,
            "is_private": False,
            "is_shared": False,
            "is_ext_shared": False,
            "is_pending_ext_shared": False,
        }

    def _user(self, args: Json) -> Json:
        if (uid := args.get("user", "")) not in self._users:
            raise _Reject("user_not_found")
        name = "fakebot" if uid == BOT_USER else f"user{int(uid[1:])}"
        return {
            "id": uid,
            "team_id": TEAM,
            "name": name,
            "real_name": name,
            "is_bot": uid == BOT_USER,
            "is_owner": False,
            "tz": "UTC",
            "is_restricted": False,
            "is_ultra_restricted": False,
            "is_admin": uid == self.user_id(1),
            "deleted": False,
            "profile": {"display_name": name, "real_name": name},
        }

    def _message(self, args: Json, not_ours: str = "") -> Json:
        message = self._messages.get(args.get("ts") or args.get("timestamp") or "")
        if message is None or message["channel"] != self._cid(args):
            raise _Reject("message_not_found")
        if not_ours and message["user"] != BOT_USER:
            raise self._violate("a bot token can only change its own messages", not_ours)
        return message

    def _store(self, cid: str, ts: str, thread: str | None, **fields: Any) -> Json:
        message = self._messages[ts] = dict(type="message", channel=cid, ts=ts, team=TEAM, **fields)
        if parent := self._messages.get(thread or ""):
            root = self._messages.get(parent.get("thread_ts", ""), parent)
            root.update(thread_ts=root["ts"], reply_count=root.get("reply_count", 0) + 1)
            message.update(thread_ts=root["ts"], parent_user_id=root["user"])
        self._emit(message)
        return message

    # Socket Mode.

    async def _socket(self, request: web.Request) -> web.WebSocketResponse:
        ws = web.WebSocketResponse(timeout=1)
        await ws.prepare(request)
        await ws.send_json(
            {"type": "hello", "num_connections": len(self._sockets) + 1, "connection_info": {"app_id": APP}}
        )
        self._sockets.append(ws)
        self._connected.set()
        try:
            async for frame in ws:
                ack = frame.json() if frame.type is WSMsgType.TEXT else {}
                if (waiter := self._acks.get(ack.get("envelope_id", ""))) and not waiter.done():
                    waiter.set_result(ack)
        finally:
            self._sockets = [other for other in self._sockets if other is not ws]
            if not self._sockets:
                self._connected.clear()
        return ws

    def _spawn(self, work: Coroutine[Any, Any, None]) -> None:
        self._tasks.add(task := asyncio.create_task(work))
        task.add_done_callback(self._tasks.discard)

    def _emit(self, event: Json) -> None:
        kind = "im" if event["channel"][0] == "D" else "channel"
        where = {"channel_type": kind} if event["type"] == "message" else {}
        self._spawn(
            self._run_event(
                {
                    "type": "event_callback",
                    "team_id": TEAM,
                    "api_app_id": APP,
                    "event_id": f"Ev{uuid.uuid4().hex[:12].upper()}",
                    "event": event | where | {"event_ts": event["ts"]},
                    "event_time": int(time.time()),
                    "is_ext_shared_channel": False,
                    "authorizations": [
                        {"team_id": TEAM, "user_id": BOT_USER, "is_bot": True, "is_enterprise_install": False}
                    ],
                }
            )
        )

    async def _deliver(self, label: str, **envelope: Any) -> Json | None:
        """Send one envelope and return its ack. Silence is a violation unless the connection went away."""
        while not self._sockets:
            await self._connected.wait()
        ws, envelope_id = self._sockets[-1], str(uuid.uuid4())
        self._acks[envelope_id] = waiter = asyncio.Future[Json]()
        try:
            await ws.send_json({"envelope_id": envelope_id, **envelope})
            return await asyncio.wait_for(waiter, ACK_SECONDS)
        except (TimeoutError, ConnectionError):
            if ws in self._sockets and waiter.cancelled():
                self.violations.append(f"ack later than 3 s: {label}")
            return None
        finally:
            del self._acks[envelope_id]

    async def _run_event(self, payload: Json) -> None:
        for attempt, delay in enumerate((0, *self._retry_delays)):
            await asyncio.sleep(delay)
            if await self._deliver(
                payload["event"]["type"],
                type="events_api",
                payload=payload,
                retry_attempt=attempt,
                retry_reason="timeout" if attempt else "",
                accepts_response_payload=False,
            ):
                return

    async def _run_command(self, payload: Json) -> None:
        ack = await self._deliver(
            payload["command"], type="slash_commands", payload=payload, accepts_response_payload=True
        )
        if ack and _text(reply := ack.get("payload") or {}):
            with contextlib.suppress(_Reject):
                self._respond(reply | {"channel": payload["channel_id"], "user": payload["user_id"]})

    async def _response_url(self, request: web.Request) -> web.Response:
        state = self._responses.get(request.match_info["key"])
        try:
            if state is None or state["uses"] >= 5 or time.monotonic() - state["at"] > 1800:
                raise self._violate("response_url used more than 5 times or after 30 minutes", "used_url", 404)
            self._respond(await request.json() | {"channel": state["channel"], "user": state["user"]})
        except _Reject as error:  # unlike the Web API, a response_url reports errors in its status
            error.response.set_status(400 if error.response.status == 200 else error.response.status)
            return error.response
        state["uses"] += 1
        return web.Response(text="ok")

    def _respond(self, args: Json) -> None:
        (self._post if args.get("response_type") == "in_channel" else self._post_ephemeral)(args)

    # The Web API.

    def _build_methods(self) -> dict[str, Callable[[Json], Json]]:
        return {
            "apps.connections.open": lambda a: {"url": f"ws://{self._host}/link"},
            "auth.test": lambda a: {
                "url": f"http://{self._host}/",
                "team": "Fake",
                "user": "fakebot",
                "team_id": TEAM,
                "user_id": BOT_USER,
                "bot_id": BOT_ID,
                "is_enterprise_install": False,
            },
            "users.info": lambda a: {"user": self._user(a)},
            "conversations.info": lambda a: {"channel": self._channel(self._cid(a))},
            "conversations.join": lambda a: {"channel": self._channel(self._cid(a))},
            "conversations.open": lambda a: {"channel": self._channel(self._cid({"channel": a.get("users")}))},
            "conversations.list": lambda a: {"channels": [self._channel(c) for c in self._channels if c[0] == "C"]},
            "users.conversations": lambda a: self._methods["conversations.list"](a),
            "chat.getPermalink": lambda a: {
                "permalink": f"http://{self._host}/archives/{self._cid(a)}/p{a['message_ts']}"
            },
            "conversations.members": lambda a: {"members": sorted(self._users)},
            "conversations.history": self._history,
            "conversations.replies": lambda a: self._history(a, self._message(a)),
            "conversations.kick": lambda a: self._record("kick", a | {"user": self._user(a)["id"]}),
            "chat.postMessage": self._post,
            "chat.postEphemeral": self._post_ephemeral,
            "chat.update": self._update,
            "chat.delete": self._delete,
            "chat.startStream": self._start_stream,
            "chat.appendStream": self._append_stream,
            "chat.stopStream": lambda a: self._append_stream(a, stop=True),
            "assistant.threads.setStatus": lambda a: self._record("typing", a),
            "reactions.add": lambda a: self._record("other", a, self._message(a)["ts"]),
            "reactions.remove": lambda a: self._record("other", a, self._message(a)["ts"]),
        }

    async def _api(self, request: web.Request) -> web.Response:
        method, is_json = request.path.removeprefix("/api/"), request.content_type == "application/json"
        args: Json = {
            **request.query,
            **(await request.json() if is_json and request.can_read_body else {}),
            **await request.post(),
        }
        token = request.headers.get("Authorization", "").removeprefix("Bearer ") or args.get("token")
        try:
            if method not in self._methods:
                error = "not_allowed_token_type" if method.startswith("admin.") else "unknown_method"
                raise self._violate(f"unknown endpoint: {method}", error)
            if token != (self.app_token if method == "apps.connections.open" else self.token):
                raise _Reject("invalid_auth")
            args |= {k: json.loads(args[k]) for k in ("blocks", "chunks", "metadata") if isinstance(args.get(k), str)}
            return web.json_response({"ok": True, **self._methods[method](args)})
        except _Reject as error:
            return error.response

    def _violate(self, what: str, error: str, status: int = 200) -> _Reject:
        self.violations.append(what)
        return _Reject(error, status)

    def _record(self, kind: str, args: Json, ts: str | None = None, text: str | None = None) -> Json:
        cid = self._cid(args)
        if self._failures[kind]:
            raise self._failures[kind].popleft()
        self.calls.append(Call(time.monotonic(), kind, self._channels[cid], text or _text(args), ts, args))
        return {"channel": cid, "ts": ts} if ts else {}

    def _check_text(self, args: Json, *, may_be_empty: bool = False, before: str = "") -> None:
        text, blocks, shown = args.get("text") or "", args.get("blocks") or [], before + _text(args)
        if args.get("markdown_text") and (text or blocks) and not may_be_empty:
            raise self._violate("markdown_text sent with text or blocks", "markdown_text_conflict")
        if not (shown.strip() or blocks or args.get("attachments") or may_be_empty):
            raise self._violate("empty text", "no_text")
        sections = [s for block in blocks if block.get("type") == "section" for s in _strings(block)]
        if len(blocks) > 50 or any(len(s) > 3000 for s in sections):
            raise self._violate("over-length text: more than 50 blocks, or a section over 3,000", "invalid_blocks")
        if shown != text and len(shown) > 12000:
            raise self._violate(f"over-length text: {len(shown)} characters of markdown", "msg_too_long")
        if len(text) > 4000:
            self.violations.append(f"over-length text: {len(text)} characters")  # Slack would split or truncate it
        linked = args.get("link_names") in (True, "true", "1") or args.get("parse") == "full"
        pattern = r"<!(channel|here|everyone|subteam\^\w+)[|>]" + (r"|@(channel|here|everyone)\b" if linked else "")
        if found := next((m for m in re.finditer(pattern, f"{shown}\n{text}") if m.end() > len(before)), None):
            self.violations.append(f"mass mention not suppressed: {found[0]}")  # Slack would deliver it

    def _history(self, args: Json, thread: Json | None = None) -> Json:
        cid, limit, start = self._cid(args), int(args.get("limit") or 100), int(args.get("cursor") or 0)
        low, high = float(args.get("oldest") or 0), float(args.get("latest") or math.inf)
        edges = (low, high) if args.get("inclusive") in (True, "true", "1") else ()
        hidden = () if args.get("include_all_metadata") in (True, "true", "1") else ("metadata",)
        found = [
            {k: v for k, v in m.items() if k not in hidden}
            for m in self._messages.values()
            if m["channel"] == cid
            and (low < float(m["ts"]) < high or float(m["ts"]) in edges)
            and m.get("thread_ts", m["ts"]) == (thread.get("thread_ts", thread["ts"]) if thread else m["ts"])
        ]
        more = len(found) > start + limit
        return {
            "messages": (found if thread else found[::-1])[start : start + limit],
            "has_more": more,
            "response_metadata": {"next_cursor": str(start + limit) if more else ""},
        }

    def _post(self, args: Json, *, stream: bool = False) -> Json:
        self._check_text(args, may_be_empty=stream)
        result = self._record("send", args, ts := self._ts())
        extra = {key: args[key] for key in ("blocks", "metadata") if args.get(key)}
        message = self._store(
            result["channel"],
            ts,
            args.get("thread_ts"),
            user=BOT_USER,
            bot_id=BOT_ID,
            app_id=APP,
            text=(args.get("text") or _text(args))[:40000],
            **extra,
        )
        return result | {"message": message}

    def _post_ephemeral(self, args: Json) -> Json:
        self._user(args)
        self._check_text(args)
        return {"message_ts": self._record("ephemeral", args, self._ts())["ts"]}

    def _update(self, args: Json) -> Json:
        old = self._message(args, not_ours="cant_update_message")
        if old["ts"] in self._streaming:
            raise self._violate("chat.update on a message that is still streaming", "streaming_state_conflict")
        if (size := len((args.get("text") or "").encode())) > 4000:
            raise self._violate(f"over-length text: {size} bytes in chat.update", "msg_too_long")
        self._check_text(args)
        result = self._record("edit", args, old["ts"])
        new = self._messages[old["ts"]] = old | {"text": args.get("text") or _text(args), "blocks": args.get("blocks")}
        new.update({"metadata": args["metadata"]} if "metadata" in args else {})
        self._emit(
            {
                "type": "message",
                "subtype": "message_changed",
                "hidden": True,
                "channel": old["channel"],
                "ts": self._ts(),
                "message": new,
                "previous_message": old,
            }
        )
        return result | {"text": new["text"], "message": new}

    def _delete(self, args: Json) -> Json:
        result = self._record("delete", args, self._message(args, not_ours="cant_delete_message")["ts"])
        del self._messages[args["ts"]]
        return result

    def _start_stream(self, args: Json) -> Json:
        if args.get("thread_ts") not in self._messages:
            raise self._violate("chat.startStream outside a thread", "invalid_thread_ts")
        for key in ("recipient_team_id", "recipient_user_id"):
            if self._cid(args)[0] == "C" and not args.get(key):
                raise self._violate(f"chat.startStream in a channel without {key}", f"missing_{key}")
        result = self._post(args, stream=True)
        self._streaming.add(result["ts"])
        return result

    def _append_stream(self, args: Json, *, stop: bool = False) -> Json:
        message = self._message(args, not_ours="message_not_owned_by_app")
        if message["ts"] not in self._streaming:
            raise self._violate("stream already stopped", "message_not_in_streaming_state")
        self._check_text(args, may_be_empty=stop, before=message["text"])
        result = self._record("edit", args, message["ts"], text := message["text"] + _text(args))
        message.update(text=text, **{key: args[key] for key in ("metadata",) if key in args})
        if stop:
            self._streaming.discard(message["ts"])
        return result | {"message": message}
