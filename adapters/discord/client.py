"""The gateway connection: discord.py's events go to the host."""

from __future__ import annotations

import asyncio
from typing import Any

import discord

from townhall.adapters.discord.commands import invocation
from townhall.adapters.discord.events import PLATFORM, as_command, person, place_of, read_message
from townhall.runtime.adapter import Host
from townhall.runtime.chat import ButtonPress, CommandCall, Deletion, Edit, Join, Leave, Place, Reaction

INTERACTION_SECONDS = 14 * 60


class Client(discord.Client):
    def __init__(self, host: Host, intents: discord.Intents) -> None:
        super().__init__(
            intents=intents,
            allowed_mentions=discord.AllowedMentions.none(),
            max_messages=None,
            member_cache_flags=discord.MemberCacheFlags.none(),
            chunk_guilds_at_startup=False,
        )
        self._host = host
        self.interactions: dict[str, discord.Interaction] = {}

    @property
    def bot_id(self) -> int:
        assert self.user
        return self.user.id

    async def on_message(self, raw: discord.Message) -> None:
        if message := read_message(raw, self.bot_id):
            await self._host.accept(as_command(raw, message, self.bot_id))

    async def on_raw_message_edit(self, event: discord.RawMessageUpdateEvent) -> None:
        # A link's preview arrives as an update too, but is no edit.
        if (edited := event.message.edited_at) and (message := read_message(event.message, self.bot_id)):
            await self._host.accept(Edit(message.place, f"{message.id}/{edited.timestamp()}", message.author, message))

    async def on_raw_message_delete(self, event: discord.RawMessageDeleteEvent) -> None:
        await self._host.accept(Deletion(self._place(event), str(event.message_id)))

    async def on_raw_bulk_message_delete(self, event: discord.RawBulkMessageDeleteEvent) -> None:
        await self._host.accept(*(Deletion(self._place(event), str(gone)) for gone in event.message_ids))

    async def on_raw_reaction_add(self, event: discord.RawReactionActionEvent) -> None:
        if event.member:
            event_id, author = f"{event.message_id}/{event.user_id}/{event.emoji}", person(event.member)
            await self._host.accept(
                Reaction(self._place(event), event_id, author, str(event.message_id), str(event.emoji))
            )

    async def on_member_join(self, member: discord.Member) -> None:
        await self._host.accept(Join(self._main_place(member.guild.id), _unique(member), person(member)))

    async def on_raw_member_remove(self, event: discord.RawMemberRemoveEvent) -> None:
        await self._host.accept(Leave(self._main_place(event.guild_id), _unique(event.user), person(event.user)))

    async def on_interaction(self, interaction: discord.Interaction) -> None:
        data: Any = interaction.data
        place, token = place_of(interaction.channel, interaction.guild_id), str(interaction.id)
        author = person(interaction.user)
        event: CommandCall | ButtonPress
        if interaction.type is discord.InteractionType.application_command:
            name, options = invocation(data)
            is_public = any(command.name == name and command.answer == "everyone" for command in self._host.commands)
            event = CommandCall(place, token, author, name, options, token=token)
            await interaction.response.defer(ephemeral=not is_public)
        elif interaction.type is discord.InteractionType.component and interaction.message:
            event = ButtonPress(place, token, author, data["custom_id"], str(interaction.message.id), token)
            await interaction.response.defer()
        else:
            return
        self.interactions[token] = interaction
        asyncio.get_running_loop().call_later(INTERACTION_SECONDS, self.interactions.pop, token, None)
        await self._host.accept(event)

    def _place(self, event: Any) -> Place:
        return place_of(self.get_channel(event.channel_id) or discord.Object(event.channel_id), event.guild_id)

    def _main_place(self, guild_id: int) -> Place:
        channel = guild.system_channel if (guild := self.get_guild(guild_id)) else None
        return Place(PLATFORM, str(guild_id), str(channel.id) if channel else "")


def _unique(user: discord.abc.Snowflake) -> str:
    return f"{user.id}/{discord.utils.utcnow().timestamp()}"
