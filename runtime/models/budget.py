"""Spending caps. A call starts only while what was spent, and what running calls may yet spend, is under each cap."""

from __future__ import annotations

import asyncio
from collections import defaultdict
from dataclasses import dataclass
from datetime import datetime
from typing import TYPE_CHECKING, Literal

from townhall.runtime.clock import Clock
from townhall.runtime.models.types import ModelError, Payer, Usage
from townhall.runtime.store import ledger
from townhall.runtime.store.database import Database

if TYPE_CHECKING:
    from townhall.runtime.config import Limits

Period = Literal["day", "month"]
Holder = Literal["bot", "space", "member"]
Account = tuple[Holder, str]


class OverBudget(ModelError):
    def __init__(self, holder: Holder, period: Period) -> None:
        super().__init__("budget", f"the {holder}'s budget for the {period} is spent")
        self.holder, self.period = holder, period


@dataclass(frozen=True, slots=True)
class Reservation:
    entry: int
    accounts: tuple[Account, ...]
    usd: float


def _accounts(space: str, member: str) -> tuple[Account, ...]:
    named: tuple[Account, ...] = (("space", space), ("member", member))
    return (("bot", ""), *(account for account in named if account[1]))


class Budget:
    def __init__(self, db: Database, clock: Clock, limits: Limits) -> None:
        self._db, self._clock, self._share = db, clock, limits.moderation_share
        self._caps: dict[Period, dict[Holder, float | None]] = {
            "day": {"bot": limits.daily_usd, "space": limits.space_daily_usd, "member": limits.member_daily_usd},
            "month": {
                "bot": limits.monthly_usd,
                "space": limits.space_monthly_usd,
                "member": limits.member_monthly_usd,
            },
        }
        self._today: datetime | None = None
        self._loading = asyncio.Lock()
        self._spent: dict[Period, defaultdict[Account, float]] = {}
        self._running: dict[Account, list[float]] = {}
        self._settled = asyncio.Event()

    async def reserve(self, payer: Payer, model: str, usd: float) -> Reservation:
        """Hold `usd`, waiting if running calls might fill a cap. A full cap raises `OverBudget`."""
        await self._turn_the_day()
        accounts = _accounts(payer.space, payer.member)
        while usd and not self._has_room(payer, accounts):
            await self._settled.wait()
        for account in accounts:
            self._running.setdefault(account, []).append(usd)
        try:
            entry = await ledger.open_entry(self._db, payer, model, usd, self._clock.time())
        except BaseException:
            self._release(accounts, usd, spent=0)
            raise
        return Reservation(entry, accounts, usd)

    def settle(self, reservation: Reservation, usage: Usage, usd: float) -> None:
        self._db.defer(ledger.settle(reservation.entry, usage, usd))
        self._release(reservation.accounts, reservation.usd, spent=usd)

    def _release(self, accounts: tuple[Account, ...], held: float, spent: float) -> None:
        for account in accounts:
            self._running[account].remove(held)
            if not self._running[account]:
                del self._running[account]
            for totals in self._spent.values():
                totals[account] += spent
        self._settled.set()
        self._settled = asyncio.Event()

    def _has_room(self, payer: Payer, accounts: tuple[Account, ...]) -> bool:
        room = True
        for period, caps in self._caps.items():
            for account in accounts:
                holder = account[0]
                # A member's own cap must not stop the check on the reply that they have paid for.
                if (cap := caps[holder]) is None or (payer.essential and holder == "member"):
                    continue
                if not payer.essential and holder != "member":
                    cap *= 1 - self._share
                spent = self._spent[period].get(account, 0)
                if spent >= cap:
                    raise OverBudget(holder, period)
                room = room and spent + sum(self._running.get(account, ())) < cap
        return room

    async def _turn_the_day(self) -> None:
        today = self._clock.now().replace(hour=0, minute=0, second=0, microsecond=0)
        async with self._loading:
            if today == self._today:
                return
            starts: dict[Period, datetime] = {"day": today, "month": today.replace(day=1)}
            for period, start in starts.items():
                totals: defaultdict[Account, float] = defaultdict(float)
                for space, member, usd in await ledger.totals(self._db, start.timestamp()):
                    for account in _accounts(space, member):
                        totals[account] += usd
                self._spent[period] = totals
            self._today = today
