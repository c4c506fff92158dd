"""One SQLite connection. Work is queued, and whatever has gathered shares one commit."""

from __future__ import annotations

import asyncio
import logging
import sqlite3
from collections.abc import Sequence
from contextlib import AsyncExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import aiosqlite

from townhall.runtime.errors import SetupError
from townhall.runtime.store.migrate import migrate

log = logging.getLogger(__name__)

Row = tuple[Any, ...]
Statement = tuple[str, Sequence[Any]]
_Outcome = list[list[Row]] | Exception

OPEN_SECONDS = 30
BUSY_SECONDS = 1
DEFER_SECONDS = 0.25
RETRY_SECONDS = 0.5
_PASSING_FAULTS = (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR, sqlite3.SQLITE_BUSY)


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
        self.problem: str | None = None
        """Why work is waiting, such as a full disk."""
        self._is_closing = False
        self._queue: list[_Work] = []
        self._flusher: asyncio.Task[None] | None = None
        self._timer: asyncio.TimerHandle | None = None

    async def open(self) -> None:
        try:
            async with AsyncExitStack() as on_failure:
                if not self.path.exists():
                    self.path.touch(mode=0o600)
                self._connection = await aiosqlite.connect(self.path, isolation_level=None, timeout=OPEN_SECONDS)
                on_failure.push_async_callback(self._connection.close)
                await migrate(self._connection, self.path)
                self.path.chmod(0o600)  # a restored copy may be readable by others
                await self._connection.executescript(
                    "PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL; PRAGMA foreign_keys = ON;"
                    f"PRAGMA secure_delete = ON; PRAGMA busy_timeout = {BUSY_SECONDS * 1000};"
                )
                on_failure.pop_all()
        except (sqlite3.Error, OSError) as error:
            raise SetupError(f"{self.path} cannot be used: {error}. If it is damaged, restore a backup.") from None

    async def scrub(self) -> None:
        """Empty the write-ahead log, where deleted text lingers."""
        await self._connection.execute_fetchall("PRAGMA wal_checkpoint(TRUNCATE)")

    async def close(self) -> None:
        self._is_closing = True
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
            for work, outcome in zip(batch, await self._persist(batch), strict=True):
                _settle(work, outcome)
        self._flusher = None

    async def _persist(self, batch: list[_Work]) -> Sequence[_Outcome]:
        """A full disk or another process's lock makes work wait, not fail."""
        while True:
            try:
                # aiosqlite's public calls cost a thread hop a statement; this is one for the whole batch.
                outcomes: list[_Outcome] = await self._connection._execute(_run, self._connection._conn, batch)  # type: ignore[no-untyped-call]
            except Exception as error:
                if self._is_closing or not _may_pass(error):
                    return [error] * len(batch)
                if not self.problem:
                    log.error("Waiting, as %s cannot be written: %s", self.path, error)
                self.problem = str(error)
                await asyncio.sleep(RETRY_SECONDS)
            else:
                self.problem = None
                return outcomes


def _may_pass(error: Exception) -> bool:
    return getattr(error, "sqlite_errorcode", 0) & 0xFF in _PASSING_FAULTS


def _settle(work: _Work, outcome: _Outcome) -> None:
    if work.result is None or work.result.cancelled():
        if isinstance(outcome, Exception):
            log.error("A write failed: %s", outcome)
    elif isinstance(outcome, Exception):
        work.result.set_exception(outcome)
    else:
        work.result.set_result(outcome)


def _run(connection: sqlite3.Connection, batch: list[_Work]) -> list[_Outcome]:
    if not any(work.writes for work in batch):
        return [_run_one(connection, work) for work in batch]
    with connection:
        connection.execute("BEGIN IMMEDIATE")
        return [_run_one(connection, work) for work in batch]


def _run_one(connection: sqlite3.Connection, work: _Work) -> _Outcome:
    needs_savepoint = work.writes and len(work.statements) > 1  # one statement is atomic by itself
    shared = connection.in_transaction
    if needs_savepoint:
        connection.execute("SAVEPOINT work")
    outcome: _Outcome
    try:
        outcome = [connection.execute(*statement).fetchall() for statement in work.statements]
    except Exception as error:
        if _may_pass(error) or (shared and not connection.in_transaction):
            raise  # the whole batch is rolled back
        if needs_savepoint:
            connection.execute("ROLLBACK TO work")
        outcome = error
    if needs_savepoint:
        connection.execute("RELEASE work")
    return outcome
