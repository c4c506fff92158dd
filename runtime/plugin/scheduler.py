"""Runs jobs when they are due. One that was missed while the bot was down runs once."""

from __future__ import annotations

import asyncio
import logging
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import replace
from datetime import timedelta
from typing import TYPE_CHECKING

from townhall.runtime.chat import NOWHERE, Place
from townhall.runtime.plugin.context import Origin
from townhall.runtime.plugin.jobs import next_time
from townhall.runtime.store import jobs as table
from townhall.runtime.store.jobs import ScheduledJob

if TYPE_CHECKING:
    from townhall.runtime.runtime import Runtime

log = logging.getLogger(__name__)

SHORTEST_SLEEP = 0.1  # many jobs that end together cause one look at the table
LONGEST_SLEEP = 30  # the wall clock may jump
BACK_OFF = tuple(timedelta(seconds=seconds) for seconds in (30, 60, 300, 900, 3600))
ONE_OFF_RETRIES = 3
ORPHAN_RETRIES = 28  # about a day, in which a rollback brings the job's function back


class Scheduler:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._running: set[tuple[str, str, str]] = set()
        self._woken = asyncio.Event()
        self.is_on = bool(runtime.adapters)
        """A one-off command must not use up the running bot's jobs."""
        self.serves: Callable[[Place], Awaitable[bool]] | None = None
        """Whether the bot still serves a space. The program sets it, since access is its concern."""

    def wake(self) -> None:
        self._woken.set()

    async def serve(self) -> None:
        while True:
            self._woken.clear()
            sleep: float = LONGEST_SLEEP
            try:
                sleep = await self.start_due()
            except Exception:
                log.exception("The schedule could not be read")
            await asyncio.sleep(SHORTEST_SLEEP)
            with suppress(TimeoutError):
                await asyncio.wait_for(self._woken.wait(), sleep - SHORTEST_SLEEP)

    async def start_due(self, space: str | None = None) -> float:
        """Start what is due, and return the seconds until it is worth looking again."""
        runtime, now = self._runtime, self._runtime.clock.time()
        busy = set(self._running)  # a job that ends during the read may still be among its rows
        if not self.is_on:
            return LONGEST_SLEEP
        due, later = await table.due(runtime.db, self.platforms, self.plugins, now, space)
        for job in due:
            if _name(job) not in busy and _name(job) not in self._running:
                self._running.add(_name(job))
                runtime.tasks.spawn(self._run(job))
        return LONGEST_SLEEP if later is None else min(later - now, LONGEST_SLEEP)

    @property
    def plugins(self) -> list[str]:
        """Those whose jobs can run."""
        return [name for name in self._runtime.plugins.loaded if name not in self._runtime.plugins.problems]

    @property
    def platforms(self) -> list[str]:
        """Those whose jobs can run."""
        return [NOWHERE.platform, *self._runtime.adapters]

    async def _run(self, job: ScheduledJob) -> None:
        try:
            successor = self._successor(job, failed=not await self._call(job))
            await self._runtime.db.write(table.advance(job, successor))
        finally:
            self._running.discard(_name(job))
        self.wake()

    async def _call(self, job: ScheduledJob) -> bool:
        plugins = self._runtime.plugins
        origin = Origin(job.place, job.member, f"job/{job.key}/{job.due.timestamp()}")
        self._runtime.speak_for(job.place)
        try:
            handler = plugins.jobs[f"{job.plugin}.{job.handler}"]
            if not (handler.always or await self._is_wanted(job)):
                log.info("The job %s is skipped, since %s is off in %s", job.key, job.plugin, job.place.key)
                return job.cron is not None or job.every is not None  # a one-off gets its retries
            arguments = handler.signature.validate(job.arguments)
            await handler.signature.call(handler.timeout, plugins.context(job.plugin, origin), **arguments)
        except Exception:
            log.exception("The job %s of %s failed", job.key, job.plugin)
            return False
        return True

    async def _is_wanted(self, job: ScheduledJob) -> bool:
        is_served = job.place.is_dm or self.serves is None or await self.serves(job.place)
        return is_served and self._runtime.plugins.is_enabled(job.plugin, job.place)

    def _successor(self, job: ScheduledJob, *, failed: bool) -> ScheduledJob | None:
        if job.failures >= ORPHAN_RETRIES and f"{job.plugin}.{job.handler}" not in self._runtime.plugins.jobs:
            log.warning("The job %s is dropped, as %s has no function %s any more", job.key, job.plugin, job.handler)
            return None
        now = self._runtime.clock.now()
        after = max(now, job.due)
        if job.every:  # keep the beat, however late or long this run was
            after -= (after - job.due) % timedelta(seconds=job.every)
        due = next_time(job.cron, job.every, after, self._runtime.settings.chat(job.place).zone)
        if not failed:
            return replace(job, due=due, failures=0) if due else None
        if due is None and job.failures >= ONE_OFF_RETRIES:
            return None
        retry = now + BACK_OFF[min(job.failures, len(BACK_OFF) - 1)]
        return replace(job, due=max(due or retry, retry), failures=job.failures + 1)


def _name(job: ScheduledJob) -> tuple[str, str, str]:
    return job.plugin, job.place.space_key, job.key
