"""What is to be sent, changed or taken back, kept until the platform has done it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from pydantic import ConfigDict, TypeAdapter

from townhall.runtime.adapter import Part
from townhall.runtime.store.database import Database, Statement, marks, sql


@dataclass(frozen=True, slots=True)
class Item:
    __pydantic_config__ = ConfigDict(ser_json_bytes="base64", val_json_bytes="base64")

    part: Part
    verb: Literal["send", "edit", "retract"] = "send"
    target: str = ""
    """The nonce of the part that is edited or retracted."""


_ITEM = TypeAdapter(Item)


def add(item: Item, now: float) -> Statement:
    return sql(
        "INSERT INTO outbox (nonce, platform, item, created) VALUES (?, ?, ?, ?)",
        *(item.part.nonce, item.part.place.platform, _ITEM.dump_json(item).decode(), now),
    )


def finish(nonce: str, message_id: str | None) -> Statement:
    """A `message_id` of None records a failure."""
    return sql("UPDATE outbox SET item = NULL, message_id = ? WHERE nonce = ?", message_id, nonce)


async def message_id(db: Database, nonce: str) -> str | None:
    rows = await db.read("SELECT message_id FROM outbox WHERE nonce = ?", nonce)
    return rows[0][0] if rows else None


async def is_pending(db: Database, nonce: str) -> bool:
    return bool(await db.read("SELECT 1 FROM outbox WHERE nonce = ? AND item IS NOT NULL", nonce))


async def pending(db: Database, platform: str, without: Sequence[str] = ()) -> list[Item]:
    rows = await db.read(
        f"SELECT item FROM outbox WHERE item IS NOT NULL AND platform = ? AND nonce NOT IN ({marks(without)}) "
        "ORDER BY id",
        *(platform, *without),
    )
    return [_ITEM.validate_json(item) for (item,) in rows]
