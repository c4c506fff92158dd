"""Each session's conversation."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Annotated

from pydantic import ConfigDict, Field, TypeAdapter

from townhall.runtime.chat import Member, Message, Place
from townhall.runtime.models.types import Block, Role, Turn
from townhall.runtime.store import messages
from townhall.runtime.store.database import Database, Statement, sql

_BLOCKS: TypeAdapter[tuple[Block, ...]] = TypeAdapter(
    tuple[Annotated[Block, Field(discriminator="type")], ...],
    config=ConfigDict(ser_json_bytes="base64", val_json_bytes="base64"),
)

Entry = Message | Turn
"""A logged message, which is part of a user turn, or a turn that is stored whole."""


@dataclass(frozen=True, slots=True)
class Stored:
    entries: list[Entry]
    last_run: str
    unread: list[Message]
    """What was said in the place since the session last read it, ending with the message asked for."""


async def load(db: Database, session: str, place: Place, up_to: str, unread_limit: int) -> Stored:
    rows, unread = await db.read_many(
        sql(
            f"SELECT t.run, t.role, t.content, {messages.COLUMNS} FROM turns t "
            "LEFT JOIN messages m ON m.id = t.message WHERE session = ? ORDER BY t.id",
            session,
        ),
        sql(
            f"SELECT {messages.COLUMNS} FROM messages m, messages asked "
            "WHERE asked.channel = ? AND asked.message_id = ? AND m.place = ? AND m.id <= asked.id "
            "AND (m.id = asked.id OR m.time >= coalesce((SELECT read_to FROM sessions WHERE key = ?), 0)) "
            "AND NOT EXISTS (SELECT 1 FROM turns WHERE message = m.id AND session = ?) "
            "ORDER BY m.time DESC, m.id DESC LIMIT ?",
            *(place.channel_key, up_to, place.key, session, session, unread_limit),
        ),
    )
    entries: list[Entry] = [
        messages.from_row(row[3:]) if row[2] is None else Turn(row[1], _BLOCKS.validate_json(row[2])) for row in rows
    ]
    return Stored(entries, rows[-1][0] if rows else "", [messages.from_row(row) for row in reversed(unread)])


def append(session: str, run: str, asker: Member | None, entry: Entry, now: float) -> Statement:
    key = asker.key if asker else ""
    insert = "INSERT INTO turns (session, run, asker, time, role"
    if isinstance(entry, Message):
        role: Role = "user"
        return sql(
            f"{insert}, message) SELECT ?, ?, ?, ?, ?, id FROM messages WHERE channel = ? AND message_id = ?",
            *(session, run, key, now, role, entry.place.channel_key, entry.id),
        )
    content = _BLOCKS.dump_json(entry.content).decode()
    return sql(f"{insert}, content) VALUES (?, ?, ?, ?, ?, ?)", session, run, key, now, entry.role, content)


def mark_read(session: str, time: float) -> Statement:
    return sql(
        "INSERT INTO sessions (key, read_to) VALUES (?, ?) ON CONFLICT (key) DO UPDATE SET read_to = excluded.read_to",
        session,
        time,
    )


def drop_additions(space: str) -> Statement:
    return sql("DELETE FROM turns WHERE role = 'addition' AND session = ?", space)


def clear(session: str) -> Statement:
    return sql("DELETE FROM turns WHERE session = ?", session)
