"""The History page's window, axis and bars."""

from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest

from oarlock.errors import InvalidInput
from oarlock.v1 import observer_pb2 as pb
from oarlock_cli.console.pages.history import chart
from oarlock_cli.console.pages.history.axis import ticks
from oarlock_cli.console.pages.history.window import Window, default_preset
from oarlock_cli.output.local_time import LocalTime
from tests.support.cli import stories
from tests.support.cli.builders import START

NOW = datetime(2026, 11, 2, 12, tzinfo=UTC)
TIMES = LocalTime(NOW, UTC)


def clocks(query):
    return tuple(
        text and text.removeprefix("2026-11-02T").removesuffix(":00Z") for text in query.values()
    )


@pytest.mark.parametrize(
    ("start", "end", "move", "expected"),
    [
        ("1h", "", Window.zoomed_in, ("11:15", "11:45")),
        ("1h", "", Window.zoomed_out, ("7200s", None)),
        ("1h", "", Window.earlier, ("10:30", "11:30")),
        ("1h", "", Window.later, ("1h", None)),
        ("08:00", "09:00", Window.zoomed_out, ("07:30", "09:30")),
        ("11:00", "12:00", Window.zoomed_out, ("10:00", "12:00")),
        ("08:00", "09:00", Window.later, ("08:30", "09:30")),
        ("10:45", "11:45", Window.later, ("1h", None)),
        ("08:00", "08:15", Window.following, ("15m", None)),
        ("08:00:00", "08:00:05", Window.zoomed_in, ("08:00", "08:00:05Z")),
        ("366d", "", Window.zoomed_out, ("31622400s", None)),
    ],
    ids=[
        "zooming in stops following",
        "zooming out goes on following",
        "earlier",
        "there is nothing later than now",
        "out from the middle",
        "out, but not into the future",
        "later",
        "reaching the present follows",
        "following keeps the length",
        "the shortest",
        "the longest",
    ],
)
def test_where_a_button_leads(start, end, move, expected):
    assert clocks(move(Window.parse(start, end, TIMES))) == expected


@pytest.mark.parametrize(
    ("start", "end", "words"),
    [
        ("soon", "", "`from` 'soon' is not a time"),
        ("2026-11-02 09:00", "2026-11-02 08:00", "`from` .* must be before `to`"),
        ("400d", "", "over 366 days"),
        ("", "0001-01-01T00:10:00Z", "too far from now"),
    ],
)
def test_a_bad_period_is_refused_with_its_cause(start, end, words):
    with pytest.raises(InvalidInput, match=words):
        Window.parse(start, end, TIMES)


@pytest.mark.parametrize(
    ("moment", "middle"),
    [
        (NOW - timedelta(hours=1), NOW - timedelta(hours=1)),
        (datetime.max.replace(tzinfo=UTC), NOW),
        (datetime.min.replace(tzinfo=UTC), datetime(1971, 1, 1, tzinfo=UTC)),
    ],
)
def test_the_link_of_any_time_leads_to_a_valid_period(moment, middle):
    window = Window.parse(*Window.parse("1h", "", TIMES).around(moment).values(), TIMES)
    assert window.percent(middle) == 50


def test_ticks_cross_the_new_year():
    times = LocalTime(datetime(2027, 1, 1, 0, 2, tzinfo=UTC), UTC)
    window = Window.parse("23:57", "", times)
    labels = [tick.label for tick in ticks(window, times) if tick.label]
    assert labels == ["23:58", "23:59", "Jan 1", "00:01"]
    assert chart.period(window, times) == "2026-12-31 23:57:00 to now"


@pytest.mark.parametrize(("minutes", "preset"), [(2, "5m"), (6, "15m"), (9999, "1h"), (None, "1h")])
def test_a_young_history_begins_with_a_short_window(minutes, preset):
    assert default_preset(minutes and NOW - timedelta(minutes=minutes), NOW) == preset


@pytest.mark.parametrize(
    ("start", "end", "zone", "labels"),
    [
        (
            "02T11:00:03",
            "02T11:00:33",
            "UTC",
            "11:00:05 11:00:10 11:00:15 11:00:20 11:00:25 11:00:30",
        ),
        ("02T11:00:00", "02T12:00:00", "UTC", "11:10 11:20 11:30 11:40 11:50"),
        ("01T12:00:00", "02T12:00:00", "UTC", "18:00 Nov 2 06:00"),
        ("02T06:00:00", "02T12:00:00", "Asia/Kolkata", "12:00 13:00 14:00 15:00 16:00 17:00"),
        ("01T04:30:00", "01T08:30:00", "America/New_York", "01:00 01:00 02:00 03:00"),
        ("01T01:00:00", "02T01:00:00", "America/New_York", "Nov 1 06:00 12:00 18:00"),
    ],
    ids=["seconds", "the ends", "midnight", "half an hour off", "a repeated hour", "a long day"],
)
def test_ticks_are_at_round_times_of_the_readers_clock(start, end, zone, labels):
    times = LocalTime(NOW, ZoneInfo(zone))
    found = ticks(Window.parse(f"2026-11-{start}Z", f"2026-11-{end}Z", times), times)
    assert " ".join(tick.label for tick in found if tick.label) == labels


def minute(number):
    return START + timedelta(minutes=number)


def drawn(now=100, **response):
    window = Window(minute(0), minute(100), minute(now))
    return chart.draw(pb.ListLanesResponse(**response), window, LocalTime(minute(now), UTC))


@pytest.mark.parametrize(
    ("start", "end", "now", "expected"),
    [
        (0, 100, 100, (0, 100, "Ready\nthroughout this period")),
        (10, 35, 100, (10, 25, "Ready\nfrom 10:10:00 until 10:35:00 (25m)")),
        (0, 35, 100, (0, 35, "Ready\nuntil 10:35:00")),
        (10, 100, 40, (10, 30, "Ready\nfrom 10:10:00 (30m)")),
        (100, 100, 100, (99.7, 0.3, "Ready\nfrom 11:40:00 (0s)")),
    ],
    ids=["all", "part", "began before", "not into the future", "a moment stays visible"],
)
def test_a_bar_claims_only_what_the_window_shows(start, end, now, expected):
    span = {"state": pb.LANE_STATE_READY, "start_time": minute(start), "end_time": minute(end)}
    (bar,) = drawn(now, groups=[{"lanes": [{"spans": [span]}]}]).groups[0].lanes[0].bars
    assert (bar.x, bar.width, bar.tip) == expected


def test_gaps_that_overlap_are_one_band_and_those_of_writes_are_none():
    gaps = stories.gap(20, 30, "Pod") + stories.gap(25, 40, "Event") + stories.gap(60, 70, "Write")
    bands = drawn(gaps=gaps, history_start_time=minute(10)).bands
    assert [(band.look.name, band.x, band.width) for band in bands] == [
        ("before", 0, 10),
        ("gap", 20, 20),
    ]
    assert "changes to Events and Pods may be missing" in bands[1].tip


@pytest.mark.parametrize(
    ("pod", "workload", "label"),
    [
        ("postgres-0", "postgres", "postgres-0"),
        ("checkout-7f46d5c668-4pmzc", "checkout", "…-7f46d5c668-4pmzc"),
        ("hello-00003-deployment-87dbf4976-hbnqj", "hello", "…-00003-deploym…-hbnqj"),
        ("a-very-long-name-of-a-bare-pod-7", "", "…-name-of-a-bare-pod-7"),
    ],
)
def test_a_long_name_keeps_its_end(pod, workload, label):
    assert chart.short_name(pod, workload) == label
