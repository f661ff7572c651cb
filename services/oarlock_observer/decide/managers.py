"""Who made a change, as far as an object's `managedFields` can prove it.

Whoever sets a field comes to own it, and the time of that manager's entry moves. A write that only
removes fields may leave no trace, and an entry for the `scale` subresource may have no time.
"""

from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime
from typing import NamedTuple

import msgspec

from oarlock.keys import Object
from oarlock_observer.decide.tracked_fields import Field
from oarlock_observer.model.timestamps import first_real_time

_MADE_UP = ("before-first-apply", "ancient-changes")
"""The API server's names for managers that it does not know."""


class Author(NamedTuple):
    manager: str = ""
    time: datetime | None = None
    """Of its latest write to the object."""


class _Entry(msgspec.Struct, rename={"fields": "fieldsV1", "api_version": "apiVersion"}):
    manager: str = ""
    api_version: str = ""
    operation: str = ""
    subresource: str = ""
    time: str | None = None
    fields: Object = {}

    @property
    def key(self) -> str:
        return f"{self.manager}/{self.operation}/{self.subresource}/{self.api_version}"

    def depth_owned(self, steps: Sequence[str]) -> int:
        """How much of a path it owns: all, the part up to an atomic list or map, or 0."""
        fields = self.fields
        for depth, step in enumerate(steps):
            if not fields:
                return depth
            if step not in fields:
                return 0
            fields = fields[step]
        return len(steps)


_decode = msgspec.json.Decoder(list[_Entry]).decode


class Managers:
    def __init__(self, managed_fields: str, times_before: Mapping[str, str]) -> None:
        """times_before: the `times` of the version that was seen last."""
        self._entries = [e for e in _decode(managed_fields or "[]") if e.manager not in _MADE_UP]
        self.times = {entry.key: entry.time or "" for entry in self._entries}
        self._active = [
            entry
            for entry in self._entries
            if times_before and times_before.get(entry.key) != self.times[entry.key]
        ]
        """Those that have written since."""

    def of_creation(self) -> Author:
        return _only(self._entries)

    def of_write(self, changed: Iterable[Field]) -> Author:
        """The author of one write, which set these fields and may have removed others."""
        if self._active:
            return _only(self._active)
        authors = {author for field in changed if (author := self._last_to_set(field)).manager}
        return authors.pop() if len(authors) == 1 else Author()

    def of_field(self, field: Field) -> Author:
        """The author of a field's new value, however many writes there have been.

        An atomic list, such as a node's taints, belongs to whoever last changed any part of it.
        """
        steps = field.place.steps
        has_own_entry = any(entry.depth_owned(steps) == len(steps) for entry in self._entries)
        return self._last_to_set(field) if has_own_entry else Author()

    def _last_to_set(self, field: Field) -> Author:
        depths = [(entry.depth_owned(field.place.steps), entry) for entry in self._entries]
        deepest = max((depth for depth, _ in depths), default=0)
        owners = [entry for depth, entry in depths if depth == deepest > 0]
        # Another manager may have removed a part of a map, which leaves its owners as they were.
        if field.is_scalar and len(owners) == 1:
            return _only(owners)
        return _only([entry for entry in owners if entry in self._active])


def _only(entries: Sequence[_Entry]) -> Author:
    if len(entries) != 1:
        return Author()
    return Author(entries[0].manager, first_real_time(entries[0].time))
