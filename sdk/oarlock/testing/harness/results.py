"""What a test asserts on, and the ways in which the harness fails it."""

import json
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import Any, Literal, NamedTuple

from oarlock.attention import Attention
from oarlock.context import Remark
from oarlock.errors import one_line
from oarlock.keys import Key, Object
from oarlock.queries import Query

Changes = dict[str, tuple[Any, Any]]
"""By field, such as `spec.replicas`: one value and the other. None means absent."""

_FIELDS_SHOWN = 8


class NotSettled(AssertionError):
    """A key keeps running, or keeps failing."""


class RuleBroken(AssertionError):
    """The controller breaks one of the rules of a reconcile."""


@dataclass(frozen=True)
class Written:
    """A write that the API server accepted, or that a dry run would have sent."""

    verb: str
    """`create`, `patch`, `apply` or `delete`."""
    key: Key
    body: Object
    """The object or the patch, without the UID and resourceVersion that guard it."""
    reason: str
    subresource: str = ""
    changes: Changes = field(default_factory=dict)
    """The fields that it changed in an object that it neither made nor deleted."""

    def __str__(self) -> str:
        target = f"the {self.subresource} of {self.key}" if self.subresource else self.key
        return f"{self.verb} {target} ({self.reason})"


class Event(NamedTuple):
    """A Kubernetes Event that the controller recorded."""

    key: Key
    """Of the object that it is about."""
    type: str
    """`Normal` or `Warning`."""
    reason: str
    message: str


class Read(NamedTuple):
    """One read through the context."""

    query: Query
    live: bool
    """It went past the cache, so a change to the answer does not run the key again."""
    found: tuple[Key, ...]


@dataclass
class Run:
    """One reconcile."""

    key: Key
    time: datetime
    outcome: Literal["done", "retry", "terminal"] = "done"
    summary: str = ""
    error: Exception | None = None
    """What it raised."""
    requeue_after: timedelta | None = None
    converged: bool = False
    dry_run: bool = False
    """Its writes were not sent, as when the key is paused."""
    writes: list[Written] = field(default_factory=list)
    events: list[Event] = field(default_factory=list)
    reads: list[Read] = field(default_factory=list)
    """All but that of the key's own object, where a root supplies it."""
    enqueued: list[Key] = field(default_factory=list)
    attention: list[Attention] = field(default_factory=list)
    """What it reported, even if the grace has not passed."""
    remarks: list[Remark] = field(default_factory=list)
    """What it told a plan. Each names its object in `about`."""


@dataclass
class Forecast:
    """What a plan says that the controller would do."""

    runs: list[Run] = field(default_factory=list)
    objects: dict[Key, Object] = field(default_factory=dict)
    """Every object, as it would be in the end."""

    @property
    def writes(self) -> list[Written]:
        """Of all its runs, in order."""
        return [write for run in self.runs for write in run.writes]

    @property
    def remarks(self) -> list[Remark]:
        """Every assumption, and the other remarks of each key's last run."""
        last = {run.key: run for run in self.runs}
        holding = (
            remark
            for run in self.runs
            for remark in run.remarks
            if remark.type == "assumption" or last[run.key] is run
        )
        return list(dict.fromkeys(holding))


def differences(first: Any, second: Any, at: str = "") -> Changes:
    if first == second:
        return {}
    if isinstance(first, dict | None) and isinstance(second, dict | None) and (first or second):
        one, other = first or {}, second or {}
        parts = [(f"{at}.{name}", one.get(name), other.get(name)) for name in {**one, **other}]
    elif isinstance(first, list) and isinstance(second, list) and len(first) == len(second):
        parts = [(f"{at}[{index}]", first[index], second[index]) for index in range(len(first))]
    else:
        return {at.removeprefix("."): (first, second)}
    return {name: pair for path, a, b in parts for name, pair in differences(a, b, path).items()}


def change_lines(changes: Changes, form: str) -> list[str]:
    """`form` has a place for each of the two values."""
    lines = [f"    {name}: {form.format(*map(_shown, pair))}" for name, pair in changes.items()]
    if len(lines) > _FIELDS_SHOWN:
        lines[_FIELDS_SHOWN:] = [f"    and {len(lines) - _FIELDS_SHOWN} more fields"]
    return lines


def write_lines(write: Written) -> list[str]:
    lines = change_lines(write.changes, "{} -> {}")
    if write.verb == "patch" and not lines:
        lines = [f"    it changed nothing: {_shown(write.body)}"]
    return [f"  {write}", *lines]


def _shown(value: Any) -> str:
    return "absent" if value is None else one_line(json.dumps(value, ensure_ascii=False), 200)
