"""Slack, by Socket Mode. An envelope is acknowledged only once its event has been committed."""

from __future__ import annotations

import asyncio
import logging
import re
from collections.abc import Awaitable, Callable
from contextlib import suppress

from slack_bolt.adapter.socket_mode.aiohttp import AsyncSocketModeHandler
from slack_bolt.async_app import AsyncAck, AsyncApp

from townhall.adapters.errors import NETWORK_ERRORS, from_network
from townhall.adapters.markdown import render
from townhall.adapters.slack.api import Api, Json
from townhall.adapters.slack.events import PLATFORM, Reader
from townhall.adapters.slack.markup import SlackMarkup
from townhall.runtime.adapter import Adapter, Host, Part, PlaceInfo, Rate, Refused, Rendered, RetryLater
from townhall.runtime.chat import Event, Member, Place
from townhall.runtime.errors import SetupError
from townhall.runtime.rights import PLATFORM_RIGHTS, Standing

WATCH_SECONDS = 5
SILENT_WATCHES = 12
_ANYTHING = re.compile(".*")


class SlackAdapter(Adapter):
    platform = PLATFORM
    abilities = frozenset({"edit", "ephemeral"})
    rates = (Rate(1, 1, "chat"),)
    command_prefix = "/townhall "

    _reader: Reader

    def __init__(self, bot_token: str, app_token: str, api_url: str) -> None:
        super().__init__()
        self._api, self._app_token = Api(bot_token, api_url), app_token

    async def run(self, host: Host) -> None:
        me = await self._authenticate("SLACK_BOT_TOKEN", "auth_test")
        socket = await self._authenticate("SLACK_APP_TOKEN", "apps_connections_open", app_token=self._app_token)
        self._reader, self._workspace_url = Reader(self._api, me["team_id"], me["user_id"]), me["url"]
        self.ready.set()
        handler = AsyncSocketModeHandler(self._app(host), self._app_token)
        handler.client.wss_uri = socket["url"]
        try:
            await handler.connect_async()  # type: ignore[no-untyped-call]
            await self._watch(handler)
        finally:
            await handler.close_async()  # type: ignore[no-untyped-call]

    async def close(self) -> None:
        await self._api.session.close()

    async def _authenticate(self, variable: str, method: str, **arguments: str) -> Json:
        try:
            return dict((await self._api.call(method, **arguments)).data)
        except Refused as refusal:
            raise SetupError(f"Slack refused {variable} ({refusal}). Copy it again from the app's page.") from None

    async def _watch(self, handler: AsyncSocketModeHandler) -> None:
        """The SDK reconnects by itself, but can get stuck; then everything is built anew."""
        silent = 0
        while silent < SILENT_WATCHES:
            silent = 0 if await handler.client.is_connected() else silent + 1
            self.problem = "the socket is down" if silent else None
            await asyncio.sleep(WATCH_SECONDS)
        raise RetryLater("the socket stayed down")

    def _app(self, host: Host) -> AsyncApp:
        # Bolt would otherwise acknowledge an event before its listener has run.
        app = AsyncApp(client=self._api.client, process_before_response=True, logger=logging.getLogger("slack_bolt"))

        def listener(read: Callable[[Json], Awaitable[Event | None]]) -> Callable[..., Awaitable[None]]:
            async def listen(ack: AsyncAck, body: Json) -> None:
                if event := await read(body):
                    await host.accept(event)
                await ack()

            return listen

        app.event(_ANYTHING)(listener(self._reader.event))
        app.command(_ANYTHING)(listener(self._reader.command))
        app.action(_ANYTHING)(listener(self._reader.press))
        return app

    def render(self, markdown: str) -> list[Rendered]:
        return render(markdown, SlackMarkup())

    async def send(self, part: Part) -> str:
        where = {"channel": part.place.channel, "thread_ts": part.place.thread or None}
        try:
            if part.only_for and not part.place.is_dm:
                await self._api.call("chat_postEphemeral", user=part.only_for, **where, **_content(part))
                return ""
            sent = await self._api.call(
                "chat_postMessage", unfurl_links=False, unfurl_media=False, **where, **_content(part)
            )
            return str(sent["ts"])
        except Refused as refusal:
            if not part.token or str(refusal) not in ("not_in_channel", "channel_not_found"):
                raise
        await self._respond(part)
        return ""

    async def _respond(self, part: Part) -> None:
        """Answer a slash command in a conversation that the bot is not part of."""
        try:
            async with self._api.session.post(part.token, json=_content(part)) as response:
                if not response.ok:
                    raise Refused(await response.text())
        except NETWORK_ERRORS as error:
            raise from_network(error) from None

    async def edit(self, message_id: str, part: Part) -> None:
        await self._api.call("chat_update", channel=part.place.channel, ts=message_id, **_content(part))

    async def retract(self, place: Place, message_id: str) -> None:
        try:
            await self._api.call("chat_delete", channel=place.channel, ts=message_id)
        except Refused as refusal:
            if str(refusal) != "message_not_found":
                raise

    async def standing(self, place: Place, member_id: str) -> Standing | None:
        with suppress(Refused):
            user = await self._api.user(member_id, fresh=True)
            rank = sum(bool(user.get(flag)) for flag in ("is_admin", "is_owner", "is_primary_owner"))
            return None if user.get("deleted") else Standing(PLATFORM_RIGHTS if rank else frozenset(), rank)
        return None

    async def member(self, place: Place, member_id: str) -> Member | None:
        return await self._reader.member(member_id) if await self.standing(place, member_id) else None

    async def direct(self, member_id: str) -> Place:
        return self._reader.place((await self._api.call("conversations_open", users=member_id))["channel"]["id"])

    async def describe(self, place: Place) -> PlaceInfo:
        info = await self._api.channel(place.channel)
        is_public = not any(info.get(flag) for flag in ("is_private", "is_im", "is_mpim"))
        return PlaceInfo(info.get("name", place.channel), is_public)

    def link(self, place: Place, message_id: str) -> str:
        thread = f"?thread_ts={place.thread}" if place.thread else ""
        return f"{self._workspace_url}archives/{place.channel}/p{message_id.replace('.', '')}{thread}"


def _content(part: Part) -> Json:
    """`verbatim` keeps Slack from turning a bare @here or #name into a mention."""
    blocks: list[Json] = [
        {"type": "section", "expand": True, "text": {"type": "mrkdwn", "text": part.body.text, "verbatim": True}}
    ]
    if part.buttons:
        buttons = [
            {
                "type": "button",
                "action_id": str(n),
                "value": b.data,
                "text": {"type": "plain_text", "text": b.label[:75]},
            }
            for n, b in enumerate(part.buttons)
        ]
        blocks.append({"type": "actions", "elements": buttons})
    return {"text": part.body.text, "blocks": blocks}
