"""A strict stand-in for the Telegram Bot API, on loopback.

Point a bot at ``f"{fake.url}/bot{fake.token}/<method>"``. Tests speak in small integers: a
``channel`` is a supergroup (or, with ``dm=True``, the private chat of ``user``), and user 1
administers every group. As on Telegram, message ids count per chat, and an update is redelivered
until a later ``getUpdates`` confirms it. Flood limits are not simulated: use ``fail_next``.
"""

from __future__ import annotations

import asyncio
import contextlib
import html
import json
import re
import time
from collections import defaultdict, deque
from collections.abc import Callable
from dataclasses import dataclass, field
from http import HTTPStatus
from typing import Any, Literal

from aiohttp import web

from townhall.runtime import Place

Json = dict[str, Any]
Kind = Literal["send", "edit", "delete", "typing", "ephemeral", "mute", "ban", "kick", "other"]

MAX_TEXT = 4096  # counted in UTF-16 units, the stricter reading
ADMIN = 1
BOT_ID = 7_000_000_001
BOT_NAME = "fake_bot"
_BOT: Json = {"id": BOT_ID, "is_bot": True, "first_name": "Fake", "username": BOT_NAME}
_GROUP_BASE = -1_000_000_000_000

_MEDIA = {"sendphoto", "senddocument", "sendaudio", "sendvoice", "sendvideo", "sendanimation"}
_KINDS: dict[str, Kind] = {
    **dict.fromkeys(_MEDIA, "send"),
    "sendmessage": "send",
    "editmessagetext": "edit",
    "deletemessage": "delete",
    "sendchataction": "typing",
    "restrictchatmember": "mute",
    "banchatmember": "ban",
    "unbanchatmember": "kick",
}
_ALWAYS_TRUE = {
    "answercallbackquery", "close", "deletemycommands", "logout", "setchatmenubutton",
    "setmydescription", "setmyname", "setmyshortdescription",
}  # fmt: skip
_JSON_FIELDS = {
    "allowed_updates", "caption_entities", "commands", "entities", "link_preview_options",
    "permissions", "reaction", "reply_markup", "reply_parameters", "scope",
}  # fmt: skip
_ADMIN_RIGHTS = (
    "can_change_info", "can_delete_messages", "can_delete_stories", "can_edit_stories",
    "can_invite_users", "can_manage_chat", "can_manage_video_chats", "can_post_stories",
    "can_promote_members", "can_restrict_members",
)  # fmt: skip
_HTML_TAGS = {
    "a", "b", "blockquote", "code", "del", "em", "i", "ins", "pre", "s", "span", "strike",
    "strong", "tg-emoji", "tg-spoiler", "tg-time", "u",
}  # fmt: skip
_HTML_TAG = re.compile(r"""<(/?)([\w-]+)((?:\s+[\w-]+(?:\s*=\s*(?:"[^"]*"|'[^']*'|[\w.-]+))?)*)\s*>""")
_HTML_ESCAPE = re.compile(r"&(?:lt|gt|amp|quot|#\d+|#x[0-9a-fA-F]+);")
_V2_TOKEN = re.compile(
    r"\\(?P<escaped>[\x01-\x7e])"
    r"|```(?:[^\s`]*\n)?(?P<pre>(?:\\.|[^\\`])*)```"
    r"|`(?P<code>(?:\\.|[^\\`])*)`"
    r"|(?P<quote>^(?:\*\*)?>)"
    r"|(?P<link>!?\[)"
    r"|(?P<link_end>\](?:\((?:\\.|[^\\)])*\))?)"
    r"|(?P<style>__|\|\||[*_~])"
    r"|(?P<reserved>[()`>#+\-=|{}.!])",
    re.DOTALL | re.MULTILINE,
)
_LEGACY_TOKEN = re.compile(
    r"\\([_*`\[])|```(?:[^\s`]*\n)?(.*?)```|`([^`]*)`|\*([^*]*)\*|_([^_]*)_"
    r"|\[([^\]]*)\](?:\([^)]*\))?|(?P<unclosed>[_*`\[])",
    re.DOTALL,
)


@dataclass(frozen=True, slots=True)
class Call:
    """One Bot API call. ``text`` is what a user would read; ``raw`` has the parameters and ``method``."""

    t: float
    kind: Kind
    channel: int | None
    text: str
    message_id: int | None
    raw: Json
    status: int = 200


class ApiError(Exception):
    """An error answer from the Bot API."""

    def __init__(self, description: str, status: int = 400, retry_after: float | None = None) -> None:
        super().__init__(description)
        self.status = status
        self.retry_after = retry_after


class Violation(ApiError):
    """A 400 that a correct bot never provokes."""


def _units(text: str) -> int:
    return len(text.encode("utf-16-le", "surrogatepass")) // 2


def _unparsable(why: str) -> Violation:
    return Violation(f"can't parse entities: {why}")


def _plain_html(source: str) -> str:
    out: list[str] = []
    stack: list[str] = []
    at = 0
    while (start := source.find("<", at)) >= 0:
        out.append(source[at:start])
        tag = _HTML_TAG.match(source, start)
        name = tag[2].lower() if tag else ""
        if tag is None or (not tag[1] and name not in _HTML_TAGS):
            raise _unparsable(f'Unsupported start tag "{name}" at byte offset {start}')
        if tag[1]:
            if not stack or stack.pop() != name:
                raise _unparsable(f"Unmatched end tag at byte offset {start}")
        elif name == "span" and "tg-spoiler" not in tag[3]:
            raise _unparsable('Tag "span" must have class "tg-spoiler"')
        else:
            stack.append(name)
        at = tag.end()
    if stack:
        raise _unparsable(f'Can\'t find end tag corresponding to start tag "{stack[-1]}"')
    return "".join(_HTML_ESCAPE.sub(lambda m: html.unescape(m[0]), part) for part in [*out, source[at:]])


def _plain_markdown_v2(source: str) -> str:
    stack: list[str] = []

    def replace(token: re.Match[str]) -> str:
        group, value = token.lastgroup, token[0]
        if group == "escaped":
            return value[1]
        if group in ("pre", "code"):
            return re.sub(r"\\([\x01-\x7e])", r"\1", token[group])
        if group == "reserved" or (group == "link_end" and stack[-1:] != ["["]):
            raise _unparsable(f"Character '{value[0]}' is reserved and must be escaped with the preceding '\\'")
        if group == "link_end" or (group == "style" and stack[-1:] == [value]):
            stack.pop()
        elif group == "link":
            stack.append("[")
        elif group == "style":
            line = source[source.rfind("\n", 0, token.start()) + 1 :].partition("\n")[0]
            ends_line = source[token.end() : token.end() + 1] in ("", "\n")
            if not (value == "||" and ends_line and line.startswith((">", "**>"))):  # expandable quote
                stack.append(value)
        return ""

    plain = _V2_TOKEN.sub(replace, source)
    if stack:
        raise _unparsable(f"Can't find end of the entity opened by '{stack[-1]}'")
    return plain


def _plain_markdown(source: str) -> str:
    def replace(token: re.Match[str]) -> str:
        if token["unclosed"]:
            raise _unparsable(f"Can't find end of the entity starting at byte offset {token.start()}")
        return token[token.lastindex or 0]

    return _LEGACY_TOKEN.sub(replace, source)


_PARSERS: dict[str, Callable[[str], str]] = {
    "": str,
    "html": _plain_html,
    "markdown": _plain_markdown,
    "markdownv2": _plain_markdown_v2,
}


def _render(params: Json, key: str = "text", *, limit: int = MAX_TEXT, may_be_empty: bool = False) -> str:
    """The text a user would see, or a Violation."""
    parser = _PARSERS.get(str(params.get("parse_mode") or "").lower())
    if parser is None:
        raise Violation("unsupported parse_mode")
    text = parser(str(params.get(key) or ""))
    size = _units(text)
    for entity in params.get("entities" if key == "text" else "caption_entities") or ():
        if min(entity["offset"], entity["length"]) < 0 or entity["offset"] + entity["length"] > size:
            raise _unparsable("entity is out of the text's range")
    text = text.strip()
    if not text and not may_be_empty:
        raise Violation("message text is empty")
    if _units(text) > limit:
        raise Violation("message is too long")
    return text


def _flag(value: object) -> bool:
    return str(value).lower() in ("true", "1")


def _user(user: int) -> Json:
    if user == BOT_ID:
        return _BOT
    return {"id": user, "is_bot": False, "first_name": f"User{user}", "username": f"user{user}"}


def _member(user: int) -> Json:
    if user == ADMIN:
        return {"status": "creator", "user": _user(user), "is_anonymous": False}
    if user == BOT_ID:
        rights = dict.fromkeys(_ADMIN_RIGHTS, True)
        return {"status": "administrator", "user": _BOT, "is_anonymous": False, "can_be_edited": False, **rights}
    return {"status": "member", "user": _user(user)}


@dataclass(slots=True)
class _Chat:
    channel: int
    info: Json
    messages: dict[int, Json] = field(default_factory=dict)
    sources: dict[int, object] = field(default_factory=dict)  # to detect edits that change nothing
    last_id: int = 0

    def post(self, sender: int, text: str, reply_to: int | None) -> Json:
        message: Json = {"from": _user(sender), "chat": self.info, "date": int(time.time()), "text": text}
        if reply_to is not None:
            message["reply_to_message"] = {k: v for k, v in self.messages[reply_to].items() if k != "reply_to_message"}
        message["message_id"] = self.last_id = self.last_id + 1
        self.messages[self.last_id] = message
        return message


class FakeTelegram:
    """The server, and the users on the far side of it."""

    def __init__(self) -> None:
        self.url = ""
        self.token = f"{BOT_ID}:{'A' * 35}"
        self.calls: list[Call] = []  # accepted calls, without getUpdates
        self.rejected: list[Call] = []  # every error answer, injected ones too; text is the description
        self.violations: list[str] = []
        self.on_call: Callable[[Call], None] | None = None
        self._chats: dict[int, _Chat] = {}
        self._by_channel: dict[int, _Chat] = {}
        self._updates: deque[Json] = deque()
        self._last_update = 0
        self._commands: list[Json] = []
        self._failures: defaultdict[str, deque[ApiError]] = defaultdict(deque)
        self._poll: asyncio.Event | None = None  # wakes the one long poll that is allowed
        self._polling = asyncio.Event()
        self._runner: web.AppRunner | None = None

    async def start(self) -> None:
        app = web.Application(client_max_size=50 << 20)
        app.router.add_route("*", "/bot{token}/{method}", self._handle)
        self._runner = web.AppRunner(app, access_log=None, handler_cancellation=True, shutdown_timeout=0.2)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", 0, backlog=2048).start()
        self.url = f"http://127.0.0.1:{self._runner.addresses[0][1]}"

    async def stop(self) -> None:
        if self._runner:
            await self._runner.cleanup()

    async def ready(self, timeout: float = 30) -> None:
        """Wait until a bot has polled."""
        await asyncio.wait_for(self._polling.wait(), timeout)

    @staticmethod
    def user_id(user: int) -> str:
        return str(user)

    @staticmethod
    def place(channel: int) -> Place:
        return Place("telegram", str(_GROUP_BASE - channel), "main")

    @property
    def config(self) -> Json:
        return {"telegram.api_url": self.url}

    @property
    def env(self) -> Json:
        return {"TELEGRAM_BOT_TOKEN": self.token}

    async def caught_up(self) -> None:
        while self._updates:
            await asyncio.sleep(0.002)

    def expect_restart(self) -> None:
        """Call once the bot is dead, so that ``ready`` waits for its successor."""
        self._polling.clear()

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
        """Post a user's message and return its id."""
        entities = []
        if mention:
            text = f"@{BOT_NAME} {text}"
            entities.append({"type": "mention", "offset": 0, "length": len(BOT_NAME) + 1})
        return self._receive(self._open(channel, user, dm), user, text, entities, reply_to)

    async def command(
        self, channel: int, user: int, name: str, text: str = "", reply_to: int | None = None, **options: Any
    ) -> int:
        """Post ``/name text``, in a group unless ``channel`` is already a DM."""
        chat = self._by_channel.get(channel) or self._open(channel, user, dm=False)
        name, *words = name.split()
        text = " ".join([*words, *map(str, options.values()), text])
        head = f"/{name}" if chat.info["type"] == "private" else f"/{name}@{BOT_NAME}"
        entities = [{"type": "bot_command", "offset": 0, "length": len(head)}]
        return self._receive(chat, user, f"{head} {text}".strip(), entities, reply_to)

    def visible(self, channel: int) -> list[str]:
        """The bot's messages as they now stand, oldest first. Drafts are not messages."""
        chat = self._by_channel.get(channel)
        return [m["text"] for m in chat.messages.values() if m["from"] is _BOT] if chat else []

    def fail_next(self, kind: Kind, status: int, retry_after: float | None = None) -> None:
        """Refuse the next call of this kind, which then has no effect. Failures queue up."""
        if status == 429:
            retry_after = 1 if retry_after is None else retry_after
            self._failures[kind].append(ApiError(f"retry after {retry_after}", status, retry_after))
        else:
            self._failures[kind].append(ApiError("", status))

    @property
    def unconfirmed(self) -> int:
        """How many updates a restarted bot would be given."""
        return len(self._updates)

    def _open(self, channel: int, user: int, dm: bool) -> _Chat:
        info: Json = {"id": _GROUP_BASE - channel, "type": "supergroup", "title": f"Group {channel}"}
        if dm:
            info = {"id": user, "type": "private", "first_name": f"User{user}", "username": f"user{user}"}
        chat = self._chats.get(info["id"]) or _Chat(channel, info)
        if chat.channel != channel or self._by_channel.get(channel, chat) is not chat:
            raise ValueError("a channel is one group or one user's DM, and a user has one DM")
        self._chats[info["id"]] = self._by_channel[channel] = chat
        return chat

    def _receive(self, chat: _Chat, user: int, text: str, entities: list[Json], reply_to: int | None) -> int:
        message = chat.post(user, text, reply_to)
        if entities:
            message["entities"] = entities
        self._last_update += 1
        self._updates.append({"update_id": self._last_update, "message": message})
        if self._poll:
            self._poll.set()
        return chat.last_id

    async def _handle(self, request: web.Request) -> web.Response:
        name = request.match_info["method"]
        method = name.lower()
        kind = _KINDS.get(method, "other")
        params: Json = {}
        try:
            if request.match_info["token"] != self.token:
                raise ApiError("", 401)
            try:
                params = await _read_params(request)
                if method == "getupdates":
                    return web.json_response({"ok": True, "result": await self._get_updates(params)})
                if self._failures[kind]:
                    raise self._failures[kind].popleft()
                result = self._dispatch(method, params)
            except (KeyError, TypeError, ValueError) as error:
                raise Violation(f"missing or malformed parameter: {error}") from error
        except ApiError as error:
            description = HTTPStatus(error.status).phrase + (f": {error}" if str(error) else "")
            if isinstance(error, Violation):
                self.violations.append(f"{name}: {error}")
            self.rejected.append(self._record(kind, name, params, description, None, error.status))
            body: Json = {"ok": False, "error_code": error.status, "description": description}
            if error.retry_after is not None:
                body["parameters"] = {"retry_after": error.retry_after}
            return web.json_response(body, status=error.status)

        shown = result if kind in ("send", "edit") else params
        call = self._record(kind, name, params, str(shown.get("text") or ""), shown.get("message_id"), 200)
        self.calls.append(call)
        if self.on_call:
            self.on_call(call)
        return web.json_response({"ok": True, "result": result})

    def _record(self, kind: Kind, method: str, params: Json, text: str, message_id: Any, status: int) -> Call:
        channel = None
        with contextlib.suppress(ApiError):
            channel = self._chat(params).channel
        number = int(message_id) if str(message_id).isdigit() else None
        return Call(time.monotonic(), kind, channel, text, number, {"method": method, **params}, status)

    async def _get_updates(self, params: Json) -> list[Json]:
        offset = int(params.get("offset") or 0)
        while self._updates and (
            len(self._updates) > -offset if offset < 0 else self._updates[0]["update_id"] < offset
        ):
            self._updates.popleft()
        if self._poll:
            self._poll.set()
        self._poll = mine = asyncio.Event()
        self._polling.set()
        if not self._updates:
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(mine.wait(), min(float(params.get("timeout") or 0), 50))
        if self._poll is not mine:
            raise ApiError(
                "terminated by other getUpdates request; make sure that only one bot instance is running", 409
            )
        limit = max(1, min(int(params.get("limit") or 100), 100))
        return [update for update, _ in zip(self._updates, range(limit), strict=False)]

    def _chat(self, params: Json) -> _Chat:
        try:
            return self._chats[int(params["chat_id"])]
        except (KeyError, TypeError, ValueError):
            raise ApiError("chat not found") from None

    def _message(self, params: Json, verb: str) -> Json:
        message = self._chat(params).messages.get(int(params["message_id"]))
        if message is None:
            raise ApiError(f"message to {verb} not found")
        return message

    def _dispatch(self, method: str, params: Json) -> Any:
        match method:
            case "getme":
                return {**_BOT, "can_join_groups": True, "can_read_all_group_messages": True}
            case "deletewebhook":
                if _flag(params.get("drop_pending_updates")):
                    self._updates.clear()
            case "getwebhookinfo":
                return {"url": "", "has_custom_certificate": False, "pending_update_count": len(self._updates)}
            case "setmycommands":
                commands = params["commands"]
                if len(commands) > 100:
                    raise Violation("BOT_COMMANDS_TOO_MUCH")
                if not all(re.fullmatch(r"/?[a-z0-9_]{1,32}", c["command"]) for c in commands):
                    raise Violation("BOT_COMMAND_INVALID")
                self._commands = commands
            case "getmycommands":
                return self._commands
            case "sendmessage":
                return self._send(params, _render(params))
            case _ if method in _MEDIA:
                return self._send(params, _render(params, "caption", limit=1024, may_be_empty=True))
            case "sendmessagedraft":
                if self._chat(params).info["type"] != "private":
                    raise Violation("TEXTDRAFT_PEER_INVALID")
                if not int(params["draft_id"]):
                    raise Violation("RANDOM_ID_INVALID")
                _render(params, may_be_empty=True)
            case "editmessagetext":
                return self._edit(params)
            case "editmessagereplymarkup":
                return self._message(params, "edit")
            case "deletemessage":
                del self._chat(params).messages[self._message(params, "delete")["message_id"]]
            case "setmessagereaction":
                self._message(params, "react")
            case "sendchataction":
                self._chat(params)
            case "getchat":
                gifts = (
                    "unlimited_gifts",
                    "limited_gifts",
                    "unique_gifts",
                    "premium_subscription",
                    "gifts_from_channels",
                )
                extra = {
                    "accent_color_id": 0,
                    "max_reaction_count": 11,
                    "accepted_gift_types": dict.fromkeys(gifts, False),
                }
                return {**self._chat(params).info, **extra}
            case "getchatmember":
                self._chat(params)
                return _member(int(params["user_id"]))
            case "getchatadministrators":
                if self._chat(params).info["type"] == "private":
                    raise ApiError("there are no administrators in the private chat")
                return [_member(ADMIN), _member(BOT_ID)]
            case "getchatmembercount":
                return len({m["from"]["id"] for m in self._chat(params).messages.values()} | {BOT_ID})
            case "restrictchatmember" | "banchatmember" | "unbanchatmember":
                if self._chat(params).info["type"] == "private":
                    raise ApiError("method is available only for supergroups")
                if int(params["user_id"]) in (ADMIN, BOT_ID):
                    raise ApiError("user is an administrator of the chat")
            case _ if method not in _ALWAYS_TRUE:
                raise ApiError("", 404)
        return True

    def _send(self, params: Json, text: str) -> Json:
        chat = self._chat(params)
        reply = params.get("reply_parameters") or {**params, "message_id": params.get("reply_to_message_id")}
        reply_to = int(reply["message_id"]) if reply.get("message_id") else None
        if reply_to is not None and reply_to not in chat.messages:
            if not _flag(reply.get("allow_sending_without_reply")):
                raise ApiError("message to be replied not found")
            reply_to = None
        message = chat.post(BOT_ID, text, reply_to)
        chat.sources[chat.last_id] = _source(params)
        return message

    def _edit(self, params: Json) -> Json:
        chat, message, text = self._chat(params), self._message(params, "edit"), _render(params)
        if message["from"] is not _BOT:
            raise ApiError("message can't be edited")
        if chat.sources[message["message_id"]] == _source(params):
            raise ApiError(
                "message is not modified: specified new message content and reply markup are exactly "
                "the same as a current content and reply markup of the message"
            )
        chat.sources[message["message_id"]] = _source(params)
        message.update(text=text, edit_date=int(time.time()))
        return message


def _source(params: Json) -> object:
    return str(params.get("text", "")).strip(), params.get("entities") or None, params.get("reply_markup")


async def _read_params(request: web.Request) -> Json:
    params: Json = dict(request.query)
    if request.content_type == "application/json":
        params.update(json.loads(await request.read() or b"{}"))
    else:
        for key, value in (await request.post()).items():
            params[key] = {"filename": value.filename} if isinstance(value, web.FileField) else value
    for key in _JSON_FIELDS & params.keys():
        if isinstance(params[key], str):
            params[key] = json.loads(params[key])
    return params
