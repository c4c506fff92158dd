"""All that the core stores about one member. Whatever is kept for their DM, `dms` by its keys, is about them too."""

from __future__ import annotations

import json
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Any

from townhall.runtime.chat import Member
from townhall.runtime.store import ledger, turns
from townhall.runtime.store.database import Database, Statement, sql


def _within(column: str, dms: Sequence[str]) -> Statement:
    """The condition that a key names one of `dms`, or a thread, session or member's part of one."""
    condition = " OR ".join(f"{column} = ? OR substr({column}, 1, ?) IN (?, ?)" for _ in dms)
    return sql(condition or "FALSE", *(value for dm in dms for value in (dm, len(dm) + 1, f"{dm}/", f"{dm}#")))


def _theirs(owner: str, place: str, member: Member, dms: Sequence[str]) -> Statement:
    in_dm, values = _within(place, dms)
    return sql(f"({owner} = ? OR {in_dm})", member.key, *values)


def _readable(column: str, value: Any) -> Any:
    if column == "time":
        return datetime.fromtimestamp(value, UTC).isoformat()
    return json.loads(value or "{}") if column in ("value", "job", "details", "content") else value


async def export(db: Database, member: Member, dms: Sequence[str]) -> dict[str, Any]:
    """A group's summaries are left out: they hold others' words, from a place that may be closed to the member now."""
    in_dm, values = _within("session", dms)
    parts = {
        "messages": (
            "place, message_id, name, handle, text, details, time",
            "messages",
            sql("author = ? ORDER BY id", member.key),
        ),
        "summaries": ("session, content, time", "turns", sql(f"kind = 'summary' AND ({in_dm})", *values)),
        "plugin_data": ("plugin, scope, key, value", "items", _theirs("owner", "scope", member, dms)),
        "scheduled": ("plugin, job", "jobs", _theirs("owner", "space", member, dms)),
        "settings_changed": ("scope, key, time", "settings", sql("author = ? ORDER BY id", member.key)),
        "spending": ("time, space, purpose, model, usd", "ledger", sql("member = ? ORDER BY id", member.key)),
    }
    exported: dict[str, Any] = {"member": member.key}
    for name, (columns, table, (condition, given)) in parts.items():
        rows = await db.read(f"SELECT {columns} FROM {table} WHERE {condition}", *given)
        exported[name] = [{c: _readable(c, v) for c, v in zip(columns.split(", "), row, strict=True)} for row in rows]
    replies = await turns.export(db, member)
    return exported | {"conversations": [{c: _readable(c, v) for c, v in reply.items()} for reply in replies]}


async def erase(db: Database, member: Member, dms: Sequence[str], now: datetime) -> None:
    """This month's spending stays under their id, or erasing would reset their cap."""
    key, month = member.key, now.replace(day=1, hour=0, minute=0, second=0, microsecond=0).timestamp()
    deletions = {
        "messages": sql("author = ?", key),
        "items": _theirs("owner", "scope", member, dms),
        "jobs": _theirs("owner", "space", member, dms),
        "turns": _within("session", dms),
        "sessions": _within("key", dms),
        "indexed_places": _within("place", dms),
    }
    await db.write(
        *turns.erase(member),
        *(sql(f"DELETE FROM {table} WHERE {condition}", *values) for table, (condition, values) in deletions.items()),
        sql("UPDATE settings SET author = '', name = '' WHERE author = ?", key),
        ledger.anonymize(key, month),
        sql(
            "INSERT INTO erasures (member, time) VALUES (?, ?) ON CONFLICT (member) DO UPDATE SET time = excluded.time",
            *(key, now.timestamp()),
        ),
    )
