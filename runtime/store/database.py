"""One SQLite connection. Work is queued, and whatever has gathered shares one commit."""

from __future__ import annotations

import asyncio
import logging
import sqlite3
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import aiosqlite

from townhall.runtime.store.migrate import migrate

log = logging.getLogger(__name__)

Row = tuple[Any, ...]
Statement = tuple[str, Sequence[Any]]

BUSY_SECONDS = 60
DEFER_SECONDS = 0.25


def sql(text: str, *parameters: Any) -> Statement:
    return text, parameters


def marks(values: Sequence[Any]) -> str:
    """Placeholders for `IN (…)`."""
    return ", ".join("?" * len(values))


@dataclass(slots=True)
class _Work:
    statements: Sequence[Statement]
    writes: bool
    result: asyncio.Future[list[list[Row]]] | None


class Database:
    """Work runs in the order that it was given, so a read sees every earlier write, deferred ones too."""

    _connection: aiosqlite.Connection

    def __init__(self, path: Path) -> None:
        self.path = path
        self._queue: list[_Work] = []
        self._flusher: asyncio.Task[None] | None = None
        self._timer: asyncio.TimerHandle | None = None

    async def open(self) -> None:
        self.path.touch(mode=0o600)
        self._connection = await aiosqlite.connect(self.path, isolation_level=None, timeout=BUSY_SECONDS)
        try:
            await migrate(self._connection, self.path)
            await self._connection.executescript(
                "PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL; PRAGMA foreign_keys = ON;"
                "PRAGMA secure_delete = ON;"
            )
        except BaseException:
            await self._connection.close()
            raise

    async def close(self) -> None:
        await self.read_many()
        await self._connection.close()

    async def read(self, text: str, *parameters: Any) -> list[Row]:
        return (await self.submit([(text, parameters)], writes=False))[0]

    async def read_many(self, *statements: Statement) -> list[list[Row]]:
        return await self.submit(statements, writes=False)

    async def write(self, *statements: Statement) -> list[list[Row]]:
        """Commit all of the statements or none, and return each one's rows. Cancelling the caller stops nothing."""
        return await self.submit(statements, writes=True)

    def defer(self, *statements: Statement) -> None:
        """Write with the next commit. Only for what is harmless to lose in a crash."""
        self._queue.append(_Work(statements, True, None))
        self._timer = self._timer or asyncio.get_running_loop().call_later(DEFER_SECONDS, self._start_flush)

    def submit(self, statements: Sequence[Statement], *, writes: bool) -> asyncio.Future[list[list[Row]]]:
        result: asyncio.Future[list[list[Row]]] = asyncio.get_running_loop().create_future()
        self._queue.append(_Work(statements, writes, result))
        self._start_flush()
        return result

    def _start_flush(self) -> None:
        if self._timer:
            self._timer.cancel()
            self._timer = None
        if self._queue and not self._flusher:
            self._flusher = asyncio.create_task(self._flush())

    async def _flush(self) -> None:
        while self._queue:
            batch, self._queue = self._queue, []
            outcomes: Sequence[list[list[Row]] | Exception]
            try:
                # aiosqlite's public calls cost a thread hop a statement; this is one for the whole batch.
                outcomes = await self._connection._execute(_run, self._connection._conn, batch)  # type: ignore[no-untyped-call]
            except Exception as error:
                outcomes = [error] * len(batch)
            for work, outcome in zip(batch, outcomes, strict=True):
                _settle(work, outcome)
        self._flusher = None


def _settle(work: _Work, outcome: list[list[Row]] | Exception) -> None:
    if work.result is None or work.result.cancelled():
        if isinstance(outcome, Exception):
            log.error("A write failed: %s", outcome)
    elif isinstance(outcome, Exception):
        work.result.set_exception(outcome)
    else:
        work.result.set_result(outcome)


def _run(connection: sqlite3.Connection, batch: list[_Work]) -> list[list[list[Row]] | Exception]:
    if not any(work.writes for work in batch):
        return [_run_one(connection, work) for work in batch]
    with connection:
        connection.execute("BEGIN IMMEDIATE")
        return [_run_one(connection, work) for work in batch]


def _run_one(connection: sqlite3.Connection, work: _Work) -> list[list[Row]] | Exception:
    needs_savepoint = work.writes and len(work.statements) > 1  # one statement is atomic by itself
    shared = connection.in_transaction
    if needs_savepoint:
        connection.execute("SAVEPOINT work")
    outcome: list[list[Row]] | Exception
    try:
        outcome = [connection.execute(*statement).fetchall() for statement in work.statements]
    except Exception as error:
        if shared and not connection.in_transaction:
            raise  # SQLite has rolled back the whole batch, as it does on a full disk
        if needs_savepoint:
            connection.execute("ROLLBACK TO work")
        outcome = error
    if needs_savepoint:
        connection.execute("RELEASE work")
    return outcome
