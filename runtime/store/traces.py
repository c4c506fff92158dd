"""Traces, which are kept on their messages' inbox entries."""

from __future__ import annotations

from dataclasses import dataclass
from datetime import UTC, datetime

from pydantic import TypeAdapter

from townhall.runtime.chat import Place
from townhall.runtime.store.database import Database, Statement, sql
from townhall.runtime.traces import Trace

_TRACE = TypeAdapter(Trace)


@dataclass(frozen=True, slots=True)
class Traced:
    place: Place
    message_id: str
    time: datetime
    trace: Trace


def save(receipt: int, trace: Trace) -> Statement:
    stored = _TRACE.dump_json(trace, exclude_defaults=True).decode()
    return sql("UPDATE inbox SET trace = ?, ran = ? WHERE id = ?", stored, int(trace.outcome == "run"), receipt)


async def of_message(db: Database, place: Place, message_id: str) -> Traced | None:
    return await _first(db, "key = ?", f"{place.channel_key}/message/{message_id}")


async def newest(db: Database, place: Place, *, only_runs: bool) -> Traced | None:
    return await _first(db, "place = ? AND ran >= ?", place.key, int(only_runs))


async def recent_runs(db: Database, limit: int, space: Place) -> list[Traced]:
    """Newest first."""
    return await _select(db, "ran = 1 AND space = ?", (space.space_key,), limit)


async def _first(db: Database, condition: str, *parameters: object) -> Traced | None:
    return next(iter(await _select(db, condition, parameters, 1)), None)


async def _select(db: Database, condition: str, parameters: tuple[object, ...], limit: int) -> list[Traced]:
    rows = await db.read(
        f"SELECT place, key, received, trace FROM inbox WHERE trace IS NOT NULL AND {condition} "
        "ORDER BY id DESC LIMIT ?",
        *parameters,
        limit,
    )
    return [
        Traced(
            Place.parse(place), key.rpartition("/")[2], datetime.fromtimestamp(time, UTC), _TRACE.validate_json(trace)
        )
        for place, key, time, trace in rows
    ]
