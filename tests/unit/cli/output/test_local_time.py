import time
from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import pytest

from oarlock.errors import InvalidInput
from oarlock_cli.output.local_time import LocalTime

BERLIN = ZoneInfo("Europe/Berlin")
at = datetime.fromisoformat
WEDNESDAY = LocalTime(at("2026-03-04T08:30+01:00"), BERLIN)


@pytest.mark.parametrize(
    ("text", "moment"),
    [
        ("12h", "2026-03-03T20:30+01:00"),
        ("90m", "2026-03-04T07:00+01:00"),
        ("1h30m", "2026-03-04T07:00+01:00"),
        ("2d", "2026-03-02T08:30+01:00"),
        ("1w", "2026-02-25T08:30+01:00"),
        ("-2h", "2026-03-04T06:30+01:00"),
        ("1 hour 5 minutes ago", "2026-03-04T07:25+01:00"),
        ("02:10", "2026-03-04T02:10+01:00"),
        ("2:10:05", "2026-03-04T02:10:05+01:00"),
        ("22:00", "2026-03-03T22:00+01:00"),
        ("10pm", "2026-03-03T22:00+01:00"),
        ("12:15 AM", "2026-03-04T00:15+01:00"),
        ("02:10 UTC", "2026-03-04T02:10Z"),
        ("today", "2026-03-04T00:00+01:00"),
        ("last night", "2026-03-03T18:00+01:00"),
        ("Yesterday  22:00", "2026-03-03T22:00+01:00"),
        ("yesterday at 10pm", "2026-03-03T22:00+01:00"),
        ("22:00 yesterday", "2026-03-03T22:00+01:00"),
        ("sat 18:00", "2026-02-28T18:00+01:00"),
        ("2026-03-01", "2026-03-01T00:00+01:00"),
        ("2026-03-01 02:10", "2026-03-01T02:10+01:00"),
        ("2026-03-01 02:10:05 CET", "2026-03-01T02:10:05+01:00"),
        ("2026-03-01T02:10:05", "2026-03-01T02:10:05+01:00"),
        ("2026-03-01T02:10:05.5Z", "2026-03-01T02:10:05.5Z"),
        ("2026-03-01T02:10:05-05:00", "2026-03-01T07:10:05Z"),
    ],
)
def test_since_is_read_as_people_type_it(text, moment):
    assert WEDNESDAY.period(text, "") == (at(moment), None)


@pytest.mark.parametrize(
    ("since", "until", "start", "end"),
    [
        ("22:00", "02:00", "2026-03-03T21:00Z", "2026-03-04T01:00Z"),
        ("08:00", "09:00", "2026-03-04T07:00Z", "2026-03-04T08:00Z"),
        ("yesterday", "yesterday", "2026-03-02T23:00Z", "2026-03-03T23:00Z"),
        ("2h", "now", "2026-03-04T05:30Z", "2026-03-04T07:30Z"),
        # The clocks showed 02:30 twice on the first of these days, and never on the second.
        ("2025-10-26 02:30", "2025-10-26 02:30", "2025-10-26T00:30Z", "2025-10-26T01:30Z"),
        ("2025-03-30 02:30", "2025-03-30", "2025-03-30T00:30Z", "2025-03-30T22:00Z"),
    ],
)
def test_a_period_takes_in_all_that_its_ends_can_mean(since, until, start, end):
    assert WEDNESDAY.period(since, until) == (at(start), at(end))


@pytest.mark.parametrize(
    ("since", "until", "cause"),
    [
        ("12", "", "--since '12' is not a time"),
        ("", "25:00", "--until '25:00' is not a time"),
        ("13pm", "", "not a time"),
        ("02:10 PST", "", "not a time"),
        ("2026-02-30", "", "not a time"),
        ("0001-01-01", "", "not a time"),
        ("", "9999-12-31", "not a time"),
        ("1h", "2h", r"--since \(2026-03-04 07:30:00 CET\) must be before --until"),
        ("today 22:00", "", "in the future"),
    ],
)
def test_a_bad_period_is_refused_with_its_cause(since, until, cause):
    with pytest.raises(InvalidInput, match=cause):
        WEDNESDAY.period(since, until)


@pytest.mark.parametrize(
    ("moment", "short", "day"),
    [
        ("2026-03-03T23:10Z", "00:10", "Wed 2026-03-04, CET (UTC+01:00)"),
        ("2026-03-03T21:00Z", "yesterday 22:00", "Tue 2026-03-03, CET (UTC+01:00)"),
        ("2025-07-01T10:00Z", "2025-07-01 12:00 CEST", "Tue 2025-07-01, CEST (UTC+02:00)"),
        ("9999-12-31T23:30Z", "9999-12-31 23:30 UTC", "Fri 9999-12-31, UTC"),
    ],
)
def test_times_are_shown_in_the_zone_of_their_day(moment, short, day):
    assert (WEDNESDAY.short(at(moment)), WEDNESDAY.day(at(moment))) == (short, day)


def test_the_systems_zone_is_the_default_and_utc_is_on_request(monkeypatch):
    try:
        with monkeypatch.context() as patch:
            patch.setenv("TZ", "America/New_York")
            time.tzset()
            summer = LocalTime.current().period("2020-07-01 12:00", "").since
            assert summer == datetime(2020, 7, 1, 16, tzinfo=UTC)
            assert LocalTime.current().full(summer) == "2020-07-01 12:00:00 EDT"
            assert LocalTime.current(utc=True).full(summer) == "2020-07-01 16:00:00 UTC"
            patch.setenv("TZ", "America/New_Yrok")
            time.tzset()
            assert LocalTime.current().full(summer) == "2020-07-01 16:00:00 UTC"
    finally:
        time.tzset()


@pytest.mark.parametrize(
    ("since", "until", "words"),
    [
        ("yesterday", "yesterday", "yesterday 00:00 to today 00:00"),
        ("02:10", "03:00", "02:10 to 03:00"),
        ("22:00", "23:00", "yesterday 22:00 to yesterday 23:00"),
        ("22:00", "", "yesterday 22:00 to now"),
    ],
)
def test_a_period_that_ends_on_another_day_says_so(since, until, words):
    assert WEDNESDAY.span(*WEDNESDAY.period(since, until)) == words
