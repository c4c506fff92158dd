"""Which messages a member means by `200`, `3h` or `since monday`, and what about them."""

from __future__ import annotations

import re
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta

from townhall.plugins.summarize.base import MOST_MESSAGES
from townhall.runtime import UserError, fixed, take_duration

USUAL_COUNT = 200
LONGEST_TOPIC = 200
WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")

_LAST = re.compile(r"(?:the )?(?:last|past) ", re.I)
_ONE_UNIT = re.compile(r"(?:hour|day|week|month)\b", re.I)
_COUNT = re.compile(r"(-?\d{1,3}(?:[,.]\d{3})+|-?\d{1,12})(k)?(?: ?(?:messages?|msgs?))?(?:,? |$)", re.I)
_CLOCK = re.compile(r"(?:at )?(\d{1,2})(?:[:.](\d\d))? ?([ap]m)?(?:,? |$)", re.I)
_ABOUT = re.compile(r"^(?:about|on) ", re.I)


@dataclass(frozen=True, slots=True)
class Span:
    count: int = USUAL_COUNT
    after: datetime | None = None
    topic: str = ""


def read_span(period: str, topic: str, now: datetime) -> Span:
    """`now` is in the space's zone. A typed line arrives cut after its first word, so the two are read as one."""
    line = " ".join(f"{period} {topic}".split())
    count, after, rest = _take_period(line, now) if period else (USUAL_COUNT, None, line)
    if not 1 <= count <= MOST_MESSAGES:
        raise UserError(fixed("I can summarize from 1 to {most} messages.", most=MOST_MESSAGES))
    if len(rest) > LONGEST_TOPIC:
        raise UserError(fixed("A topic can have {most} characters at most.", most=LONGEST_TOPIC))
    return Span(count, after, _ABOUT.sub("", rest))


def weekday_named(word: str) -> int | None:
    word = word.casefold().rstrip(".,s")
    return next((day for day, name in enumerate(WEEKDAYS) if len(word) >= 3 and name.startswith(word)), None)


def take_clock(text: str) -> tuple[time | None, str]:
    """The time of day that `text` starts with, if any, and the rest."""
    if found := _CLOCK.match(text):
        hour, half = int(found[1]), (found[3] or "").casefold()
        if half and hour <= 12:
            hour = hour % 12 + (12 if half == "pm" else 0)
        with suppress(ValueError):
            return time(hour, int(found[2] or 0)), text[found.end() :]
    return None, text


def _take_period(line: str, now: datetime) -> tuple[int, datetime | None, str]:
    word, _, rest = line.partition(" ")
    if word.casefold() == "since":
        return MOST_MESSAGES, *_take_start(rest, now)
    if word.casefold() in ("today", "yesterday", *WEEKDAYS):
        return MOST_MESSAGES, *_take_start(line, now)
    amount = line
    if last := _LAST.match(line):
        amount = line[last.end() :]
        amount = f"1 {amount}" if _ONE_UNIT.match(amount) else amount
    start, rest = _take_ago(amount, now)
    if start:
        return MOST_MESSAGES, start, rest
    if count := _COUNT.match(amount):
        return int(re.sub("[,.]", "", count[1])) * (1000 if count[2] else 1), None, amount[count.end() :]
    return USUAL_COUNT, None, line


def _take_ago(text: str, now: datetime) -> tuple[datetime | None, str]:
    try:
        duration, rest = take_duration(text)
    except ValueError:
        raise UserError(fixed("A duration must be between one second and ten years.")) from None
    # In UTC, so that three hours are three real hours when the clocks change.
    return (now.astimezone(UTC) - duration, re.sub(r"^ago\b ?", "", rest)) if duration else (None, text)


def _take_start(text: str, now: datetime) -> tuple[datetime, str]:
    start, rest = _take_ago(text, now)
    if start:
        return start, rest
    word, _, rest = _LAST.sub("", text, count=1).partition(" ")
    day = _day_named(word.casefold().rstrip(","), now.date())
    clock, rest = take_clock(rest if day else text)
    if not day and not clock:
        raise UserError(fixed("Since when? Write a weekday, `yesterday`, a time such as `14:30`, or `2027-01-31`."))
    start = datetime.combine(day or now.date(), clock or time(), now.tzinfo)
    return start - timedelta(days=1) if start > now and not day else start, rest


def _day_named(word: str, today: date) -> date | None:
    if word in ("today", "yesterday"):
        return today - timedelta(days=word == "yesterday")
    if (weekday := weekday_named(word)) is not None:
        return today - timedelta(days=(today.weekday() - weekday) % 7)
    with suppress(ValueError):
        return date.fromisoformat(word)
    return None
