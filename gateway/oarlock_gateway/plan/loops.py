"""Noticing writes that will never settle."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from oarlock.keys import Key
from oarlock.objects import fingerprint
from oarlock_gateway.cache.change import Change
from oarlock_gateway.plan.agenda import Job
from oarlock_gateway.plan.objects.overlay import content

SAME_VALUE = 3
"""A key that has to give a field the same value this often is being undone."""
ANY_VALUE = 20
"""One that changes a field this often is counting, or being outbid."""

_EXISTENCE = ""
"""In place of a field, where the object comes or goes."""


class Loop(NamedTuple):
    object: Key
    fields: list[str]
    jobs: set[Job]
    """Those that keep changing the fields."""


class Loops:
    def __init__(self) -> None:
        self._values: defaultdict[tuple[Key, str], dict[Job, Counter[str]]] = defaultdict(dict)
        """For each field of each object, how often each key has given it each value."""

    def after(self, job: Job, changes: Sequence[Change]) -> Loop | None:
        """Take the changes of one run. Returns the loop that they show, if they do."""
        given = {(change.key, at): value for change in changes for at, value in _fields(change)}
        looping = []
        for place, value in given.items():
            values = self._values[place].setdefault(job, Counter())
            values[digest := fingerprint(value)] += 1
            if values[digest] >= SAME_VALUE or values.total() >= ANY_VALUE:
                looping.append(place)
        if not looping:
            return None
        key = min(looping)[0]
        fields = sorted(at for each, at in looping if each == key)
        writers = (self._values[key, at].items() for at in fields)
        jobs = {writer for each in writers for writer, values in each if values.total() > 1}
        return Loop(key, [at for at in fields if at != _EXISTENCE], jobs)


def _fields(change: Change) -> Iterator[tuple[str, Any]]:
    if not (change.old and change.new):
        yield _EXISTENCE, bool(change.new)
        return
    for at, value in _differences(content(change.old.object), content(change.new.object), ""):
        if at != ".metadata.generation":
            yield at.removeprefix("."), value


def _differences(old: Any, new: Any, at: str) -> Iterator[tuple[str, Any]]:
    """Each field that differs, with its new value. A map that is absent counts as empty."""
    if old == new:
        return
    if isinstance(old, dict | None) and isinstance(new, dict | None) and (old or new):
        old, new = old or {}, new or {}
        for name in old | new:
            yield from _differences(old.get(name), new.get(name), f"{at}.{name}")
    elif isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        for index, (before, after) in enumerate(zip(old, new, strict=True)):
            yield from _differences(before, after, f"{at}[{index}]")
    else:
        yield at, new
