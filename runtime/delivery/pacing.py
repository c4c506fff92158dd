"""Keeps sends and edits under each platform's documented rates."""

from __future__ import annotations

import asyncio
from collections import Counter
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from townhall.runtime.adapter import Adapter, Rate
from townhall.runtime.chat import Place
from townhall.runtime.windows import Windows

MARGIN = 1.05  # requests do not arrive as evenly as they leave
GIVE_WAY_SECONDS = 0.1


class Pacer:
    def __init__(self, *, enabled: bool) -> None:
        self._enabled = enabled
        self._windows: dict[tuple[str, Rate], Windows] = {}
        self._sends_waiting: Counter[tuple[Windows, str]] = Counter()

    @asynccontextmanager
    async def turn(self, adapter: Adapter, place: Place, *, is_edit: bool) -> AsyncIterator[None]:
        """Begins when one more request fits every rate, and counts it. An edit lets waiting messages go first."""
        limits = [
            (self._window(adapter, rate), "" if rate.scope == "bot" else adapter.chat_of(place))
            for rate in (adapter.rates if self._enabled else ())
            if not (rate.scope == "group" and place.is_dm) and (is_edit or not rate.only_edits)
        ]
        while True:
            if full := [(window, key) for window, key in limits if window.wait(key)]:
                await self._sleep(full, is_edit)
            elif is_edit and any(self._sends_waiting[limit] for limit in limits):
                await asyncio.sleep(GIVE_WAY_SECONDS)
            else:
                break
        for window, key in limits:
            window.use(key)
        try:
            yield
        finally:  # a slow request may have arrived only now, and the chat's next one must keep its distance
            for window, key in limits:
                if key:
                    window.renew(key)

    async def _sleep(self, full: list[tuple[Windows, str]], is_edit: bool) -> None:
        claims = Counter(() if is_edit else full)
        self._sends_waiting += claims
        try:
            await asyncio.sleep(max(window.wait(key) for window, key in full))
        finally:
            self._sends_waiting -= claims

    def _window(self, adapter: Adapter, rate: Rate) -> Windows:
        return self._windows.setdefault((adapter.platform, rate), Windows(rate.count, rate.seconds * MARGIN))
