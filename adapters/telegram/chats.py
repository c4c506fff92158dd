"""Places and Telegram's chat ids. A group keeps its first id as its place when it becomes a supergroup."""

from __future__ import annotations

from townhall.runtime.chat import Place
from townhall.runtime.store.items import Store

PLATFORM = "telegram"
MAIN = "main"
"""The channel of a group that has no topics, and a forum's General topic."""


class Chats:
    def __init__(self) -> None:
        self._new_ids: dict[str, int] = {}
        self._old_ids: dict[int, str] = {}

    async def load(self, state: Store) -> None:
        self._state = state
        self._new_ids = await state.get("moved", {})
        self._old_ids = {new: old for old, new in self._new_ids.items()}

    async def move(self, old: int, new: int) -> None:
        self._new_ids[str(old)], self._old_ids[new] = new, str(old)
        await self._state.set("moved", self._new_ids)

    def place(self, chat_id: int, topic: int | None = None) -> Place:
        if chat_id > 0:
            return Place(PLATFORM, "", str(chat_id))
        return Place(PLATFORM, self._old_ids.get(chat_id, str(chat_id)), str(topic) if topic and topic != 1 else MAIN)

    def chat_id(self, place: Place) -> int:
        return int(place.channel) if place.is_dm else self._new_ids.get(place.space) or int(place.space)

    def topic(self, place: Place) -> int | None:
        return None if place.is_dm or place.channel in (MAIN, "") else int(place.channel)

    def message_id(self, chat_id: int, number: int) -> str:
        """A supergroup numbers its messages afresh, so those of a moved group get a prefix."""
        return f"s{number}" if chat_id in self._old_ids else str(number)

    def number(self, place: Place, message_id: str) -> int | None:
        """None for a message that stayed behind in the old group."""
        if message_id and message_id.startswith("s") == (place.space in self._new_ids):
            return int(message_id.removeprefix("s"))
        return None
