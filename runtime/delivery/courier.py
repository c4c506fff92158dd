"""Carries committed items to their platforms: in order within a place, and each place on its own."""

from __future__ import annotations

import asyncio
import itertools
import logging
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from townhall.runtime.adapter import Adapter, Part, Refused, RetryLater, Unconfirmed
from townhall.runtime.delivery.pacing import Pacer
from townhall.runtime.i18n import fixed
from townhall.runtime.outgoing import Outgoing
from townhall.runtime.plugin.context import Origin
from townhall.runtime.store import outbox as table
from townhall.runtime.store.outbox import Item
from townhall.runtime.tasks import Lanes

if TYPE_CHECKING:
    from townhall.runtime.runtime import Runtime

log = logging.getLogger(__name__)

LONGEST_BACK_OFF = 60
MOST_TRIES = 1500  # about a day of an outage


@dataclass(frozen=True, slots=True)
class MessageSent:
    """The event of `message_sent`, for each message that the platform took or refused."""

    text: str
    message_id: str = ""
    error: str | None = None


class Courier:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._pacer = Pacer(enabled=runtime.config.limits.pacing)
        self._lanes = Lanes(runtime.tasks, self._deliver)
        self._underway: dict[str, asyncio.Event] = {}
        self._newest_change: dict[str, str] = {}  # by the nonce of the message that is changed

    async def recover(self, platform: str) -> None:
        for item in await table.pending(self._runtime.db, platform):
            self._set_off(replace(item, part=replace(item.part, maybe_sent=True)))

    def carry(self, item: Item) -> None:
        self._set_off(item)

    def carry_unstored(self, item: Item) -> None:
        self._set_off(item)

    def _set_off(self, item: Item) -> None:
        self._underway[item.part.nonce] = asyncio.Event()
        if item.target:
            self._newest_change[item.target] = item.part.nonce
        self._lanes.put(item.part.place.key, item)

    async def outcome(self, nonce: str) -> str | None:
        """The id of the message that a part became, or None if it was refused."""
        if underway := self._underway.get(nonce):
            await underway.wait()
        return await table.message_id(self._runtime.db, nonce)

    async def _deliver(self, item: Item) -> None:
        runtime, part = self._runtime, item.part
        message_id = error = None
        try:
            message_id = await self._persist_or_drop_files(runtime.adapters[part.place.platform], item)
        except Exception as failure:
            error = str(failure)
            log.warning("Could not %s in %s: %s", item.verb, part.place.key, error, exc_info=_is_a_bug(failure))
        try:
            await runtime.db.write(table.finish(part.nonce, message_id))
        finally:
            self._underway.pop(part.nonce).set()
            if not self._is_outdated(item):
                self._newest_change.pop(item.target, None)
        if item.verb == "send" and runtime.plugins.hooks("message_sent", origin := Origin(part.place)):
            event = MessageSent(part.body.plain, message_id or "", error)
            runtime.tasks.spawn(runtime.plugins.fire("message_sent", origin, event))

    async def _persist_or_drop_files(self, adapter: Adapter, item: Item) -> str:
        """A file that the platform refuses does not take the text with it."""
        try:
            return await self._persist(adapter, item)
        except Refused as refusal:
            if item.verb != "send" or not (part := item.part).files:
                raise
            message_id = await self._persist(adapter, Item(replace(part, files=())))
            self._runtime.speak_for(part.place)
            notice = Outgoing(fixed("I couldn't attach a file: {why}", why=refusal))
            self._runtime.outbox.post_unstored(part.place, notice, token=part.token, only_for=part.only_for)
            return message_id

    async def _persist(self, adapter: Adapter, item: Item) -> str:
        await adapter.ready.wait()
        part, risked_a_copy = item.part, False
        for tries in itertools.count(1):
            if self._is_outdated(item):
                return ""
            back_off = min(0.25 * 2 ** min(tries, 10), LONGEST_BACK_OFF)
            try:
                async with self._pacer.turn(adapter, part.place, is_edit=item.verb == "edit"):
                    return await self._perform(adapter, item, part)
            except RetryLater as busy:
                back_off = busy.seconds or back_off
            except Unconfirmed:
                # Where a resend may double the message, one copy too many is better than a loss; more is not.
                if risked_a_copy:
                    raise
                risked_a_copy = item.verb == "send" and "safe_resend" not in adapter.abilities
                part = replace(part, maybe_sent=True)
            if tries == MOST_TRIES:
                break
            await asyncio.sleep(back_off)
        raise Refused(f"{adapter.platform} stayed out of reach")

    def _is_outdated(self, item: Item) -> bool:
        """An edit is not worth sending when a later change to its message is waiting."""
        return self._newest_change.get(item.target, item.part.nonce) != item.part.nonce

    async def _perform(self, adapter: Adapter, item: Item, part: Part) -> str:
        if item.verb == "send":
            return await adapter.send(part)
        if not (target := await table.message_id(self._runtime.db, item.target)):
            raise Refused("the message was never sent")
        await (adapter.edit(target, part) if item.verb == "edit" else adapter.retract(part.place, target))
        return target


def _is_a_bug(failure: Exception) -> bool:
    return not isinstance(failure, Refused | Unconfirmed)
