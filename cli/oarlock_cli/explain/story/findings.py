"""One line of a summary, and the words for when something happened."""

from collections.abc import Sequence
from datetime import datetime, timedelta
from enum import IntEnum
from typing import NamedTuple

from oarlock_cli.explain.story.entries import Entry
from oarlock_cli.output.local_time import LocalTime


class Weight(IntEnum):
    """Which lines stay in a summary that is too long."""

    ROUTINE = 1
    NOTABLE = 2
    ESSENTIAL = 3


class Finding(NamedTuple):
    entry: Entry
    """The record that gives it its place in the story."""
    text: str
    weight: Weight
    style: str = ""


def between(start: datetime, end: datetime, times: LocalTime) -> str:
    first, last = times.short(start), times.short(end)
    return f"at {first}" if first == last else f"from {first} to {last}"


def repeats(entries: Sequence[Entry], times: LocalTime) -> str:
    """Such as `at 02:10`, or `9 times from 02:10 to 02:25`."""
    total = sum(entry.count for entry in entries)
    when = between(entries[0].time, entries[-1].time, times)
    return f"{total} times {when}" if total > 1 else when


def runs(entries: Sequence[Entry], pause: timedelta) -> list[list[Entry]]:
    """Split wherever there was no record for longer than `pause`."""
    found: list[list[Entry]] = []
    end = None
    for entry in entries:
        if end is None or entry.time - end > pause:
            found.append([])
        found[-1].append(entry)
        end = max(end or entry.end, entry.end)
    return found
