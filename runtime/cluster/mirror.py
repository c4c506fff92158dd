"""Stand-ins, in every other process, for what one process has under way."""

from __future__ import annotations

import asyncio
from collections.abc import Callable
from typing import Any

from townhall.runtime.store.database import Database

REPEAT_SECONDS = 2
LAPSE_SECONDS = 6


class Mirror:
    def __init__(
        self, db: Database, topic: str, appear: Callable[..., object], vanish: Callable[[str], object]
    ) -> None:
        """`appear` gets the key and details of what another process shows, and `vanish` the key once that has ended."""
        self._db, self._topic, self._appear, self._vanish = db, topic, appear, vanish
        self._ours: dict[str, Callable[..., object]] = {}
        self._lapses: dict[str, asyncio.TimerHandle] = {}
        db.on_announcement(f"{topic}/shown", self._seen)
        db.on_announcement(f"{topic}/ended", self._forget)
        db.on_announcement(f"{topic}/told", self._hear)

    def show(self, key: str, details: list[Any], until: asyncio.Future[Any], hear: Callable[..., object]) -> None:
        """It is repeated, so a process that joins learns of it, and silence means that this one has died."""

        def repeat() -> None:
            if not until.done():
                self._announce("shown", key, *details)
                asyncio.get_running_loop().call_later(REPEAT_SECONDS, repeat)

        def end(_: object) -> None:
            del self._ours[key]
            self._announce("ended", key)

        self._ours[key] = hear
        until.add_done_callback(end)
        repeat()

    def tell(self, key: str, *details: Any) -> None:
        """Have the process that shows `key` call its `hear`."""
        self._announce("told", key, *details)

    def _announce(self, what: str, *details: Any) -> None:
        if not self._db.lost.is_set():
            self._db.defer(*self._db.announcement(f"{self._topic}/{what}", *details))

    def _seen(self, key: str, *details: Any) -> None:
        if lapse := self._lapses.get(key):
            lapse.cancel()
        else:
            self._appear(key, *details)
        self._lapses[key] = asyncio.get_running_loop().call_later(LAPSE_SECONDS, self._forget, key)

    def _forget(self, key: str) -> None:
        if lapse := self._lapses.pop(key, None):
            lapse.cancel()
            self._vanish(key)

    def _hear(self, key: str, *details: Any) -> None:
        if hear := self._ours.get(key):
            hear(*details)
