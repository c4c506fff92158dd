"""`runtime.agent`: the one way to run the agent. Each session runs one turn at a time, in order."""

from __future__ import annotations

import asyncio
import logging
from dataclasses import replace
from typing import TYPE_CHECKING

from townhall.runtime.agent.attempt import write_reply
from townhall.runtime.agent.history import History
from townhall.runtime.agent.notices import notice_for
from townhall.runtime.agent.run import Run, RunRequest, RunResult
from townhall.runtime.agent.stream import RunEnded
from townhall.runtime.delivery.door import held_back_notice
from townhall.runtime.delivery.typing_sign import typing_sign
from townhall.runtime.models.types import ModelError, Turn
from townhall.runtime.outgoing import Outgoing
from townhall.runtime.plugin.context import Origin
from townhall.runtime.plugin.hooks import Cancel
from townhall.runtime.store import inbox, turns
from townhall.runtime.tasks import Lanes

if TYPE_CHECKING:
    from townhall.runtime.runtime import Runtime

log = logging.getLogger(__name__)

_SILENCE = Outgoing("")


class Agent:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._lanes = Lanes(runtime.tasks, self._serve)
        self._slots = asyncio.Semaphore(runtime.config.limits.concurrent_runs)

    def submit(self, request: RunRequest) -> Run:
        run = Run(request)
        self._lanes.put(request.session, run)
        return run

    async def run(self, request: RunRequest) -> RunResult:
        return await asyncio.shield(self.submit(request).result)

    def runs(self, session: str) -> tuple[Run, ...]:
        """The session's running turn, then those that wait."""
        return self._lanes.items(session)

    def children(self, session: str) -> tuple[Run, ...]:
        return tuple(run for lane in self._lanes._lanes.values() for run in lane if run.request.parent == session)

    def abort(self, session: str) -> tuple[Run, ...]:
        runs = (*self.runs(session), *self.children(session))
        for run in runs:
            run.abort()
        return runs

    async def wait(self, session: str, timeout: float | None) -> bool:
        return all([await run.wait(timeout) for run in self.runs(session)])

    async def recover(self) -> None:
        """Take back the replies that an earlier process left half written."""

    async def reset(self, session: str) -> bool:
        """Stop the session's runs, and forget its conversation."""
        self.abort(session)
        if ended := await self.wait(session, 15):
            await self._runtime.db.write(turns.clear(session), turns.mark_read(session, self._runtime.clock.time()))
        return ended

    async def _serve(self, run: Run) -> None:
        runtime, request = self._runtime, run.request
        runtime.speak_for(request.place)
        history = History(runtime, run)
        adapter = runtime.adapters.get(request.place.platform) if request.options.deliver else None
        try:
            with typing_sign(runtime.tasks, adapter, request.place):
                result = await self._outcome(run, history)
            finished = [*history.take_unsaved(), *([] if request.receipt is None else [inbox.done(request.receipt)])]
            if request.options.deliver:
                reply = replace(result.reply, reply_to="" if request.place.is_dm else request.message_id)
                await runtime.outbox.post(request.place, reply, also=finished)
            else:
                await runtime.db.write(*finished)
            await run.emit(RunEnded(result))
            run.result.set_result(result)
        finally:
            run.result.cancel()

    async def _outcome(self, run: Run, history: History) -> RunResult:
        try:
            async with asyncio.timeout(0 if run.is_aborted else self._runtime.config.agent.timeout) as run.working:
                async with self._slots:
                    return await self._checked_reply(run, history)
        except Exception as error:
            if run.is_aborted:
                return RunResult(_SILENCE, error="aborted")
            known = isinstance(error, ModelError | TimeoutError)
            log.error("A run in %s failed: %r", run.request.place.key, error, exc_info=not known)
            return RunResult(Outgoing(notice_for(error)), error=getattr(error, "kind", "failed"))
        finally:
            run.working = None

    async def _checked_reply(self, run: Run, history: History) -> RunResult:
        if not await history.open():
            return RunResult(_SILENCE)
        origin = Origin(run.request.place, run.request.asker, run.id, run=run)
        result = await write_reply(self._runtime, run, origin, history)
        if result.error or not result.text:
            return result
        checked = await self._runtime.door.check(origin, result.reply)
        if isinstance(checked, Cancel):
            return replace(result, reply=Outgoing(held_back_notice(checked)), error="held_back")
        if checked.text.strip():
            history.add(Turn.assistant(checked.text))
        return replace(result, reply=checked)
