"""The way of an event: admitted, committed, shown to hooks, and then answered if it calls for that."""

from __future__ import annotations

import asyncio
from collections.abc import Sequence

from townhall.bot.access import Access
from townhall.bot.invoke import Invocation, is_ours
from townhall.bot.triggers import trigger_for
from townhall.runtime.agent.run import RunRequest
from townhall.runtime.chat import NOWHERE, ButtonPress, CommandCall, Deletion, Edit, Event, Join, Leave, Message, Place
from townhall.runtime.i18n import fixed
from townhall.runtime.outgoing import Outgoing
from townhall.runtime.plugin.commands import Command
from townhall.runtime.plugin.context import Origin
from townhall.runtime.plugin.hooks import Cancel
from townhall.runtime.runtime import Runtime
from townhall.runtime.store import inbox, messages
from townhall.runtime.store.inbox import Received
from townhall.runtime.store.items import Store
from townhall.runtime.tasks import Lanes
from townhall.runtime.windows import Windows

MINUTE = 60


class Dispatcher:
    """The adapters' `Host`."""

    def __init__(self, runtime: Runtime) -> None:
        self._runtime, limits = runtime, runtime.config.limits
        self.access = Access(runtime)
        self._lanes = Lanes(runtime.tasks, self._handle)
        self._replies = Windows(limits.member_replies_per_minute, MINUTE)
        self._commands = Windows(limits.member_commands_per_minute, MINUTE)
        self._told_to_wait = Windows(1, MINUTE)

    @property
    def commands(self) -> Sequence[Command]:
        return list(self._runtime.plugins.commands.values())

    def state(self, platform: str) -> Store:
        return self._runtime.store(f"adapter.{platform}", NOWHERE)

    async def accept(self, *events: Event) -> None:
        runtime = self._runtime
        admitted = [event for event in map(self._as_meant, events) if await self.access.admits(event)]
        now = runtime.clock.time()
        for received in await asyncio.gather(*(inbox.accept(runtime.db, event, now) for event in admitted)):
            if received:
                self._route(received)

    async def recover(self) -> None:
        """Take up what an earlier process accepted and did not finish."""
        for platform in self._runtime.adapters:
            for received in await inbox.pending(self._runtime.db, platform):
                self._route(received)

    def _as_meant(self, event: Event) -> Event:
        if isinstance(event, CommandCall) and event.message and not is_ours(self._runtime, event):
            return event.message
        return event

    def _route(self, received: Received) -> None:
        if isinstance(received.event, CommandCall | ButtonPress):  # they skip the queue, or /stop could not stop
            self._runtime.tasks.spawn(self._invoke(received.event, received.receipt))
        else:
            self._lanes.put(received.event.place.key, received)

    async def _invoke(self, call: CommandCall | ButtonPress, receipt: int) -> None:
        runtime = self._runtime
        runtime.speak_for(call.place)
        invocation = Invocation(runtime, call, receipt)
        # A typed command is a message that everyone can read, so it is moderated like one.
        typed = call.message if isinstance(call, CommandCall) else None
        origin = Origin(call.place, call.author, f"inbox-{receipt}")
        if typed and isinstance(await runtime.plugins.fire("command_received", origin, typed), Cancel):
            runtime.db.defer(inbox.done(receipt))
        elif self._commands.take(call.author.key) or runtime.authority.is_owner(call.author):
            await invocation.run()
        else:
            is_told = call.token or self._told_to_wait.take(call.author.key)
            await invocation.answer(Outgoing(_slow_down() if is_told else ""), "quiet")

    async def _handle(self, received: Received) -> None:
        runtime, event = self._runtime, received.event
        runtime.speak_for(event.place)
        origin = Origin(event.place, event.author, f"inbox-{received.receipt}")
        # Hooks run before the log changes, so that they can still read the old text.
        changes = []
        match event:
            case Message():
                return await self._handle_message(origin, event, received.receipt)
            case Edit():
                edit = await runtime.plugins.fire("message_edited", origin, event)
                changes = [messages.update(event.message if isinstance(edit, Cancel) else edit.message)]
            case Deletion():
                await runtime.plugins.fire("message_deleted", origin, event)
                changes = [messages.delete(event.place, [event.id])]
            case Join():
                await runtime.plugins.fire("member_joined", origin, event)
            case Leave():
                await runtime.plugins.fire("member_left", origin, event)
            case _:
                await runtime.plugins.fire("reaction_added", origin, event)
        return runtime.db.defer(*changes, inbox.done(received.receipt))

    async def _handle_message(self, origin: Origin, original: Message, receipt: int) -> None:
        runtime = self._runtime
        message = await runtime.plugins.fire("message_received", origin, original)
        if isinstance(message, Cancel):
            return runtime.db.defer(inbox.done(receipt))
        if message != original:
            runtime.db.defer(messages.update(message))
        place, author = message.place, message.author
        if not trigger_for(message, runtime.settings.chat(place)):
            runtime.db.defer(inbox.done(receipt))
        elif self._is_local(place) or self._replies.take(author.key):
            runtime.agent.submit(RunRequest(place, author, message_id=message.id, receipt=receipt))
        else:
            is_told = message.is_addressed and self._told_to_wait.take(author.key)
            notice = Outgoing(_slow_down() if is_told else "", reply_to=message.id)
            await runtime.outbox.post(place, notice, also=[inbox.done(receipt)])
        return None

    def _is_local(self, place: Place) -> bool:
        return self._runtime.adapters[place.platform].is_local


def _slow_down() -> str:
    return fixed("That's a lot at once. Give me a minute, then ask again.")
