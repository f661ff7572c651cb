"""One line of a summary, and the words for when something happened."""

from collections.abc import Sequence
from datetime import datetime, timedelta
from enum import IntEnum, StrEnum, auto
from typing import NamedTuple

from oarlock_cli.facts.story import phrases
from oarlock_cli.facts.story.entries import Entry
from oarlock_cli.output.local_time import LocalTime

_LONGEST_MESSAGE = 160


class Weight(IntEnum):
    """Which lines stay in a summary that is too long."""

    ROUTINE = 1
    NOTABLE = 2
    ESSENTIAL = 3


class Tone(StrEnum):
    PLAIN = auto()
    GOOD = auto()
    WARN = auto()
    BAD = auto()
    MILESTONE = auto()
    """A creation, a rollout or a deletion."""
    ASIDE = auto()


class Finding(NamedTuple):
    entry: Entry
    """The record that gives it its place in the story."""
    text: str
    weight: Weight
    tone: Tone = Tone.PLAIN


def at(entry: Entry, times: LocalTime) -> str:
    """Such as `at 02:10` or, if it was only noticed then, `at or before 02:10`."""
    return f"{'at or before' if entry.found_late else 'at'} {times.short(entry.time)}"


def between(start: datetime, end: datetime, times: LocalTime) -> str:
    first, last = times.short(start), times.short(end)
    return f"at {first}" if first == last else f"from {first} to {last}"


def during(entries: Sequence[Entry], times: LocalTime) -> str:
    """Such as `at 02:10`, or `from 02:10 to 02:25`."""
    if len(entries) == 1 and entries[0].found_late:
        return at(entries[0], times)
    return between(min(entry.start for entry in entries), entries[-1].time, times)


def repeats(entries: Sequence[Entry], times: LocalTime) -> str:
    """Such as `9 times from 02:10 to 02:25`. With no count if it was once for each object."""
    total = sum(entry.count for entry in entries)
    once_each = total == len({entry.about for entry in entries})
    return during(entries, times) if once_each else f"{total} times {during(entries, times)}"


def with_last_message(text: str, messages: Sequence[str]) -> str:
    text += ", the last" if messages[-1] and len(set(messages)) > 1 else ""
    return phrases.with_message(text, messages[-1], _LONGEST_MESSAGE)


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
