"""Telegram, by long polling. An update is confirmed only once it has been committed."""

from __future__ import annotations

import asyncio
import logging
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from townhall.adapters.markdown import render
from townhall.adapters.telegram.api import Api, BadToken, Conflict
from townhall.adapters.telegram.chats import PLATFORM, Chats
from townhall.adapters.telegram.events import UPDATE_KINDS, Json, Reader, is_present, person
from townhall.adapters.telegram.markup import TelegramMarkup
from townhall.runtime.actions import Action, Delete
from townhall.runtime.adapter import Adapter, Host, Part, PlatformError, Rate, Refused, Rendered, RetryLater
from townhall.runtime.chat import Member, Place
from townhall.runtime.errors import SetupError
from townhall.runtime.plugin.commands import Command
from townhall.runtime.rights import PLATFORM_RIGHTS, Right, Standing

log = logging.getLogger(__name__)

POLL_SECONDS = 25
_RIGHTS = {
    "can_delete_messages": {Right.DELETE},
    "can_restrict_members": {Right.MUTE, Right.KICK, Right.BAN, Right.CHANNELS},
    "can_change_info": {Right.ADMIN},
}


class TelegramAdapter(Adapter):
    platform = PLATFORM
    abilities = frozenset({"edit", "delete"})
    rates = (Rate(1, 1, "chat"), Rate(20, 60, "group"), Rate(30, 1, "bot"))
    typing_seconds = 5

    def __init__(self, token: str, api_url: str) -> None:
        super().__init__()
        self._chats = Chats()
        self._api = Api(token, api_url, self._chats)

    async def run(self, host: Host) -> None:
        await self._chats.load(host.state(PLATFORM))
        try:
            me = await self._api.call("getMe")
            await self._api.call("setMyCommands", commands=_menu(host.commands))
            self.ready.set()
            await self._poll(host, Reader(self._chats, me["id"], me["username"]))
        except BadToken:
            raise SetupError("Telegram refused TELEGRAM_BOT_TOKEN. Get a new one from @BotFather.") from None
        except Conflict:
            raise RetryLater("another process may be polling with this token, or a webhook is set") from None

    async def close(self) -> None:
        await self._api.transport.shutdown()

    async def _poll(self, host: Host, reader: Reader) -> None:
        offset = None
        while True:
            updates = await self._api.call(
                "getUpdates",
                offset=offset,
                timeout=0 if self.problem else POLL_SECONDS,
                allowed_updates=UPDATE_KINDS,
                read_timeout=POLL_SECONDS + 5,
            )
            self.problem = None
            events = [event for update in updates if (event := await self._read(reader, update))]
            await host.accept(*events)
            await asyncio.gather(*(self._stop_spinner(u["callback_query"]) for u in updates if "callback_query" in u))
            # An empty answer has confirmed everything, and after an idle week the ids start anew.
            offset = updates[-1]["update_id"] + 1 if updates else None

    async def _read(self, reader: Reader, update: Json) -> Any:
        raw = update.get("message", {})
        if "migrate_to_chat_id" in raw or "migrate_from_chat_id" in raw:
            here = raw["chat"]["id"]
            await self._chats.move(raw.get("migrate_from_chat_id", here), raw.get("migrate_to_chat_id", here))
        try:
            return reader.read(update)
        except (KeyError, TypeError, ValueError):
            log.exception("Skipped a Telegram update of an unknown shape")  # or it would come back for ever
            return None

    async def _stop_spinner(self, query: Json) -> None:
        with suppress(PlatformError):
            await self._api.call("answerCallbackQuery", callback_query_id=query["id"], read_timeout=2)

    def render(self, markdown: str) -> list[Rendered]:
        return render(markdown, TelegramMarkup())

    def chat_of(self, place: Place) -> str:
        return place.space_key

    async def send(self, part: Part) -> str:
        place = await self.direct(part.only_for) if part.only_for else part.place
        reply_to = self._chats.number(place, part.reply_to) if place == part.place else None
        reply = reply_to and {"message_id": reply_to, "allow_sending_without_reply": True}
        topic = self._chats.topic(place)
        sent = await self._write("sendMessage", place, part, message_thread_id=topic, reply_parameters=reply)
        return self._chats.message_id(sent["chat"]["id"], sent["message_id"]) if place == part.place else ""

    async def edit(self, message_id: str, part: Part) -> None:
        try:
            await self._write(
                "editMessageText", part.place, part, message_id=self._chats.number(part.place, message_id)
            )
        except Refused as refusal:
            if "not modified" not in str(refusal):
                raise

    async def _write(self, method: str, place: Place, part: Part, **parameters: Any) -> Any:
        row = [{"text": button.label, "callback_data": button.data} for button in part.buttons]
        parameters |= {
            "chat_id": self._chats.chat_id(place),
            "reply_markup": {"inline_keyboard": [row[i : i + 3] for i in range(0, len(row), 3)]} if row else None,
            # A preview would make Telegram fetch whatever address a model was talked into writing.
            "link_preview_options": {"is_disabled": True},
        }
        try:
            return await self._api.call(method, text=part.body.text, parse_mode="HTML", **parameters)
        except Refused as refusal:
            if "entit" not in str(refusal).casefold():
                raise
        return await self._api.call(method, text=part.body.plain, **parameters)

    async def retract(self, place: Place, message_id: str) -> None:
        try:
            number = self._chats.number(place, message_id)
            await self._api.call("deleteMessage", chat_id=self._chats.chat_id(place), message_id=number)
        except Refused as refusal:
            if "to delete not found" not in str(refusal):
                raise

    async def typing(self, place: Place) -> None:
        chat, topic = self._chats.chat_id(place), self._chats.topic(place)
        await self._api.call("sendChatAction", chat_id=chat, message_thread_id=topic, action="typing")

    async def act(self, place: Place, action: Action) -> None:
        if not isinstance(action, Delete):
            return await super().act(place, action)
        for message_id in action.message_ids:
            await self.retract(place, message_id)
        return None

    async def standing(self, place: Place, member_id: str) -> Standing | None:
        if int(member_id) == self._chats.chat_id(place) and not place.is_dm:
            # An anonymous admin is certainly an admin, but Telegram does not say with which rights.
            return Standing(frozenset({Right.MODERATE}), rank=1)
        found = await self._chat_member(place, member_id)
        if found is None or not is_present(found):
            return None
        if found["status"] == "creator":
            return Standing(PLATFORM_RIGHTS, rank=2)
        if found["status"] != "administrator":
            return Standing()
        given = (rights for flag, rights in _RIGHTS.items() if found.get(flag))
        return Standing(frozenset({Right.MODERATE}).union(*given), rank=1)

    async def member(self, place: Place, member_id: str) -> Member | None:
        found = await self._chat_member(place, member_id)
        return person(found["user"]) if found else None

    async def _chat_member(self, place: Place, member_id: str) -> Any:
        with suppress(Refused):  # the answer for a channel, and for someone who was never there
            return await self._api.call("getChatMember", chat_id=self._chats.chat_id(place), user_id=member_id)
        return None


def _menu(commands: Sequence[Command]) -> list[Json]:
    """Telegram has no subcommands, so a group is one entry."""
    groups: dict[str, list[Command]] = {}
    for command in commands:
        groups.setdefault(command.name.split()[0], []).append(command)
    return [
        {
            "command": name,
            "description": (", ".join(c.name for c in group) if group[1:] else group[0].description)[:256],
        }
        for name, group in groups.items()
    ]
