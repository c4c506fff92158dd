"""Who gets a line. An admitted call has a ticket, which opens one stream, once."""

from __future__ import annotations

import secrets
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime, timedelta

from townhall.plugins.calls.base import ANYONE, NUMBER, Ctx, Settings
from townhall.runtime import Windows

TICKET_LIFE = timedelta(seconds=30)
HOUR, WEEK = 3600, 7 * 86400
# A withheld number arrives as a word on the keypad: ANONYMOUS, RESTRICTED, BLOCKED, UNKNOWN, UNAVAILABLE.
_WITHHELD = frozenset({"+266696687", "+7378742833", "+2562533", "+8656696", "+86282452253"})


@dataclass(frozen=True, slots=True)
class Call:
    id: str
    number: str
    admitted: datetime


def may_call(settings: Settings, form: Mapping[str, str]) -> bool:
    number = form.get("From", "")
    if settings.verified_only and form.get("StirVerstat") != "TN-Validation-Passed-A":
        return False
    is_shown = NUMBER.fullmatch(number) is not None and number not in _WITHHELD
    return is_shown and (number in settings.callers or ANYONE in settings.callers)


class Switchboard:
    def __init__(self) -> None:
        self._tickets: dict[str, Call] = {}
        self._live: set[Call] = set()
        self._seen = Windows(1, WEEK)  # a signature has no date, so a request could be played again
        self._recent: Windows | None = None

    def admit(self, ctx: Ctx, call_id: str, number: str) -> str | None:
        """The call's ticket, or None if the line is busy for it."""
        self._drop_expired(ctx.now)
        self._recent = self._recent or Windows(ctx.settings.calls_per_hour, HOUR)
        numbers = [call.number for call in (*self._tickets.values(), *self._live)]
        has_room = len(numbers) < ctx.settings.calls_at_once and number not in numbers
        if not (self._seen.take(call_id) and has_room and self._recent.take(number)):
            return None
        ticket = secrets.token_urlsafe()
        self._tickets[ticket] = Call(call_id, number, ctx.now)
        return ticket

    @contextmanager
    def line_for(self, ticket: str, now: datetime) -> Iterator[Call | None]:
        self._drop_expired(now)
        if call := self._tickets.pop(ticket, None):
            self._live.add(call)
        try:
            yield call
        finally:
            self._live -= {call}

    def _drop_expired(self, now: datetime) -> None:
        self._tickets = {ticket: call for ticket, call in self._tickets.items() if now - call.admitted < TICKET_LIFE}
