"""One run's view of its session, and what it adds to it."""

from __future__ import annotations

import itertools
from typing import TYPE_CHECKING

from townhall.runtime.agent.prompt import line_for
from townhall.runtime.agent.run import Run
from townhall.runtime.chat import Message
from townhall.runtime.models.types import ModelRequest, Text, ToolCall, ToolResult, Turn
from townhall.runtime.store import turns as table
from townhall.runtime.store.database import Statement
from townhall.runtime.store.turns import Entry

if TYPE_CHECKING:
    from townhall.runtime.runtime import Runtime

CONTEXT_MESSAGES = 50


class History:
    def __init__(self, runtime: Runtime, run: Run) -> None:
        self._runtime, self._run = runtime, run
        self._entries: list[Entry] = []
        self._unsaved: list[Entry] = []

    async def open(self) -> bool:
        """Load the session and add the question. False means that the question has been deleted."""
        request = self._run.request
        stored = await table.load(
            self._runtime.db, request.session, request.place, request.message_id, CONTEXT_MESSAGES + 1
        )
        self._entries = stored.entries
        if stored.last_run == self._run.id:
            return True
        self.add(*(stored.unread if request.message_id else [Turn.user(request.text)]))
        return bool(self._unsaved)

    def add(self, *entries: Entry) -> None:
        self._entries += entries
        self._unsaved += entries

    def turns(self, max_tokens: int) -> tuple[Turn, ...]:
        """The newest exchanges that fit, as a request that a provider will take."""
        turns = _merged(_with_results([_as_turn(entry) for entry in self._entries]))
        starts = [i for i, turn in enumerate(turns) if turn.role == "user" and isinstance(turn.content[0], Text)]
        fitting = (i for i in starts if ModelRequest(turns[i:]).tokens <= max_tokens)
        return turns[next(fitting, starts[-1]) :]

    def take_unsaved(self) -> list[Statement]:
        request, now = self._run.request, self._runtime.clock.time()
        entries, self._unsaved = self._unsaved, []
        statements = [table.append(request.session, self._run.id, request.asker, entry, now) for entry in entries]
        if times := [entry.time.timestamp() for entry in entries if isinstance(entry, Message)]:
            statements.append(table.mark_read(request.session, max(times)))
        return statements

    async def save(self) -> None:
        await self._runtime.db.write(*self.take_unsaved())


def _as_turn(entry: Entry) -> Turn:
    return Turn.user(line_for(entry)) if isinstance(entry, Message) else entry


def _with_results(turns: list[Turn]) -> list[Turn]:
    """Give a result to each tool call that a stop or a crash left without one."""
    answered = {block.call_id for turn in turns for block in turn.content if isinstance(block, ToolResult)}
    mended = []
    for turn in turns:
        mended.append(turn)
        if lost := [block.id for block in turn.content if isinstance(block, ToolCall) and block.id not in answered]:
            mended.append(Turn("user", tuple(ToolResult(call, "outcome unknown", is_error=True) for call in lost)))
    return mended


def _merged(turns: list[Turn]) -> tuple[Turn, ...]:
    groups = itertools.groupby(turns, key=lambda turn: turn.role)
    return tuple(Turn(role, tuple(block for turn in group for block in turn.content)) for role, group in groups)
