"""Keeps sends and edits under each platform's documented rates."""

from __future__ import annotations

import asyncio

from townhall.runtime.adapter import Adapter, Rate
from townhall.runtime.chat import Place
from townhall.runtime.windows import Windows

MARGIN = 1.05  # requests do not arrive as evenly as they leave


class Pacer:
    def __init__(self, *, enabled: bool) -> None:
        self._enabled = enabled
        self._windows: dict[tuple[str, Rate], Windows] = {}

    async def wait(self, adapter: Adapter, place: Place) -> None:
        """Return when one more request fits every rate, and count it."""
        if not self._enabled:
            return
        limits = [
            (self._window(adapter, rate), "" if rate.scope == "bot" else adapter.chat_of(place))
            for rate in adapter.rates
            if not (rate.scope == "group" and place.is_dm)
        ]
        while seconds := max((window.wait(key) for window, key in limits), default=0):  # noqa: ASYNC110
            await asyncio.sleep(seconds)
        for window, key in limits:
            window.use(key)

    def _window(self, adapter: Adapter, rate: Rate) -> Windows:
        return self._windows.setdefault((adapter.platform, rate), Windows(rate.count, rate.seconds * MARGIN))
