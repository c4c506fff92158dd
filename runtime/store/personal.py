"""All that the core stores about one member."""

from __future__ import annotations

import json
from datetime import UTC, datetime
from typing import Any

from townhall.runtime.chat import Member
from townhall.runtime.store import turns
from townhall.runtime.store.database import Database, sql

_EXPORTED = {
    "messages": ("place, message_id, name, text, time", "messages WHERE author = ? ORDER BY id"),
    "plugin_data": ("plugin, scope, key, value", "items WHERE owner = ? ORDER BY plugin, scope, key"),
    "scheduled": ("plugin, job", "jobs WHERE owner = ? ORDER BY due"),
    "settings_changed": ("scope, key, time", "settings WHERE author = ? ORDER BY id"),
    "spending": ("time, space, purpose, model, usd", "ledger WHERE member = ? ORDER BY id"),
}


def _readable(column: str, value: Any) -> Any:
    if column == "time":
        return datetime.fromtimestamp(value, UTC).isoformat()
    return json.loads(value) if column in ("value", "job") else value


async def export(db: Database, member: Member) -> dict[str, Any]:
    exported: dict[str, Any] = {"member": member.key}
    for name, (columns, source) in _EXPORTED.items():
        rows = await db.read(f"SELECT {columns} FROM {source}", member.key)
        exported[name] = [{c: _readable(c, v) for c, v in zip(columns.split(", "), row, strict=True)} for row in rows]
    return exported | {"conversations": await turns.export(db, member)}


async def erase(db: Database, member: Member, now: datetime) -> None:
    """This month's spending stays under their id, or erasing would reset their cap."""
    key, month = member.key, now.replace(day=1, hour=0, minute=0, second=0, microsecond=0)
    await db.write(
        *turns.erase(member),
        sql("DELETE FROM messages WHERE author = ?", key),
        sql("DELETE FROM items WHERE owner = ?", key),
        sql("DELETE FROM jobs WHERE owner = ?", key),
        sql("UPDATE settings SET author = '', name = '' WHERE author = ?", key),
        sql("UPDATE ledger SET member = '' WHERE member = ? AND time < ?", key, month.timestamp()),
        sql(
            "INSERT INTO erasures (member, time) VALUES (?, ?) ON CONFLICT (member) DO UPDATE SET time = excluded.time",
            *(key, now.timestamp()),
        ),
    )
