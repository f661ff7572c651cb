"""When windows and freezes are open, also on the nights when the clocks change."""

import calendar
import itertools
import random
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

import pytest
from cronsim import CronSim

from oarlock.errors import InvalidInput
from oarlock_transition_rule.model.policy.schedule import parse_schedule
from tests.support.transition_rule.gates import between, every


def schedule(*periods, zone="Europe/Berlin"):
    return parse_schedule({"timeZone": zone, "periods": periods})


def seconds(text):
    return text and datetime.fromisoformat(text).timestamp()


def open_spans(periods, start, end):
    """Follows `until` from one change to the next, and gives the times of day in UTC."""
    found, now = [], seconds(start)
    while now is not None and now < seconds(end):
        state = schedule(*periods).at(now)
        assert schedule(*periods).at(state.until - 0.001)[:2] == state[:2]
        if state.is_open:
            times = (datetime.fromtimestamp(each, ZoneInfo("UTC")) for each in (now, state.until))
            found.append("-".join(f"{time:%H:%M}" for time in times))
        now = state.until
    return found


# Berlin's clocks change at 01:00 UTC: from 02:00 to 03:00 in spring, and back in autumn.
SPRING = ("2027-03-27T18:00Z", "2027-03-28T06:00Z")
AUTUMN = ("2027-10-30T18:00Z", "2027-10-31T06:00Z")
NIGHTS = {
    "spring: a skipped start moves to the hour's end": (SPRING, "30 2 * * *", "1h", "01:00-02:00"),
    "spring: a duration is elapsed time": (SPRING, "0 22 * * *", "6h", "21:00-03:00"),
    "spring: a later start keeps its local time": (SPRING, "0 4 * * *", "1h", "02:00-03:00"),
    "spring: each minute, with no gap": (SPRING, "* 1-3 * * *", "1m", "00:00-02:00"),
    "autumn: a repeated start fires once": (AUTUMN, "30 2 * * *", "20m", "00:30-00:50"),
    "autumn: it closes in the repeated hour": (AUTUMN, "30 2 * * *", "1h", "00:30-01:30"),
    "autumn: a duration is elapsed time": (AUTUMN, "0 22 * * *", "6h", "20:00-02:00"),
    "autumn: a later start keeps its local time": (AUTUMN, "0 4 * * *", "1h", "03:00-04:00"),
    "autumn: each minute of both passes": (AUTUMN, "* 2 * * *", "1m", "00:00-02:00"),
}


@pytest.mark.parametrize(("night", "cron", "duration", "wanted"), NIGHTS.values(), ids=NIGHTS)
def test_both_nights_on_which_the_clocks_change(night, cron, duration, wanted):
    assert open_spans([every(cron, duration)], *night) == [wanted]


def test_an_ambiguous_local_time_is_read_with_the_offset_from_before_the_change():
    autumn = schedule(between("2027-10-31T02:30", "2027-10-31T03:00"))
    assert autumn.at(0).until == seconds("2027-10-31T00:30Z")
    assert autumn.at(seconds("2027-10-31T00:30Z")).until == seconds("2027-10-31T02:00Z")
    spring = schedule(between("2027-03-28T02:30", "2027-03-28T05:00"))
    assert spring.at(0).until == seconds("2027-03-28T01:30Z")


NIGHTLY = every("0 22 * * mon-thu", "4h")
JANUARY = between("2027-01-01T00:00", "2027-02-01T00:00")
STATES = {
    "before the start": ([NIGHTLY], "01-11T21:59:59.9", False, "2027-01-11 22:00"),
    "it includes its start": ([NIGHTLY], "01-11T22:00", True, "2027-01-12 02:00"),
    "and not its end": ([NIGHTLY], "01-12T02:00", False, "2027-01-12 22:00"),
    "over the weekend": ([NIGHTLY], "01-15T03:00", False, "2027-01-18 22:00"),
    "an end between minutes": (
        [every("0 9 * * *", "90s")],
        "01-11T09:00",
        True,
        "2027-01-11 09:01:30",
    ),
    "short spans of each minute": (
        [every("* * * * *", "30s")],
        "01-11T09:07:40",
        False,
        "2027-01-11 09:08",
    ),
    "the nearest of several": (
        [NIGHTLY, every("0 12 * * *", "1h")],
        "01-11T09:00",
        False,
        "2027-01-11 12:00",
    ),
    "adjoining": ([NIGHTLY, every("0 2 * * *", "1h")], "01-11T23:00", True, "2027-01-12 03:00"),
    "one inside another": ([NIGHTLY, JANUARY], "01-11T23:00", True, "2027-02-01 00:00"),
    "a chain of both forms": (
        [JANUARY, every("0 20 31 1 *", "8h"), between("2027-02-01T03:00", "2027-02-02T00:00")],
        "01-11T09:00",
        True,
        "2027-02-02 00:00",
    ),
    "days that adjoin": ([every("0 0 * * sat-7", "24h")], "01-16T09:00", True, "2027-01-18 00:00"),
    "one that overlaps itself": (
        [every("0 9-17 * * *", "3h")],
        "01-11T09:00",
        True,
        "2027-01-11 20:00",
    ),
    "every minute of a month": (
        [every("* * * 1 *", "1m")],
        "01-01T00:00",
        True,
        "2027-02-01 00:00",
    ),
    "a long duration": ([every("0 0 29 2 *", "8760h")], "01-11T09:00", False, "2028-02-29 00:00"),
    "a distant end": (
        [between("2020-01-01T00:00", "2999-01-01T00:00")],
        "01-11T09:00",
        True,
        "2999-01-01 00:00",
    ),
    "fifty in a row": (
        [
            between(f"{year}-01-01T00:00", f"{year + 1}-01-01T00:00")
            for year in range(2076, 2026, -1)
        ],
        "01-11T09:00",
        True,
        "2077-01-01 00:00",
    ),
}


@pytest.mark.parametrize(("periods", "now", "is_open", "until"), STATES.values(), ids=STATES)
def test_the_state_and_when_it_changes(periods, now, is_open, until):
    parsed = schedule(*periods)
    state = parsed.at(seconds(f"2027-{now}+01:00"))
    assert (state.is_open, state.changes) == (is_open, True)
    assert parsed.local_time(state.until) == f"{until} Europe/Berlin"


def test_a_state_may_last_for_good():
    now = seconds("2028-01-01T00:00Z")
    assert schedule(JANUARY).at(now)[:2] == (False, None)
    assert schedule(between("0001-01-01T00:00", "9999-12-31T23:59")).at(now)[:2] == (True, None)


ENDLESS = {
    "every minute": [every("* * * * *", "1m")],
    "for a century": [every("0-59 * * * *", "876000h")],
    "seldom, for a century": [every(f"{n} 0 * 2 mon#5", "876000h") for n in range(50)],
    "fifty that take turns": [every(f"{n} * * * *", "11m") for n in range(50)],
}


@pytest.mark.parametrize("periods", ENDLESS.values(), ids=ENDLESS)
def test_looking_for_an_end_is_bounded_and_not_repeated(periods, monkeypatch):
    """It counts the months that are looked at."""
    parsed, now, months = schedule(*periods), seconds("2027-01-11T09:00Z"), itertools.count()
    real = calendar.monthrange
    monkeypatch.setattr(calendar, "monthrange", lambda *args: (next(months), real(*args))[1])
    state = parsed.at(now)
    assert (state.is_open, state.changes) == (True, False)
    assert state.until > now + 86400
    first = next(months)
    assert 0 < first < 10_000
    assert schedule(*periods).at(now + 1) == state
    assert next(months) == first + 1


def every_start(cron, clock):
    """By watching the clock, which is a list of each minute's Unix seconds and local time."""
    fields = CronSim(cron, clock[0][1])
    is_fixed = not any(field.startswith("*") for field in cron.split()[:2])

    def is_due(local):
        hour_and_minute = local.hour in fields.hours and local.minute in fields.minutes
        return hour_and_minute and fields.match_day(local.date())

    for (_, before), (now, local) in itertools.pairwise(clock):
        jump = (local - before) // timedelta(minutes=1)  # in one zone, Python ignores offsets
        passed = [before + timedelta(minutes=n + 1) for n in range(jump)]
        if (any(map(is_due, passed)) and not local.fold) if is_fixed else is_due(local):
            yield now


CHANGES = {
    "Europe/Berlin": ("2027-03-28T01:00Z", "2027-10-31T01:00Z"),
    "America/Santiago": ("2027-04-04T03:00Z", "2027-09-05T04:00Z"),  # at midnight
    "Africa/Cairo": ("2027-04-29T22:00Z", "2027-10-28T21:00Z"),
    "America/Havana": ("2027-03-14T05:00Z", "2027-11-07T05:00Z"),  # midnight is repeated
    "America/Nuuk": ("2027-03-28T01:00Z", "2027-10-31T01:00Z"),  # the day's last hour is skipped
    "Australia/Lord_Howe": ("2027-04-03T15:00Z", "2027-10-02T15:30Z"),  # by half an hour
    "Pacific/Chatham": ("2027-04-03T14:00Z", "2027-09-25T14:00Z"),  # at a quarter to the hour
}


@pytest.mark.parametrize(
    ("zone", "change"), [(zone, change) for zone, both in CHANGES.items() for change in both]
)
def test_it_agrees_with_watching_the_clock(zone, change):
    rng, middle = random.Random(7), int(seconds(change))
    watched = range(middle - 30000, middle + 30000, 60)
    clock = [(now, datetime.fromtimestamp(now, ZoneInfo(zone))) for now in watched]
    for hour, _ in itertools.product(["0", "2", "3", "23", "1-3", "*/3"], range(4)):
        minute = rng.choice(["0", "30", "15,50", "*", "*/20"])
        cron = f"{minute} {hour} * * {rng.choice(['*', 'fri,sun'])}"
        length = 60 * rng.choice([1, 20, 60, 90, 240])
        starts = list(every_start(cron, clock))
        open_at = {now for start in starts for now in range(start, start + length, 60)}
        parsed = schedule(every(cron, f"{length}s"), zone=zone)
        for now in range(middle - 10800, middle + 10800, 840):
            state = parsed.at(now + 30)
            ahead = range(now, watched[-1], 60)
            until = next((t for t in ahead if (t in open_at) != (now in open_at)), watched[-1])
            assert state.is_open == (now in open_at), (cron, length, now)
            assert min(state.until, watched[-1]) == until, (cron, length, now)


FAULTS = {
    "a range that wraps": (every("0 0 * * sat-sun", "1h"), "write 7, as in sat-7"),
    "a nickname": (every("@daily", "1h"), "must have five fields"),
    "seconds": (every("0 0 0 * * *", "1h"), "must have five fields"),
    "an hour too many": (every("0 24 * * *", "1h"), "has a bad hour"),
    "hours past midnight": (every("0 22-2 * * *", "1h"), "0 to 23, and a range from low to high"),
    "a day in full": (every("0 0 * * monday", "1h"), "day-of-week: write .* sun to sat"),
    "a month in full": (every("0 0 1 march *", "1h"), "month: write .* jan to dec"),
    "a time for a minute": (every("22:00 * * * *", "1h"), "minute: write .* 0 to 59"),
    "a question mark": (every("0 0 ? * mon", "1h"), "day-of-month.*: write .* 1 to 31"),
    "no such date": (every("0 0 30 2 *", "1h"), "never fires"),
    "no such weekday": (every("0 0 */31 * mon#3", "1h"), "never fires"),
    "always in the skipped hour": (every("* 2 * 3 0L", "1h"), "never fires"),
    "endless steps": (every("*" + "/1" * 2000 + " * * * *", "1h"), "more than 400 characters"),
    "no duration": (every("0 0 * * *", "0s"), "duration must be more than zero"),
    "a negative one": (every("0 0 * * *", "-1h"), "duration must be more than zero"),
    "no unit": (every("0 0 * * *", "4"), "duration: '4' is not a duration"),
    "an empty period": (between("2027-01-01T00:00", "2027-01-01T00:00"), "is not after from"),
    "an offset": (between("2027-01-01T00:00Z", "2027-01-02T00:00"), "must have no offset"),
    "words": (between("2027-01-01T00:00", "tomorrow"), "until 'tomorrow' is not a local time"),
    "both forms": (NIGHTLY | JANUARY, "either cron and duration, or from and until"),
}


@pytest.mark.parametrize(("period", "words"), FAULTS.values(), ids=FAULTS)
def test_a_bad_period_is_named(period, words):
    with pytest.raises(InvalidInput, match=rf"^periods\[1\]: .*{words}"):
        schedule(NIGHTLY, period)


@pytest.mark.parametrize(
    "zone",
    [
        "",
        "Berlin",
        "Europe",
        "../UTC",
        "/UTC",
        "a\0b",
        "x" * 999,
        "x/" * 999 + "x",
        "localtime",
        "__init__.py/x",
    ],
    ids=lambda zone: repr(zone[:15]),
)
def test_a_bad_zone_is_named(zone):
    with pytest.raises(InvalidInput, match="is not a time zone such as"):
        schedule(NIGHTLY, zone=zone)


@pytest.mark.parametrize("count", [0, 51])
def test_the_number_of_periods_is_limited(count):
    with pytest.raises(InvalidInput, match="1 to 50 items"):
        schedule(*[NIGHTLY] * count)
