"""Search what was said in a place. Its messages are indexed when it is searched, newest first."""

from __future__ import annotations

import asyncio
from dataclasses import replace

from townhall.runtime.chat import Message, Place
from townhall.runtime.memory.meaning import embed, fused, nearest, packed
from townhall.runtime.models.client import ModelClient
from townhall.runtime.store import message_index
from townhall.runtime.store.database import Database
from townhall.runtime.tasks import Tasks

PATIENCE_SECONDS = 3
"""After this a search answers from the newer messages, while the older ones are still being indexed."""
IDS_AT_ONCE = 1000
SEARCHED_BY_MEANING = 2000
EMBEDDED_A_SEARCH = 256


class HistorySearch:
    def __init__(self, db: Database, tasks: Tasks) -> None:
        self._db, self._tasks = db, tasks
        self._indexing: dict[Place, asyncio.Task[None]] = {}

    async def search(self, place: Place, query: str, limit: int, model: ModelClient) -> list[Message]:
        """Whoever can read a thread can read its channel, so a thread searches both."""
        places = {place, replace(place, thread="")}
        for idle in places - self._indexing.keys():
            self._indexing[idle] = self._tasks.serve(self._index(idle))
        await asyncio.wait([self._indexing[each] for each in places], timeout=PATIENCE_SECONDS)
        rankings = [await message_index.find(self._db, [each.key for each in places], query, limit)]
        [wanted] = await embed(model, [query])
        if wanted:
            known = [pair for each in places for pair in await self._vectors(each, wanted.model, model)]
            rankings.append([known[at][0] for at in nearest(wanted, [vector for _, vector in known], limit)])
        return fused(*rankings, key=lambda message: message.id)[:limit]

    async def _vectors(self, place: Place, embedder: str, model: ModelClient) -> list[tuple[Message, bytes]]:
        recent = await message_index.newest_vectors(self._db, place, embedder, SEARCHED_BY_MEANING)
        missing = [message for message, vector in recent if vector is None][:EMBEDDED_A_SEARCH]
        embeddings = await embed(model, [message.text for message in missing])
        made = [(message, packed(found)) for message, found in zip(missing, embeddings, strict=True) if found]
        await self._db.write(*(message_index.put_vector(message, embedder, vector) for message, vector in made))
        return [*made, *((message, vector) for message, vector in recent if vector)]

    async def _index(self, place: Place) -> None:
        try:
            await message_index.add_edited(self._db, place)
            ids = await message_index.unseen_ids(self._db, place)
            for start in reversed(ids[::IDS_AT_ONCE]):
                await message_index.add(self._db, place, range(start, start + IDS_AT_ONCE))
            if ids:
                await message_index.mark_seen(self._db, place, ids[-1])
        finally:
            del self._indexing[place]
