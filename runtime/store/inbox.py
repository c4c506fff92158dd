"""Events that were accepted, and are kept until they have been handled."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Annotated

from pydantic import Field, TypeAdapter

from townhall.runtime.chat import Event, Message
from townhall.runtime.store import messages
from townhall.runtime.store.database import Database, Statement, sql

_EVENT: TypeAdapter[Event] = TypeAdapter(Annotated[Event, Field(discriminator="kind")])


@dataclass(frozen=True, slots=True)
class Received:
    receipt: int
    event: Event
    attempts: int = 0


def key_of(event: Event) -> str:
    """The same for every delivery of one event."""
    return f"{event.place.channel_key}/{event.kind}/{event.id}"


async def accept(db: Database, event: Event, now: float) -> Received | None:
    """Commit an event, and log it if it is a message. None means that it was known already."""
    key = key_of(event)
    statements = [
        sql(
            "INSERT INTO inbox (key, platform, event, received) VALUES (?, ?, ?, ?) "
            "ON CONFLICT DO NOTHING RETURNING id",
            key,
            event.place.platform,
            _EVENT.dump_json(event).decode(),
            now,
        )
    ]
    if isinstance(event, Message):
        statements.append(messages.add(event, inbox_key=key))
    added, *_ = await db.write(*statements)
    return Received(added[0][0], event) if added else None


async def pending(db: Database, platform: str) -> list[Received]:
    rows = await db.read(
        "SELECT id, event, attempts FROM inbox WHERE event IS NOT NULL AND platform = ? ORDER BY id", platform
    )
    return [Received(receipt, _EVENT.validate_json(event), attempts) for receipt, event, attempts in rows]


def done(receipt: int) -> Statement:
    return sql("UPDATE inbox SET event = NULL WHERE id = ?", receipt)
