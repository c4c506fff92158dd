"""`ctx.jobs`: work at a later time, or again and again."""

from __future__ import annotations

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import TYPE_CHECKING, Any
from zoneinfo import ZoneInfo

from cronsim import CronSim, CronSimError

from townhall.runtime.plugin.signature import Signature
from townhall.runtime.store import jobs as table
from townhall.runtime.store.jobs import ScheduledJob

if TYPE_CHECKING:
    from townhall.runtime.plugin.context import Origin
    from townhall.runtime.runtime import Runtime


@dataclass(frozen=True, slots=True)
class JobHandler:
    plugin: str
    name: str
    signature: Signature
    timeout: float


def next_time(cron: str | None, every: float | None, after: datetime, zone: ZoneInfo) -> datetime | None:
    """When a repeating job is next due. A cron line follows the local clock; an interval is real time."""
    if cron is None:
        return None if every is None else after + timedelta(seconds=every)
    try:
        times = (time.astimezone(UTC) for time in CronSim(cron, after.astimezone(zone)))
    except CronSimError as error:
        raise ValueError(f"{cron!r} is not a cron line: {error}") from None
    # In an hour that comes twice, the next local time can lie in the past.
    return next((time for time in times if time > after), None)


@dataclass(frozen=True, slots=True)
class Jobs:
    """One plugin's jobs in one space."""

    _runtime: Runtime
    _plugin: str
    _origin: Origin

    async def schedule(
        self,
        handler: JobHandler,
        key: str,
        /,
        *,
        at: datetime | None = None,
        cron: str | None = None,
        every: timedelta | None = None,
        **arguments: Any,
    ) -> ScheduledJob:
        """Run `handler` in this place, for this member. It replaces the job that has the same key."""
        runtime, place = self._runtime, self._origin.place
        seconds = every.total_seconds() if every else None
        due = at or next_time(cron, seconds, runtime.clock.now(), runtime.settings.chat(place).zone)
        if due is None:
            raise ValueError("a job needs `at`, `every`, or a `cron` line that comes round")
        values = handler.signature.dump(arguments)
        job = ScheduledJob(self._plugin, key, handler.name, values, place, self._origin.member, due, cron, seconds)
        await runtime.db.write(table.put(job))
        runtime.scheduler.wake()
        return job

    async def cancel(self, key: str) -> bool:
        return await table.cancel(self._runtime.db, self._plugin, self._origin.place, key)

    async def pending(self) -> list[ScheduledJob]:
        """Soonest first."""
        return await table.in_space(self._runtime.db, self._plugin, self._origin.place)
