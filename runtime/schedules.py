"""Times as people type them: `in 2h`, `tomorrow 9am`, `every Friday at 9`. What has two readings is asked about."""

from __future__ import annotations

import re
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta
from zoneinfo import ZoneInfo

from cronsim import CronSim

from townhall.runtime.durations import LONGEST, take_duration
from townhall.runtime.errors import UserError
from townhall.runtime.i18n import fixed
from townhall.runtime.plugin.jobs import next_time
from townhall.runtime.store.jobs import ScheduledJob
from townhall.runtime.text import Fixed, code, escape

_WEEKDAYS = ("mon", "tue", "wed", "thu", "fri", "sat", "sun")
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_WEEKDAY = r"(?:(?:mon|tues|wednes|thurs|fri|satur|sun)days?|mon|tues?|wed|thu(?:rs?)?|fri|sat|sun)"
_MONTH = (
    r"(?:jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?|sep(?:t|tember)?"
    r"|oct(?:ober)?|(?:nov|dec)(?:ember)?)"
)
_NTH = r"\d{1,2}(?:st|nd|rd|th)?"
_PART = r"(?:morning|afternoon|evening|night)"
_MORNING_FROM = 8  # "at 9" is in the morning; "at 5" may well not be
_WORDS_AT_THE_END = 14
_DAY = timedelta(days=1)

_DAYS = rf"""
    (?: (?:(?:every|each)\ (?P<repeat>
              day | week\ ?days? | weekends? | (?={_PART}) | month\ on\ the\ {_NTH}
            | (?:week\ on\ )?{_WEEKDAY}(?:(?:,?\ and\ |,\ ?|/){_WEEKDAY}\b)*) | ^(?P<daily>daily))
      | (?P<near>today | tomorrow | (?:the\ )?day\ after\ tomorrow | to(?=night) | this(?=\ {_PART}))
      | (?:on\ )?(?:
            (?:(?P<stated>{_WEEKDAY}),?\ )?(?:
                (?P<iso>\d{{4}}-\d\d?-\d\d?)(?:T(?=\d))?
              | (?P<figures>\d\d?/\d\d?(?:/\d{{4}})? | \d\d?\.\d\d?\.(?:\d{{4}})?)
              | (?P<named>(?:the\ )?{_NTH}\.?\ (?:of\ )?{_MONTH} | {_MONTH}\.?\ (?:the\ )?{_NTH}(?![:.]?\d))
                (?:,?\ (?P<year>20\d\d))?)
          | (?:(?P<next>next\ )|this\ )?(?P<weekday>{_WEEKDAY}))
    ) (?:\ ?(?P<part>{_PART}))? (?:(?<=\dT)|(?![\w'’/-]))
"""
_CLOCK = rf"""
    (?: (?:at\ )?(?P<word>noon|midday|midnight)
      | (?:at\ |@\ ?|(?=\d\d?(?::\d\d|(?:\.\d\d)?\ ?(?:[ap]\.?m\b|o['’]?clock))))
        (?P<hour>\d\d?)(?:[:.h](?P<minute>\d\d)(?::00)?)?(?:\ ?o['’]?clock)?
        (?:\ ?(?P<half>[ap])\.?m\b\.? | \ (?:in\ the|at)\ (?P<part>{_PART}))?
    ) (?![\w'’]|[:.]\d)
"""
_ZONE = r"(?:(?i:utc|gmt|[ecmp][sd]t|ces?t|bst|[ij]st|ae[sd]t)|[ECMP]T|[A-Z][a-z]+/[A-Z]\w+)(?:[+-]\d+)?\b|[+-]\d\d:"
# Words beside a time that would change its meaning, were they understood.
_UNREAD = (
    rf"\b(?:(?:next|last|this|every(?: other| \d+\w*)?) (?:days?|weeks?|weekend|months?|years?|{_WEEKDAY})"
    r"|the \d\d?(?:st|nd|rd|th)|in (?:\d+|an?) ?(?:days?|weeks?|months?))\b(?!['’])"
)
_UNREAD_AFTER = rf"(?i)(?:on )?{_UNREAD}|(?:until|except|starting (?:on|from|next|tomorrow|{_WEEKDAY}))\b"
_UNREAD_BEFORE = rf"(?i)(?:{_UNREAD}|\b(?:every|other|last|first|before|after|until))$"
_CRON_LINE = r"(?:cron )?[\"`]?((?:[\d*][\d*/,-]* +){2}(?:[\w*/,#-]+ +){2}[\w*/,#-]+)[\"`]?(?:\s+|$)"


@dataclass(frozen=True, slots=True)
class Schedule:
    """The arguments of `ctx.jobs.schedule`. `at` is the first time."""

    at: datetime
    cron: str | None = None
    every: timedelta | None = None

    def shortest_gap(self) -> timedelta | None:
        """The least time between two runs; None for what runs once."""
        if self.cron is None:
            return self.every
        # The runs of one day show every gap that is shorter than a day.
        zone, gap = ZoneInfo("UTC"), LONGEST
        run = first = next_time(self.cron, None, self.at, zone) or self.at
        while run - first < _DAY and (later := next_time(self.cron, None, run, zone)):
            run, gap = later, min(gap, later - run)
        return gap

    @classmethod
    def of(cls, job: ScheduledJob) -> Schedule:
        return cls(job.due, job.cron, timedelta(seconds=job.every) if job.every else None)

    def describe(self, zone: ZoneInfo) -> Fixed:
        """The next time by the local clock, and how it repeats."""
        local = self.at.astimezone(zone)
        at = f"{local:%a} {local.day} {local:%b %Y, %H:%M} ({zone.key})"
        if self.cron:
            words = CronSim(self.cron, local).explain()
            return fixed("{at}, repeating {rule}", at=at, rule=words[0].lower() + words[1:])
        if self.every:
            return fixed("{at}, then every {length}", at=at, length=_spelt(self.every))
        return escape(at)


def _spelt(length: timedelta) -> str:
    seconds = length.seconds
    counts = {"d": length.days, "h": seconds // 3600, "m": seconds // 60 % 60, "s": seconds % 60}
    return "".join(f"{count}{unit}" for unit, count in counts.items() if count)


def take_schedule(text: str, now: datetime, zone: ZoneInfo) -> tuple[Schedule, str]:
    """The schedule that `text` starts or ends with, and the other words. A `UserError` says what is unclear."""
    text, local = text.strip(), now.astimezone(zone)
    endings = [word.start() for word in re.finditer(r"(?<=\s)\S", text)][-_WORDS_AT_THE_END:]
    for start in (0, *endings):
        phrase, rest = _take_phrase(text[start:])
        if phrase and phrase.clock and (named := re.match(_ZONE, rest)):
            if named[0].casefold() not in (zone.key.casefold(), local.strftime("%Z").casefold()):
                raise UserError(fixed("I read times in {zone} here. Give the time in that zone.", zone=zone.key))
            rest = rest[named.end() :].lstrip(",: ")
        if phrase and not (start and rest.strip(".!")):
            rest = text[:start].rstrip(", \n") if start else rest
            if unread := re.search(_UNREAD_BEFORE, rest[-40:]) if start else re.match(_UNREAD_AFTER, rest):
                words = code(unread[0])
                raise UserError(fixed("I can't read {words} in a time. If it is text, put it in quotes.", words=words))
            return phrase.schedule(local, zone), rest
    raise UserError(
        fixed(
            "I can't tell when. Write a time such as `in 2h`, `tomorrow 9am`, `5 March 17:30` or `every Friday at 9`."
        )
    )


@dataclass(frozen=True, slots=True)
class _Phrase:
    days: re.Match[str] | None = None
    clock: re.Match[str] | None = None
    delay: timedelta | None = None
    every: timedelta | None = None
    cron: str | None = None

    def schedule(self, now: datetime, zone: ZoneInfo) -> Schedule:
        if self.cron:
            return _repeating(self.cron, now, zone)
        if length := self.every or self.delay:
            if not self.clock:
                return Schedule(now.astimezone(UTC) + length, every=self.every)
            if self.every or length % _DAY:
                raise UserError(fixed("Give a length of time or a time of day, as in `every 2h` or `every day at 9`."))
        if not self.clock:
            raise UserError(fixed("At what time? Add one after the day, as in `tomorrow 9am` or `Friday at 17:30`."))
        days = self.days.groupdict("") if self.days else {}
        part = days.get("part", "").lower() or (self.clock["part"] or "").lower()
        clock = _time_of_day(self.clock, part, None if days or self.delay else now.time())
        if days and self.days and (self.days["repeat"] is not None or days["daily"]):
            return _repeating(f"{clock.minute} {clock.hour} {_cron_days(days['repeat'].lower())}", now, zone)
        dates = [now.date() + self.delay] if self.delay else _dates(days, now.date())
        # Midnight, and the small hours of a night, belong to the day that they end.
        overnight = (self.clock["word"] or "").lower() == "midnight" or (part == "night" and clock.hour < 12)
        shift = _DAY if overnight and days else timedelta()
        times = [datetime.combine(day + shift, clock, zone).astimezone(UTC) for day in dates]
        if (at := next((at for at in times if at > now), None)) is None:
            raise UserError(fixed("That time has passed: it is {now} here.", now=f"{now:%a %d %b %Y, %H:%M %Z}"))
        day = at.astimezone(zone) - shift
        if days.get("stated") and days["stated"][:3].lower() != _WEEKDAYS[day.weekday()]:
            raise UserError(fixed("{date} is a {weekday}.", date=f"{day.day} {day:%B %Y}", weekday=f"{day:%A}"))
        if at - now > LONGEST:
            raise UserError(fixed("That is more than ten years away."))
        return Schedule(at)


def _take_phrase(text: str) -> tuple[_Phrase | None, str]:
    if (line := re.match(_CRON_LINE, text)) and (text.startswith("cron ") or "*" in line[1]):
        return _Phrase(cron=" ".join(line[1].split())), text[line.end() :]
    days, rest = _take(_DAYS, text)
    if not days:
        repeats, length, rest = _take_length(text)
        if length:
            clock, after = _take(_CLOCK, rest) if rest.lower().startswith("at ") else (None, rest)
            return _Phrase(None, clock, None if repeats else length, length if repeats else None), after
    clock, rest = _take(_CLOCK, rest)
    if clock and not days:
        days, rest = _take(_DAYS.replace("^", "(?!)"), rest)  # in "at 9 daily standup", "daily" is the text's
    return _Phrase(days, clock) if days or clock else None, rest


def _take(pattern: str, text: str) -> tuple[re.Match[str] | None, str]:
    found = re.match(pattern.replace(r"\ ", r"(?:\s+)"), text, re.IGNORECASE | re.VERBOSE)
    return found, re.sub(r"^[\s,:]+", "", text[found.end() :]) if found else text


def _take_length(text: str) -> tuple[bool, timedelta | None, str]:
    start = re.match(r"(?:(every|each)\s+|in\s+|after\s+)?(?:(half an hour)|(an?\s+|one\s+)?)", text, re.IGNORECASE)
    assert start
    rest = text[start.end() :]
    counted = "30m" if start[2] else "1 " if start[3] or (start[1] and not rest[:1].isdigit()) else ""
    try:
        length, rest = take_duration(counted + rest)
    except ValueError:
        raise UserError(fixed("A duration must be between one second and ten years.")) from None
    if length and (half := re.match(r"and a half\b\s*", rest, re.IGNORECASE)):
        raise UserError(fixed("Write {half} in figures, as in `1h30m`.", half=code(half[0])))
    rest = re.sub(r"(?i)^from now\b\s*", "", rest)
    return bool(start[1]), length, rest if length else text


def _time_of_day(clock: re.Match[str], part: str, now: time | None) -> time:
    """`now` is given when no day was, so that the next such hour might be meant."""
    if clock["word"]:
        return time(0 if clock["word"].lower() == "midnight" else 12)
    hour, minute, half = int(clock["hour"]), int(clock["minute"] or 0), (clock["half"] or "").lower()
    if hour > 23 or minute > 59 or (half == "a" and hour > 12):
        raise UserError(fixed("{typed} is not a time of day.", typed=code(clock[0])))
    if half or (part and 1 <= hour <= 12 and not clock["hour"].startswith("0")):
        is_early = half == "a" if half else part == "morning" or (part == "night" and hour % 12 < 5)
        return time(hour % 12 + (0 if is_early else 12), minute)
    if 1 <= hour < 12 and not clock["hour"].startswith("0"):
        morning, evening = time(hour, minute), time(hour + 12, minute)
        if hour < _MORNING_FROM or (now and morning <= now < evening):
            shown = f"{hour}:{minute:02}" if minute else hour
            raise UserError(fixed("Is that {time}am or {time}pm? Write one of them.", time=shown))
    return time(hour, minute)


def _dates(days: dict[str, str], today: date) -> list[date]:
    """The dates that the words can mean. The first that is still to come is taken."""
    if not days:
        return [today, today + _DAY]
    if near := days["near"].lower():
        return [today + _DAY * (("tomorrow" in near) + ("after" in near))]
    if days["weekday"]:
        ahead = (_WEEKDAYS.index(days["weekday"][:3].lower()) - today.weekday()) % 7
        coming = today + _DAY * (ahead or (7 if days["next"] else 0))
        if days["next"] and coming.weekday() > today.weekday():
            raise _two_dates(coming, coming + 7 * _DAY)
        return [coming, coming + 7 * _DAY]
    typed = days["iso"] or days["figures"] or days["named"]
    numbers = [int(number) for number in re.findall(r"\d+", f"{typed} {days['year']}")]
    if days["named"]:
        numbers.insert(1, next(n for n, name in enumerate(_MONTHS, 1) if name in typed.lower()))
    day, month, *year = reversed(numbers) if days["iso"] else numbers
    if "/" in typed and month > 12:
        day, month = month, day
    elif "/" in typed and 1 <= day <= 12 and month and day != month:
        raise _two_dates(date(today.year, month, day), date(today.year, day, month))
    dates = []
    for candidate in year or range(today.year, today.year + 5):  # far enough for 29 February
        with suppress(ValueError):
            dates.append(date(max(1970, min(candidate, today.year + 20)), month, day))
    if not dates:
        raise UserError(fixed("There is no such date as {typed}.", typed=code(typed)))
    return dates


def _two_dates(one: date, other: date) -> UserError:
    one_text, other_text = (f"{day.day} {day:%B}" for day in (one, other))
    return UserError(fixed("Is that {one} or {other}? Write one of them.", one=one_text, other=other_text))


def _cron_days(repeat: str) -> str:
    if nth := re.search(r"\d+", repeat):
        if int(nth[0]) > 28:
            raise UserError(fixed("Not every month has that day. Choose one up to the 28th."))
        return f"{int(nth[0])} * *"
    if named := re.findall(rf"\b{_WEEKDAY}\b", repeat):
        return f"* * {','.join(name[:3] for name in named)}"
    return "* * sat,sun" if repeat.startswith("weekend") else "* * mon-fri" if repeat.startswith("week") else "* * *"


def _repeating(cron: str, now: datetime, zone: ZoneInfo) -> Schedule:
    with suppress(ValueError):
        if at := next_time(cron, None, now.astimezone(UTC), zone):
            return Schedule(at, cron)
    raise UserError(fixed("{cron} is not a cron line that ever comes round.", cron=code(cron)))
