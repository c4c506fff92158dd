"""Spending caps. A call starts only while what was spent, and what running calls may yet spend, is under each cap."""

from __future__ import annotations

import asyncio
import secrets
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextvars import ContextVar
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import TYPE_CHECKING, Literal

from townhall.runtime.clock import Clock
from townhall.runtime.models.types import ModelError, Payer, Usage
from townhall.runtime.store import ledger
from townhall.runtime.store.database import Database, Row

if TYPE_CHECKING:
    from townhall.runtime.config import Limits

Period = Literal["day", "month"]
Holder = Literal["bot", "space", "member"]
Account = tuple[Holder, str]

WARN_AT = 0.8
BOT: Account = ("bot", "")


class OverBudget(ModelError):
    def __init__(self, holder: Holder, period: Period) -> None:
        super().__init__("budget", f"the {holder}'s budget for the {period} is spent")
        self.holder, self.period = holder, period


@dataclass(frozen=True, slots=True)
class NearCap:
    account: Account
    period: Period
    spent: float
    cap: float


@dataclass(slots=True, eq=False)
class Reservation:
    payer: Payer
    model: str
    usd: float
    entry: int | None = None
    """Its row in the ledger. A free call gets one only when it ends."""
    id: str = field(default_factory=lambda: secrets.token_hex(8))
    is_ours: bool = True
    """False for a call in another process of a cluster."""


on_waiting: ContextVar[Callable[[], object] | None] = ContextVar("on_waiting", default=None)
"""Told when a call made from here has to wait for running calls to end."""


def span(period: Period, now: datetime) -> tuple[datetime, datetime]:
    """The start and end of the day or month that holds `now`."""
    start = now.replace(hour=0, minute=0, second=0, microsecond=0)
    if period == "day":
        return start, start + timedelta(days=1)
    return start.replace(day=1), (start.replace(day=1) + timedelta(days=31)).replace(day=1)


def accounts(space: str, member: str) -> tuple[Account, ...]:
    named: tuple[Account, ...] = (("space", space), ("member", member))
    return (BOT, *(account for account in named if account[1]))


class Budget:
    def __init__(self, db: Database, clock: Clock, limits: Limits) -> None:
        self._db, self.clock, self._share = db, clock, limits.moderation_share
        self.caps: dict[Period, dict[Holder, float | None]] = {
            "day": {"bot": limits.daily_usd, "space": limits.space_daily_usd, "member": limits.member_daily_usd},
            "month": {
                "bot": limits.monthly_usd,
                "space": limits.space_monthly_usd,
                "member": limits.member_monthly_usd,
            },
        }
        self.on_near_cap: Callable[[NearCap], None] = lambda near: None
        """Told once a day of the bot, and of each space, that has spent 80% of a cap."""
        self._today: datetime | None = None
        self._loading = asyncio.Lock()
        self._spent: dict[Period, defaultdict[Account, float]] = {}
        self._running: defaultdict[Account, set[Reservation]] = defaultdict(set)
        self._held: defaultdict[Account, float] = defaultdict(float)
        self._warned: set[tuple[Account, Period]] = set()
        self._refused: set[tuple[str, str]] = set()
        self._settled = asyncio.Event()

    async def reserve(self, payer: Payer, model: str, usd: float) -> Reservation:
        """Hold `usd`, waiting if running calls might fill a cap. A full cap raises `OverBudget`."""
        if not usd:
            return Reservation(payer, model, 0)
        await self._wait_for_room(payer, lambda account: self._held.get(account, 0))
        return await self._open(Reservation(payer, model, usd))

    def settle(self, reservation: Reservation, usage: Usage, usd: float) -> None:
        """Every reservation ends here, once."""
        payer, entry, now = reservation.payer, reservation.entry, self.clock.time()
        if entry is None:
            self._db.defer(ledger.record(payer, reservation.model, usage, usd, now))
        else:
            news = self._db.announcement("settled", reservation.id, payer.space, payer.member, usd - reservation.usd)
            self._db.defer(ledger.settle(entry, usage, usd, now), *news)
        self._release(reservation, usd)

    def is_first_refusal(self, payer: Payer) -> bool:
        """True once a day for each member in a space, so that one who is at a cap gets one notice."""
        is_first = (payer.space, payer.member) not in self._refused
        self._refused.add((payer.space, payer.member))
        return is_first

    async def _wait_for_room(self, payer: Payer, held: Callable[[Account], float]) -> None:
        while True:
            await self.turn_the_day()
            if min(left - held(account) for account, left in self._unspent(payer)) > 0:
                return
            if tell := on_waiting.get():
                tell()
            await self._settled.wait()

    def _unspent(self, payer: Payer) -> Iterator[tuple[Account, float]]:
        for account, period, cap in self._capped(payer):
            is_member = account[0] == "member"
            if payer.essential and is_member:
                continue  # a member's own cap must not stop the check on the reply that they have paid for
            usable = cap if payer.essential or is_member else cap * (1 - self._share)
            if (left := usable - self._spent[period].get(account, 0)) <= 0:
                raise OverBudget(account[0], period)
            yield account, left

    def _capped(self, payer: Payer) -> Iterator[tuple[Account, Period, float]]:
        for period, caps in self.caps.items():
            for account in accounts(payer.space, payer.member):
                if (cap := caps[account[0]]) is not None:
                    yield account, period, cap

    async def _open(self, reservation: Reservation) -> Reservation:
        """Write the call at its highest price first, so that a crash can only count too much."""
        payer = reservation.payer
        self._hold(reservation)
        statement = ledger.record(payer, reservation.model, Usage(), reservation.usd, self.clock.time())
        news = self._db.announcement("reserved", reservation.id, payer.space, payer.member, reservation.usd)
        writing = self._db.submit([statement, *news], writes=True)

        def abandon(_: object) -> None:
            if writing.cancelled() or writing.exception():
                return self._release(reservation, 0)
            reservation.entry = writing.result()[0][0][0]
            return self.settle(reservation, Usage(), 0)

        try:
            [(reservation.entry,)], *_ = await asyncio.shield(writing)
        except BaseException:
            writing.add_done_callback(abandon)
            raise
        return reservation

    def _hold(self, reservation: Reservation) -> None:
        for account in accounts(reservation.payer.space, reservation.payer.member):
            self._running[account].add(reservation)
            self._held[account] += reservation.usd

    def _release(self, reservation: Reservation, spent: float) -> None:
        if not reservation.usd:
            return
        for account in accounts(reservation.payer.space, reservation.payer.member):
            self._running[account].remove(reservation)
            self._held[account] -= reservation.usd
            if not self._running[account]:
                del self._running[account], self._held[account]
            for totals in self._spent.values():
                totals[account] += spent
        self._settled.set()
        self._settled = asyncio.Event()
        for account, period, cap in self._capped(reservation.payer):
            total = self._spent[period][account]
            if account[0] != "member" and total >= WARN_AT * cap and (account, period) not in self._warned:
                self._warned.add((account, period))
                if reservation.is_ours:
                    self.on_near_cap(NearCap(account, period, total, cap))

    async def turn_the_day(self) -> None:
        """Read what has been spent, unless that was done today."""
        now = self.clock.now()
        today = span("day", now)[0]
        if today == self._today:
            return
        async with self._loading:
            if today == self._today:
                return
            self._today, self._spent = None, {period: defaultdict(float) for period in self.caps}
            readings = await self._read_ledger(now)
            for totals, rows in zip(self._spent.values(), readings, strict=True):
                for space, member, usd in rows:
                    for account in accounts(space, member):
                        totals[account] += usd
            self._today, self._warned, self._refused = today, set(), set()

    async def _read_ledger(self, now: datetime) -> Sequence[list[Row]]:
        """Our running calls are left out, since they add themselves when they end."""
        running = [held.entry for held in self._running.get(BOT, ()) if held.entry is not None]
        return await self._db.read_many(*(ledger.totals(*span(each, now), running) for each in self._spent))
