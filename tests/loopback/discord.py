"""A strict loopback Discord (REST and gateway) for the real discord.py. Before the bot logs in, set BOTH:

    discord.http.Route.BASE = fake.url
    discord.gateway.DiscordWebSocket.DEFAULT_GATEWAY = yarl.URL(fake.gateway_url)

Channels and users are small integers, created on first use; `channel_id` and `user_id` give their snowflakes.
User 0 owns the guild; user 1 has the Moderator role (Administrator, ranked above the bot). As on Discord, the bot
hears its own messages, intents filter events, and missed events are replayed on RESUME but never on IDENTIFY.
Not modelled: threads, components, commands in DMs, compression, rate limits other than those from `fail_next`.
"""

from __future__ import annotations

import asyncio
import contextlib
import json
import re
import secrets
import time
from collections import defaultdict, deque
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Any

from aiohttp import WSMsgType, web

from townhall.runtime import Place

Json = dict[str, Any]

GUILD, MOD_ROLE, BOT_ROLE, BOT = (str(10**17 + n) for n in range(4))
CHANNELS, USERS, DMS = 2 * 10**17, 3 * 10**17, 4 * 10**17
MEMBER_PERMS = 1 << 6 | 1 << 10 | 1 << 11 | 1 << 14 | 1 << 15 | 1 << 16 | 1 << 31  # read, write, use commands
BOT_PERMS = MEMBER_PERMS | 1 << 1 | 1 << 2 | 1 << 13 | 1 << 40  # also kick, ban, manage messages, time out
ADMIN_PERMS = (1 << 53) - 1
GUILD_MESSAGES, DIRECT_MESSAGES, MESSAGE_CONTENT = 1 << 9, 1 << 12, 1 << 15
APP_FLAGS = 1 << 15 | 1 << 19  # the members and message-content intents are switched on
EPHEMERAL, LOADING, ACK_SECONDS, EPOCH_MS = 64, 128, 3.0, 1420070400000


@dataclass(frozen=True)
class Call:
    """An accepted request. For mute, ban and kick, `channel` is None and `raw["user"]` is the target's number."""

    t: float
    kind: str  # send, edit, delete, typing, ephemeral, mute, ban, kick or other
    channel: int | None
    text: str
    message_id: int | None
    raw: Json


class _Reject(Exception):
    def __init__(self, status: int, code: int, message: str, **extra: Any) -> None:
        self.status, self.body = status, {"code": code, "message": message, **extra}


def _text(body: Json) -> str:
    return body.get("content") or "\n".join(e.get("description", "") for e in body.get("embeds") or [])


class FakeDiscord:
    def __init__(self) -> None:
        self.token, self.url, self.gateway_url = "fake.discord.token", "", ""
        self.calls: list[Call] = []
        self.violations: list[str] = []
        self.commands: dict[str, list[Json]] = {}  # as last synced, by guild id or "global"
        self._channels = {self.channel_id(n): n for n in range(1, 9)}  # snowflake -> the test's number
        self._members = {uid: self._new_member(uid) for uid in [BOT, *map(self.user_id, range(9))]}
        self._messages: dict[str, Json] = {}
        self._nonces: dict[str, Json] = {}
        self._interactions: dict[str, Json] = {}  # by token
        self._failures: defaultdict[str, deque[_Reject]] = defaultdict(deque)
        self._session, self._intents, self._sent, self._last_id = "", 0, 0, 0
        self._events: list[str] = []  # the session's dispatches; sequence number = index + 1
        self._ws: web.WebSocketResponse | None = None
        self._sockets: set[web.WebSocketResponse] = set()
        self._connected = asyncio.Event()
        self._routes = self._build_routes()

    # What a test calls.

    @staticmethod
    def channel_id(channel: int) -> str:
        return str(CHANNELS + channel)

    @staticmethod
    def user_id(user: int) -> str:
        return str(USERS + user)

    def place(self, channel: int) -> Place:
        return Place("discord", GUILD, self.channel_id(channel))

    @property
    def config(self) -> Json:
        return {"discord.api_url": self.url, "discord.gateway_url": self.gateway_url}

    @property
    def env(self) -> Json:
        return {"DISCORD_BOT_TOKEN": self.token}

    async def caught_up(self) -> None:
        """A client answers a ping only once it has read all that came before."""
        self._pong = asyncio.Event()
        await self._ws.ping()
        await self._pong.wait()
        while handlers := [task for task in asyncio.all_tasks() if task.get_name().startswith("discord.py: on_")]:
            await asyncio.wait(handlers)

    def expect_restart(self) -> None:
        self._ws = None
        self._connected.clear()

    async def start(self) -> None:
        app = web.Application(client_max_size=25 << 20)
        app.add_routes([web.get("/gateway", self._gateway), web.route("*", "/{path:.*}", self._rest)])
        self._runner = web.AppRunner(app, access_log=None, shutdown_timeout=1)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", 0).start()
        host = f"127.0.0.1:{self._runner.addresses[0][1]}"
        self.url, self.gateway_url = f"http://{host}/api/v10", f"ws://{host}/gateway"

    async def stop(self) -> None:
        await self.drop_connection()
        await self._runner.cleanup()

    async def ready(self, timeout: float = 10) -> None:
        await asyncio.wait_for(self._connected.wait(), timeout)

    async def drop_connection(self) -> None:
        """Close the gateway with 4000, which leaves the session resumable."""
        self._ws = None
        self._connected.clear()
        await asyncio.gather(*(ws.close(code=4000) for ws in self._sockets))

    def fail_next(self, kind: str, status: int, retry_after: float | None = None) -> None:
        """Fail the next request of this kind once; it has no effect and is not recorded."""
        extra = {"retry_after": 1.0 if retry_after is None else retry_after, "global": False} if status == 429 else {}
        self._failures[kind].append(_Reject(status, 50013 if status == 403 else 0, "Injected failure", **extra))

    def visible(self, channel: int) -> list[str]:
        return [
            _text(m)
            for m in self._messages.values()
            if m["author"]["id"] == BOT
            and self._channels[m["channel_id"]] == channel
            and not m["flags"] & (EPHEMERAL | LOADING)
        ]

    async def say(
        self,
        channel: int,
        user: int,
        text: str,
        *,
        dm: bool = False,
        mention: bool = False,
        reply_to: int | None = None,
    ) -> int:
        """Post as `user`. With `dm`, that user's DM is reported as `channel` from then on."""
        cid, uid = self._place(channel, user, dm)
        body: Json = {"content": f"<@{BOT}> {text}" if mention else text}
        message = self._store(cid, uid, body | ({"message_reference": {"message_id": reply_to}} if reply_to else {}))
        await self._flush()
        return int(message["id"])

    async def command(self, channel: int, user: int, name: str, text: str = "", **options: Any) -> None:
        """Run a synced command ("group sub" works). `text` fills the first free string option; users are numbers."""
        root, *path = name.split()
        for _ in range(100):  # a bot that syncs in on_ready does so about two seconds after connecting
            if spec := next((c for scope in self.commands.values() for c in scope if c["name"] == root), None):
                break
            await asyncio.sleep(0.05)
        else:
            raise LookupError(f"the bot has not synced /{root}")
        cid, uid = self._place(channel, user, dm=False)
        data: Json = {
            "id": spec["id"],
            "name": root,
            "type": 1,
            "options": [],
            "resolved": {"users": {}, "members": {}},
        }
        data.update({"guild_id": GUILD} if "guild_id" in spec else {})
        given = data["options"]
        for part in path:
            spec = {o["name"]: o for o in spec["options"]}[part]
            given.append({"name": part, "type": spec["type"], "options": []})
            given = given[0]["options"]
        types = {o["name"]: o["type"] for o in spec.get("options", [])}
        if text:
            options[next(key for key, kind in types.items() if kind == 3 and key not in options)] = text
        if missing := [o["name"] for o in spec.get("options", []) if o.get("required") and o["name"] not in options]:
            raise ValueError(f"/{name} requires {missing}")
        for key, value in options.items():
            if types[key] == 6:
                value = self._place(channel, value, dm=False)[1]
                data["resolved"]["members"][value] = self._members[value]
                data["resolved"]["users"][value] = self._members[value]["user"]
            given.append({"name": key, "type": types[key], "value": value})
        iid, token = self._snowflake(), secrets.token_hex(16)
        state = self._interactions[token] = {"name": name, "channel": cid, "at": time.monotonic(), "original": None}
        if self._ws:
            asyncio.get_running_loop().call_later(ACK_SECONDS, self._check_ack, state, self._ws)
        self._dispatch(
            "INTERACTION_CREATE",
            {
                "id": iid,
                "application_id": BOT,
                "type": 2,
                "token": token,
                "version": 1,
                "data": data,
                "guild_id": GUILD,
                "channel_id": cid,
                "channel": self._channel(cid),
                "member": self._members[uid],
                "app_permissions": str(BOT_PERMS),
                "locale": "en-US",
                "context": 0,
                "entitlements": [],
                "authorizing_integration_owners": {"0": GUILD},
                "attachment_size_limit": 10 << 20,
            },
        )
        await self._flush()

    # The guild.

    def _snowflake(self) -> str:
        self._last_id = max(self._last_id + 1, (int(time.time() * 1000) - EPOCH_MS) << 22)
        return str(self._last_id)

    def _new_member(self, uid: str) -> Json:
        n, bot = int(uid) - USERS, uid == BOT
        user = {
            "id": uid,
            "username": "fakebot" if bot else f"user{n}",
            "discriminator": "0",
            "avatar": None,
            "bot": bot,
        }
        return {
            "user": user,
            "roles": [BOT_ROLE] if bot else [MOD_ROLE] if n == 1 else [],
            "flags": 0,
            "joined_at": "2024-01-01T00:00:00+00:00",
            "communication_disabled_until": None,
            "permissions": str(BOT_PERMS if bot else ADMIN_PERMS if n in (0, 1) else MEMBER_PERMS),
        }

    def _place(self, channel: int, user: int, dm: bool) -> tuple[str, str]:
        cid, uid = str(DMS + user) if dm else self.channel_id(channel), self.user_id(user)
        self._members.setdefault(uid, self._new_member(uid))
        announce, self._channels[cid] = not dm and cid not in self._channels, channel
        if announce:
            self._dispatch("CHANNEL_CREATE", self._channel(cid))
        return cid, uid

    def _channel(self, cid: str) -> Json:
        if cid not in self._channels:
            raise _Reject(404, 10003, "Unknown Channel")
        if int(cid) >= DMS:
            return {"id": cid, "type": 1, "recipients": [self._new_member(self.user_id(int(cid) - DMS))["user"]]}
        return {"id": cid, "type": 0, "guild_id": GUILD, "name": f"channel-{self._channels[cid]}", "position": 0}

    def _guild(self) -> Json:
        roles = [(GUILD, "@everyone", MEMBER_PERMS), (BOT_ROLE, "Bot", BOT_PERMS), (MOD_ROLE, "Moderator", 8)]
        return {
            "id": GUILD,
            "name": "Fake guild",
            "owner_id": self.user_id(0),
            "unavailable": False,
            "roles": [{"id": i, "name": n, "permissions": str(p), "position": k} for k, (i, n, p) in enumerate(roles)],
            "channels": [self._channel(cid) for cid in self._channels if int(cid) < DMS],
            "members": [self._members[BOT]],
            "member_count": len(self._members),
        }  # the rest come by op 8

    def _member(self, uid: str) -> Json:
        if uid not in self._members:
            raise _Reject(404, 10007, "Unknown Member")
        return self._members[uid]

    def _message(self, cid: str, mid: str) -> Json:
        if self._messages.get(mid, {}).get("channel_id") != cid:
            raise _Reject(404, 10008, "Unknown Message")
        return self._messages[mid]

    def _store(self, cid: str, uid: str, body: Json, mid: str = "") -> Json:
        content = body.get("content") or ""
        mentioned = re.findall(r"<@!?(\d+)>", content)
        message = dict[str, Any](
            id=mid or self._snowflake(),
            channel_id=cid,
            author=self._members[uid]["user"],
            content=content,
            type=0,
            timestamp=datetime.now(UTC).isoformat(),
            edited_timestamp=None,
            tts=False,
            pinned=False,
            attachments=[],
            mention_everyone=False,
            mention_roles=[],
            embeds=body.get("embeds") or [],
            flags=body.get("flags") or 0,
        )
        if parent := self._messages.get(str((body.get("message_reference") or {}).get("message_id"))):
            mentioned.append(parent["author"]["id"])
            message.update(
                type=19,
                message_reference={"message_id": parent["id"], "channel_id": cid},
                referenced_message={k: v for k, v in parent.items() if k != "referenced_message"},
            )
        message["mentions"] = [self._members[u]["user"] for u in dict.fromkeys(mentioned) if u in self._members]
        self._messages[message["id"]] = message
        self._announce("MESSAGE_CREATE", message)
        return message

    def _announce(self, event: str, message: Json) -> None:
        dm, author = int(message["channel_id"]) >= DMS, message["author"]["id"]
        if self._intents & (DIRECT_MESSAGES if dm else GUILD_MESSAGES) and not message["flags"] & EPHEMERAL:
            member = self._members.get(author) or self._new_member(author)
            self._dispatch(event, self._redact(message) | ({} if dm else {"guild_id": GUILD, "member": member}))

    def _redact(self, message: Json) -> Json:
        ours = BOT in [user["id"] for user in (message["author"], *message["mentions"])]
        readable = ours or int(message["channel_id"]) >= DMS or self._intents & MESSAGE_CONTENT
        return message if readable else message | {"content": "", "embeds": []}

    # The gateway.

    def _dispatch(self, event: str, data: Json) -> None:
        if self._session:
            self._events.append(json.dumps({"op": 0, "s": len(self._events) + 1, "t": event, "d": data}))

    async def _flush(self) -> None:
        with contextlib.suppress(ConnectionError):
            while self._ws is not None and self._sent < len(self._events):
                self._sent += 1
                await self._ws.send_str(self._events[self._sent - 1])

    async def _gateway(self, request: web.Request) -> web.WebSocketResponse:
        ws = web.WebSocketResponse(timeout=1, autoping=False)
        await ws.prepare(request)
        self._sockets.add(ws)
        try:
            await ws.send_json({"op": 10, "d": {"heartbeat_interval": 41250}})
            while (frame := await ws.receive()).type in (WSMsgType.TEXT, WSMsgType.PONG):
                if frame.type is WSMsgType.PONG:
                    self._pong.set()
                else:
                    await self._on_frame(ws, **frame.json())
            if frame.type is WSMsgType.CLOSE and frame.data in (1000, 1001) and self._ws is ws:
                self._session = ""  # a clean close ends the session
        except ConnectionError:
            pass
        finally:
            self._sockets.discard(ws)
            if self._ws is ws:
                self._ws = None
                self._connected.clear()
        return ws

    async def _on_frame(self, ws: web.WebSocketResponse, op: int, d: Any) -> None:
        if op == 1:
            await ws.send_json({"op": 11})
        elif op in (2, 6) and d["token"] != self.token:
            await ws.close(code=4004)
        elif op == 6 and (not self._session or d["session_id"] != self._session):
            await ws.send_json({"op": 9, "d": False})
        elif op == 6:
            self._ws, self._sent = ws, d["seq"] or 0
            self._dispatch("RESUMED", {})
        elif op == 2:
            self._ws, self._sent, self._events = ws, 0, []
            self._session, self._intents = secrets.token_hex(16), d["intents"]
            self._dispatch(
                "READY",
                {
                    "v": 10,
                    "user": self._members[BOT]["user"],
                    "guilds": [{"id": GUILD, "unavailable": True}],
                    "session_id": self._session,
                    "resume_gateway_url": self.gateway_url,
                    "application": {"id": BOT, "flags": APP_FLAGS},
                },
            )
            self._dispatch("GUILD_CREATE", self._guild())
        elif op == 8:
            members = [m for uid, m in self._members.items() if uid in map(str, d.get("user_ids") or [uid])]
            self._dispatch(
                "GUILD_MEMBERS_CHUNK",
                {"guild_id": GUILD, "members": members, "chunk_index": 0, "chunk_count": 1, "nonce": d.get("nonce")},
            )
        await self._flush()
        if self._ws is ws:
            self._connected.set()

    # REST. A handler gets the request's body (or query), then the path's groups.

    def _build_routes(self) -> list[tuple[str, Callable[..., Any]]]:
        bot, hook = self._members[BOT]["user"], r"/webhooks/\d+/(\w+)"
        messages, member = r"/channels/(\d+)/messages", rf"/guilds/{GUILD}/members/(\d+)"
        commands, ban = r"/applications/\d+(?:/guilds/(\d+))?/commands", rf"/guilds/{GUILD}/bans/(\d+)"
        return [
            ("GET /users/@me", lambda b: bot),
            (
                "GET /oauth2/applications/@me",
                lambda b: {
                    "id": BOT,
                    "name": "fakebot",
                    "description": "",
                    "icon": None,
                    "bot_public": False,
                    "bot_require_code_grant": False,
                    "owner": self._members[self.user_id(0)]["user"],
                    "verify_key": "",
                    "flags": APP_FLAGS,
                },
            ),
            (
                "GET /gateway/bot",
                lambda b: {
                    "url": self.gateway_url,
                    "shards": 1,
                    "session_start_limit": {"total": 1000, "remaining": 1000, "reset_after": 0, "max_concurrency": 1},
                },
            ),
            (r"GET /users/(\d+)", lambda b, uid: self._member(uid)["user"]),
            ("POST /users/@me/channels", self._open_dm),
            (f"GET {commands}", lambda b, guild: self.commands.get(guild or "global", [])),
            (f"PUT {commands}", self._sync),
            (r"GET /channels/(\d+)", lambda b, cid: self._channel(cid)),
            (r"POST /channels/(\d+)/typing", lambda b, cid: self._record("typing", b, self._channel(cid)["id"])),
            (f"GET {messages}", self._history),
            (f"POST {messages}", self._create),
            (f"POST {messages}/bulk-delete", self._bulk_delete),
            (rf"GET {messages}/(\d+)", lambda b, cid, mid: self._redact(self._message(cid, mid))),
            (rf"PATCH {messages}/(\d+)", self._edit),
            (rf"DELETE {messages}/(\d+)", self._delete),
            (
                rf"(?:PUT|DELETE) {messages}/(\d+)/reactions/([^/]+)/@me",
                lambda b, cid, mid, emoji: self._record("other", {"emoji": emoji}, cid, self._message(cid, mid)["id"]),
            ),
            (r"POST /interactions/(\d+)/(\w+)/callback", self._callback),
            (f"POST {hook}", lambda b, token: self._followup(b, "POST", token)),
            (rf"(GET|PATCH|DELETE) {hook}/messages/(@original|\d+)", self._followup),
            (f"GET /guilds/{GUILD}", lambda b: self._guild()),
            (f"GET {member}", lambda b, uid: self._member(uid)),
            (f"PATCH {member}", self._timeout),
            (f"DELETE {member}", lambda b, uid: self._remove("kick", b, self._member(uid)["user"]["id"])),
            (f"PUT {ban}", lambda b, uid: self._remove("ban", b, uid)),
            (f"DELETE {ban}", lambda b, uid: self._record("other", {"unban": int(uid) - USERS})),
        ]

    async def _rest(self, request: web.Request) -> web.Response:
        line = f"{request.method} {request.path.removeprefix('/api/v10')}"
        headers = {"Content-Type": "application/json", "Via": "1.1 google"}  # discord.py insists on both
        try:
            route = next(((m, handler) for p, handler in self._routes if (m := re.fullmatch(p, line))), None)
            if route is None:
                raise self._violate(f"unknown endpoint: {line}", 404, 0)
            needs_token = not re.match(r"\w+ /(interactions|webhooks)/", line)
            if needs_token and request.headers.get("Authorization") != f"Bot {self.token}":
                raise _Reject(401, 0, "401: Unauthorized")
            if request.content_type == "multipart/form-data":
                body = json.loads(str((await request.post())["payload_json"]))
            else:
                body = await request.json() if request.can_read_body else dict(request.query)
            result, status = route[1](body, *route[0].groups()), 200
        except _Reject as error:
            result, status = error.body, error.status
            headers.update({"Retry-After": str(result["retry_after"])} if status == 429 else {})
        await self._flush()
        if result is None:
            return web.Response(status=204)
        return web.Response(status=status, body=json.dumps(result).encode(), headers=headers)

    def _violate(self, what: str, status: int = 400, code: int = 50035) -> _Reject:
        self.violations.append(what)
        return _Reject(status, code, what)

    def _record(self, kind: str, body: Json, cid: str = "", mid: str = "") -> None:
        if self._failures[kind]:
            raise self._failures[kind].popleft()
        message_id = int(mid) if mid else None
        self.calls.append(Call(time.monotonic(), kind, self._channels.get(cid), _text(body), message_id, body))

    def _check_text(self, body: Json, parse_by_default: tuple[str, ...]) -> None:
        content, embeds = body.get("content") or "", body.get("embeds") or []
        if len(content) > 2000 or any(len(e.get("description", "")) > 4096 for e in embeds):
            raise self._violate(f"over-length text: {len(_text(body))} characters")
        if not (content.strip() or embeds or body.get("attachments") or body.get("components")):
            raise self._violate("empty text", code=50006)
        allowed = body.get("allowed_mentions")
        parse = parse_by_default if allowed is None else allowed.get("parse") or ()
        for kind, pattern in (("everyone", "@everyone|@here"), ("roles", r"<@&\d+>")):
            if kind in parse and (found := re.search(pattern, content)):
                self.violations.append(f"mass mention not suppressed: {found[0]}")  # Discord would deliver it

    def _open_dm(self, body: Json) -> Json:
        user = int(body["recipient_id"]) - USERS
        self._channels.setdefault(str(DMS + user), -user)  # a DM the test has not named is channel -user
        return self._channel(str(DMS + user))

    def _sync(self, body: list[Json], guild: str | None) -> list[Json]:
        def valid(c: Json) -> bool:
            options = c.get("options") or []
            named = re.fullmatch(r"[-\w']{1,32}", c["name"]) and c["name"] == c["name"].lower()
            return bool(named) and 1 <= len(c["description"]) <= 100 and len(options) <= 25 and all(map(valid, options))

        slash = [c for c in body if c.get("type", 1) == 1]
        if len(slash) > 100 or not all(map(valid, slash)):
            raise self._violate("invalid application commands")
        self._record("other", {"commands": body})
        common = {"application_id": BOT, "version": "1", "description": ""} | ({"guild_id": guild} if guild else {})
        self.commands[guild or "global"] = synced = [common | c | {"id": self._snowflake()} for c in body]
        return synced

    def _history(self, query: Json, cid: str) -> list[Json]:
        self._channel(cid)
        after, before, limit = int(query.get("after", 0)), int(query.get("before", 2**63)), int(query.get("limit", 50))
        found = [
            self._redact(m)
            for m in self._messages.values()
            if m["channel_id"] == cid and after < int(m["id"]) < before and not m["flags"] & EPHEMERAL
        ]
        return (found[:limit] if "after" in query else found[-limit:])[::-1]

    def _create(self, body: Json, cid: str, parse: tuple[str, ...] = ("everyone", "roles")) -> Json:
        self._channel(cid)
        self._check_text(body, parse)
        nonce, reply = str(body.get("nonce") or ""), body.get("message_reference")
        if len(nonce) > 25:
            raise self._violate("nonce longer than 25 characters")
        if nonce and body.get("enforce_nonce") and nonce in self._nonces:
            return self._message(self._nonces[nonce]["channel_id"], self._nonces[nonce]["id"])
        if reply and reply.get("fail_if_not_exists", True) and str(reply["message_id"]) not in self._messages:
            raise _Reject(400, 50035, "Invalid Form Body: message_reference: Unknown message")
        mid = self._snowflake()
        self._record("ephemeral" if not parse and (body.get("flags") or 0) & EPHEMERAL else "send", body, cid, mid)
        self._nonces[nonce] = message = self._store(cid, BOT, body, mid)
        return message

    def _edit(self, body: Json, cid: str, mid: str, parse: tuple[str, ...] = ("everyone", "roles")) -> Json:
        message = self._message(cid, mid)
        if message["author"]["id"] != BOT:
            raise self._violate("cannot edit another user's message", 403, 50005)
        self._check_text(message | body, parse if "content" in body else ())
        flags = message["flags"]  # filling in a deferred response counts as sending it
        self._record("ephemeral" if flags & EPHEMERAL else "send" if flags & LOADING else "edit", body, cid, mid)
        message.update(
            {k: body[k] or empty for k, empty in (("content", ""), ("embeds", [])) if k in body},
            flags=flags & ~LOADING,
            edited_timestamp=datetime.now(UTC).isoformat(),
        )
        self._announce("MESSAGE_UPDATE", message)
        return message

    def _delete(self, body: Json, cid: str, mid: str) -> None:
        self._record("delete", body, cid, self._message(cid, mid)["id"])
        self._announce("MESSAGE_DELETE", self._messages.pop(mid))

    def _bulk_delete(self, body: Json, cid: str) -> None:
        ids, oldest = [str(mid) for mid in body["messages"]], (time.time() - 14 * 86400) * 1000 - EPOCH_MS
        if not 2 <= len(set(ids)) == len(ids) <= 100 or any(int(mid) >> 22 < oldest for mid in ids):
            raise self._violate("bulk delete takes 2 to 100 distinct messages under two weeks old", code=50034)
        for mid in filter(self._messages.__contains__, ids):
            self._delete(body, cid, mid)

    def _check_ack(self, state: Json, ws: web.WebSocketResponse) -> None:
        if state["original"] is None and not ws.closed:
            self.violations.append(f"ack later than 3 s: /{state['name']}")

    def _callback(self, body: Json, iid: str, token: str) -> Json:
        state, data = self._interactions.get(token), body.get("data") or {}
        if state and state["original"]:
            raise self._violate("interaction acknowledged twice", code=40060)
        if not state or time.monotonic() - state["at"] > ACK_SECONDS:
            raise _Reject(404, 10062, "Unknown interaction")
        if body["type"] == 4:
            message = self._create(data, state["channel"], parse=())
        elif body["type"] == 5:
            self._record("typing", body, state["channel"])  # "is thinking..."
            message = self._store(state["channel"], BOT, {"flags": data.get("flags", 0) | LOADING})
        else:
            raise self._violate(f"unsupported callback type {body['type']}")
        state["original"] = message
        return {
            "resource": {"type": body["type"], "message": message},
            "interaction": {
                "id": iid,
                "type": 2,
                "response_message_id": message["id"],
                "response_message_loading": body["type"] == 5,
                "response_message_ephemeral": bool(message["flags"] & EPHEMERAL),
            },
        }

    def _followup(self, body: Json, method: str, token: str, mid: str = "@original") -> Json | None:
        state = self._interactions.get(token)
        if not state or not state["original"] or time.monotonic() - state["at"] > 900:
            raise self._violate("follow-up on an unacknowledged or expired interaction", 404, 10015)
        cid, original = state["channel"], state["original"]
        mid = original["id"] if mid == "@original" else mid
        if method == "POST" and not (original["flags"] & LOADING and mid in self._messages):
            return self._create(body, cid, parse=())
        if method == "DELETE":
            self._delete(body, cid, mid)
            return None
        return self._message(cid, mid) if method == "GET" else self._edit(body, cid, mid, parse=())

    def _moderate(self, kind: str, body: Json, uid: str) -> None:
        if uid in (BOT, self.user_id(0), self.user_id(1)):
            raise _Reject(403, 50013, "Missing Permissions")
        self._record(kind, body | {"user": int(uid) - USERS})

    def _timeout(self, body: Json, uid: str) -> Json:
        member, until = self._member(uid), body.get("communication_disabled_until")
        if until and datetime.fromisoformat(until) > datetime.now(UTC) + timedelta(days=28):
            raise self._violate("timeout longer than 28 days")
        self._moderate("mute" if until else "other", body, uid)
        member.update({k: body[k] for k in ("communication_disabled_until", "nick", "roles") if k in body})
        return member

    def _remove(self, kind: str, body: Json, uid: str) -> None:
        if not 0 <= int(body.get("delete_message_seconds", 0)) <= 604800:
            raise self._violate("a ban can delete at most 7 days of messages")
        self._moderate(kind, body, uid)
        self._members.pop(uid, None)
