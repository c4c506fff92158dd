"""Discord, by its gateway and REST API."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import discord
import yarl

from townhall.adapters.discord.client import Client
from townhall.adapters.discord.commands import declarations
from townhall.adapters.discord.events import PLATFORM, person
from townhall.adapters.discord.markup import DiscordMarkup
from townhall.adapters.errors import NETWORK_ERRORS, from_network
from townhall.adapters.markdown import render
from townhall.runtime.actions import Action, Delete
from townhall.runtime.adapter import Adapter, Host, Part, Rate, Refused, Rendered, RetryLater, Unconfirmed
from townhall.runtime.chat import Member, Place
from townhall.runtime.errors import SetupError
from townhall.runtime.rights import PLATFORM_RIGHTS, Right, Standing

_RIGHTS = {
    "manage_messages": Right.DELETE,
    "moderate_members": Right.MUTE,
    "kick_members": Right.KICK,
    "ban_members": Right.BAN,
    "manage_channels": Right.CHANNELS,
    "manage_guild": Right.ADMIN,
}
_OWNER_RANK = 10_000
_INTENTS_OFF = (
    "Discord refused the bot's intents. Switch on Message Content and Server Members "
    "under Bot in https://discord.com/developers/applications."
)


class DiscordAdapter(Adapter):
    platform = PLATFORM
    abilities = frozenset({"edit", "ephemeral", "safe_resend", "delete"})
    rates = (Rate(5, 5, "chat"), Rate(45, 1, "bot"))
    typing_seconds = 10

    _client: Client

    def __init__(self, token: str, api_url: str, gateway_url: str) -> None:
        super().__init__()
        self._token = token
        discord.http.Route.BASE = api_url
        discord.gateway.DiscordWebSocket.DEFAULT_GATEWAY = yarl.URL(gateway_url)
        discord.VoiceClient.warn_nacl = discord.VoiceClient.warn_dave = False

    async def run(self, host: Host) -> None:
        await self.close()
        intents = discord.Intents(guilds=True, messages=True, reactions=True, message_content=True, members=True)
        self._client = client = Client(host, intents)
        try:
            await client.login(self._token)
            assert client.application_id
            payload: Any = declarations(host.commands)
            await client.http.bulk_upsert_global_commands(client.application_id, payload)
            self.problem = None
            self.ready.set()
            await client.connect()
        except discord.LoginFailure:
            raise SetupError("Discord refused DISCORD_BOT_TOKEN. Reset it in the developer portal.") from None
        except discord.PrivilegedIntentsRequired:
            raise SetupError(_INTENTS_OFF) from None

    async def close(self) -> None:
        if hasattr(self, "_client"):
            await self._client.close()

    def render(self, markdown: str) -> list[Rendered]:
        return render(markdown, DiscordMarkup())

    def chat_of(self, place: Place) -> str:
        return place.key

    async def send(self, part: Part) -> str:
        content: dict[str, Any] = {**_content(part), "suppress_embeds": True}
        with _translated():
            if interaction := self._client.interactions.get(part.token):
                sent = await interaction.followup.send(**content, ephemeral=bool(part.only_for), wait=True)
                return "" if part.only_for else str(sent.id)
            place = await self.direct(part.only_for) if part.only_for else part.place
            channel = self._channel(place)
            if part.reply_to and place == part.place:
                content["reference"] = channel.get_partial_message(int(part.reply_to)).to_reference(
                    fail_if_not_exists=False
                )
            message = await channel.send(**content, nonce=part.nonce)
            return str(message.id) if place == part.place else ""

    async def edit(self, message_id: str, part: Part) -> None:
        content: dict[str, Any] = {"view": None, **_content(part)}
        with _translated():
            await self._channel(part.place).get_partial_message(int(message_id)).edit(**content)

    async def retract(self, place: Place, message_id: str) -> None:
        with _translated(), suppress(discord.NotFound):
            await self._channel(place).get_partial_message(int(message_id)).delete()

    async def typing(self, place: Place) -> None:
        with _translated():
            await self._channel(place).typing()

    async def act(self, place: Place, action: Action) -> None:
        if not isinstance(action, Delete):
            return await super().act(place, action)
        for message_id in action.message_ids:
            await self.retract(place, message_id)
        return None

    async def standing(self, place: Place, member_id: str) -> Standing | None:
        with _translated(), suppress(discord.NotFound):
            guild = self._client.get_guild(int(place.space))
            if guild is None or guild.unavailable:
                guild = await self._client.fetch_guild(int(place.space))
            member = await guild.fetch_member(int(member_id))
            permissions = member.guild_permissions
            rights = {right for flag, right in _RIGHTS.items() if getattr(permissions, flag)}
            channel = guild.get_channel(int(place.channel or 0))
            if channel and channel.permissions_for(member).manage_messages:
                rights.add(Right.DELETE)
            return Standing(
                PLATFORM_RIGHTS if permissions.administrator else frozenset(rights),
                _OWNER_RANK if member.id == guild.owner_id else member.top_role.position,
                frozenset(str(role.id) for role in member.roles),
                member.joined_at,
            )
        return None

    async def member(self, place: Place, member_id: str) -> Member | None:
        with _translated(), suppress(discord.NotFound, ValueError):
            return person(await self._client.fetch_user(int(member_id)))
        return None

    async def direct(self, member_id: str) -> Place:
        with _translated():
            return Place(PLATFORM, "", str((await self._client.create_dm(discord.Object(member_id))).id))

    def link(self, place: Place, message_id: str) -> str:
        return f"https://discord.com/channels/{place.space or '@me'}/{place.thread or place.channel}/{message_id}"

    def _channel(self, place: Place) -> discord.PartialMessageable:
        if not place.channel:
            raise Refused("this server has no main channel")
        return self._client.get_partial_messageable(int(place.thread or place.channel))


def _content(part: Part) -> dict[str, Any]:
    pinged = [discord.Object(member_id) for member_id in part.body.mentions if member_id.isdecimal()]
    mentions = discord.AllowedMentions(everyone=False, roles=False, users=pinged, replied_user=False)
    content: dict[str, Any] = {"content": part.body.text, "allowed_mentions": mentions}
    if part.buttons:
        content["view"] = view = discord.ui.View()
        for button in part.buttons:
            view.add_item(discord.ui.Button(label=button.label[:80], custom_id=button.data))
        view.stop()  # presses come through `on_interaction`, so the SDK need not keep it
    return content


@contextmanager
def _translated() -> Iterator[None]:
    try:
        yield
    except discord.DiscordServerError as error:
        raise Unconfirmed(error.text) from None
    except discord.HTTPException as error:
        raise (RetryLater(error.text) if error.status == 429 else Refused(error.text)) from None
    except NETWORK_ERRORS as error:
        raise from_network(error) from None
