"""Times as people type and read them: in their own zone, or in UTC if they ask."""

import os
import re
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta, tzinfo
from typing import NamedTuple, Self

from oarlock import times
from oarlock.errors import InvalidInput

_DAY = timedelta(days=1)
_WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
_UNIT_IN_WORDS = re.compile(r"(?<=[0-9])(?=([smhd]))(?:sec(?:ond)?|min(?:ute)?|hour|hr|day)s?")
_WEEKS = re.compile(r"([0-9]{1,4})w(?:eeks?)?")
_CLOCK = re.compile(
    r"(?:^|[ t])(?:at )?([0-9]{1,2})(?=:| ?[ap]m)(?::([0-9]{2})(?::([0-9]{2}))?)? ?([ap]m)?(?= |$)"
)
_LONGEST_TEXT = 100
_LAST_NIGHT = "yesterday 18:00"


class Period(NamedTuple):
    """From `since` up to, but without, `until`. None leaves that end open."""

    since: datetime | None = None
    until: datetime | None = None


@dataclass(frozen=True)
class LocalTime:
    now: datetime
    zone: tzinfo | None = None
    """None is the system's, whose offset can differ from one moment to another."""

    @classmethod
    def current(cls, *, utc: bool = False) -> Self:
        now = times.now()
        # The C library takes a misspelt `Europe/Berln` for UTC, and calls that zone `Europe`.
        misspelt = os.getenv("TZ", "").startswith(f"{now.astimezone():%Z}/")
        return cls(now, UTC if utc or misspelt else None)

    def period(self, since: str, until: str) -> Period:
        """From the flags. Where a text can mean two moments, the period is the longer one."""
        start = self._parse("--since", since) if since else None
        end = self._parse("--until", until, start) if until else None
        if start and end and start >= end:
            raise InvalidInput(
                f"--since ({self.full(start)}) must be before --until ({self.full(end)})"
            )
        if start and start > self.now:
            raise InvalidInput(f"--since ({self.full(start)}) is in the future")
        return Period(start, end)

    def local(self, moment: datetime) -> datetime:
        try:
            return moment.astimezone(self.zone)
        except (OverflowError, ValueError):  # an Event can claim the year 1 or 9999
            return moment

    def clock(self, moment: datetime) -> str:
        """Such as `02:10:05`, for a line under a `day`."""
        return f"{self.local(moment):%H:%M:%S}"

    def day(self, moment: datetime) -> str:
        """Such as `Sun 2026-03-01, CET (UTC+01:00)`. It also changes when the clocks do."""
        return f"{self.local(moment):%a %Y-%m-%d}, {self.zone_name(moment)}"

    def short(self, moment: datetime) -> str:
        """Such as `02:10`, `yesterday 22:00` or `2026-02-27 22:00`, for a sentence.

        The zone is added only if it is not the present one, which the page must name.
        """
        local, present = self.local(moment), self.local(self.now)
        days = {0: "", 1: "yesterday "}
        day = days.get((present.date() - local.date()).days, f"{local:%Y-%m-%d} ")
        zone = "" if local.utcoffset() == present.utcoffset() else f" {local:%Z}"
        return f"{day}{local:%H:%M}{zone}"

    def span(self, start: datetime, end: datetime | None) -> str:
        """Such as `02:10 to now`, or `yesterday 22:00 to today 02:00`."""
        if not end:
            return f"{self.short(start)} to now"
        first, last, today = (self.local(each).date() for each in (start, end, self.now))
        day = "today " if first != today and last == today else ""
        return f"{self.short(start)} to {day}{self.short(end)}"

    def full(self, moment: datetime) -> str:
        """Such as `2026-03-01 02:10:05 CET`."""
        return f"{self.local(moment):%Y-%m-%d %H:%M:%S %Z}"

    def zone_name(self, moment: datetime) -> str:
        """Such as `CET (UTC+01:00)`, since an abbreviation alone can be ambiguous."""
        name, digits = f"{self.local(moment):%Z}", f"{self.local(moment):%z}"
        offset = f"UTC{digits[:3]}:{digits[3:5]}"
        if not name.isalpha():
            return offset
        return name if offset == "UTC+00:00" and name == "UTC" else f"{name} ({offset})"

    def _parse(self, flag: str, text: str, start: datetime | None = None) -> datetime:
        words = " ".join(text[:_LONGEST_TEXT].lower().split())
        if (flag, words) == ("--since", "last night"):
            words = _LAST_NIGHT
        with suppress(InvalidInput):
            return self.now - _duration(words)
        with suppress(InvalidInput):
            return times.parse_time(words.upper())
        with suppress(ValueError, OverflowError):
            bare = re.sub(r" ?(utc|z)$", "", words)
            reader = self if bare == words else LocalTime(self.now, UTC)
            return reader._day_and_clock(bare, start, is_end=flag == "--until")
        with suppress(ValueError, OverflowError):  # as `full` writes it
            bare, _, zone = words.rpartition(" ")
            moment = self._day_and_clock(bare, start, is_end=flag == "--until")
            if zone == f"{self.local(moment):%Z}".lower():
                return moment
        raise InvalidInput(
            f"{flag} {text[:40]!r} is not a time: write one such as 90m, 2d, 02:10, "
            "'yesterday 22:00', 2026-03-01 or 2026-03-01T02:10:00Z"
        )

    def _day_and_clock(self, words: str, start: datetime | None, *, is_end: bool) -> datetime:
        found = _CLOCK.search(words)
        if not found:
            day = self._date(words)
            return self._moment(day + _DAY if is_end else day, time(), later=False)
        clock = _clock(*found.groups())
        if rest := (words[: found.start()] + words[found.end() :]).strip():
            return self._moment(self._date(rest), clock, later=is_end)
        # The last time that the clock showed this, unless that would end a period before it began.
        day = self._date("today")
        if self._moment(day, clock, later=False) > self.now:
            day -= _DAY
        if start and self._moment(day, clock, later=True) <= start:
            day += _DAY
        return self._moment(day, clock, later=is_end)

    def _date(self, word: str) -> date:
        today = self.local(self.now).date()
        if word in ("today", "yesterday"):
            return today if word == "today" else today - _DAY
        for number, name in enumerate(_WEEKDAYS):
            if word in (name, name[:3]):
                return today - (today.weekday() - number) % 7 * _DAY
        return date.fromisoformat(word)

    def _moment(self, day: date, clock: time, *, later: bool) -> datetime:
        """When the clocks change, a reading can have two meanings."""
        wall = datetime.combine(day, clock, self.zone)
        meanings = [wall.replace(fold=fold).astimezone(UTC) for fold in (0, 1)]
        return max(meanings) if later else min(meanings)


def _duration(words: str) -> timedelta:
    """Also from `now`, `2 hours ago`, `-2h` and `1w`."""
    if words == "now":
        return timedelta()
    text = words.removeprefix("-").removesuffix("ago").replace(" ", "")
    text = _WEEKS.sub(lambda found: f"{int(found[1]) * 7}d", _UNIT_IN_WORDS.sub(r"\1", text))
    return times.parse_duration(text)


def _clock(hour: str, minute: str | None, second: str | None, half: str | None) -> time:
    hours = int(hour)
    if half:
        if not 1 <= hours <= 12:
            raise ValueError(hour)
        hours = hours % 12 + (12 if half == "pm" else 0)
    return time(hours, int(minute or 0), int(second or 0))
