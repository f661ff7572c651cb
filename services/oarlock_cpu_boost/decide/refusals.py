"""Telling that a boost gets its pods refused, from boosted pods that never appear.

Validating admission runs after this service has answered, so a refusal is never seen. Instead, one
pod of a group at a time is looked for. When boosted ones are missing, the next goes unboosted. If
that appears, the boost was the cause. If not, it was something else.
"""

from collections import OrderedDict
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Literal, NamedTuple, Self

from oarlock.errors import one_line
from oarlock.keys import Object
from oarlock.objects import controller_of
from oarlock_cpu_boost.model.cpu import describe_changes
from oarlock_cpu_boost.model.marks import Marks

_MISSES = 2
"""One pod may have had a slip of its own, or have been deleted at once."""
_FIRST_WAIT = timedelta(minutes=1)
_WAIT_GROWTH = 4
_LONGEST_WAIT_OWNED = timedelta(minutes=10)
LONGEST_WAIT = timedelta(days=1)
"""For pods with no controller. Trying the boost again costs a pod that nothing may retry."""
_MOST_GROUPS = 5000

Finding = Literal["refused", "accepted"]


class Group(NamedTuple):
    """Pods that admission is taken to treat alike."""

    namespace: str
    boost: str
    owner: str
    """Their controller's kind and name, or empty."""
    owner_uid: str
    changes: str

    @classmethod
    def of(cls, pod: Object, namespace: str, boost: str, marks: Marks) -> Self:
        owner = controller_of(pod) or {}
        # The pod is not validated yet, so its texts may be of any length.
        name = one_line(f"{owner.get('kind')} {owner.get('name')}", 320) if owner else ""
        changes = one_line(describe_changes(marks.originals, marks.boosted), 500)
        return cls(namespace, boost, name, owner.get("uid", "")[:64], changes)

    def __str__(self) -> str:
        return f"Pods of {self.owner or 'no controller'} with {self.changes}"


@dataclass
class Sample:
    """A pod that was admitted, and is to be looked for."""

    source: str
    """Its name, or what its name is generated from."""
    at: datetime
    boosted: bool
    among_unboosted: bool = False
    """Others of its group go unboosted meanwhile, so only a pod with marks stands for it."""
    tries: int = 1
    seen: bool = False


@dataclass
class _History:
    version: object
    misses: int = 0
    sample: Sample | None = None
    wait: timedelta = timedelta()
    """How long the boost was last withheld. Zero until it has been found to be the cause."""
    retry_at: datetime | None = None


class Refusals:
    """What one replica has learned. After a restart it learns again."""

    def __init__(self) -> None:
        self._groups: OrderedDict[Group, _History] = OrderedDict()

    def withholds(self, group: Group, version: object, now: datetime) -> bool:
        """Whether the next pod goes unboosted. Another `version` of the boost starts afresh."""
        history = self._groups.get(group)
        if not history or history.version != version or history.misses < _MISSES:
            return False
        return not (history.retry_at and now >= history.retry_at and not history.sample)

    def admitted(self, group: Group, version: object, source: str, now: datetime) -> Sample | None:
        """Note a pod, which was boosted unless withheld. Returns it if it is to be looked for."""
        boosted = not self.withholds(group, version, now)
        history = self._groups.pop(group, None)
        if not history or history.version != version:
            history = _History(version)
        self._groups[group] = history
        if len(self._groups) > _MOST_GROUPS:
            self._groups.popitem(last=False)
        if history.sample:
            history.sample.tries += history.sample.source == source
            return None
        if history.retry_at and not boosted:
            return None
        history.sample = Sample(source, now, boosted, among_unboosted=bool(history.retry_at))
        return history.sample

    def saw(self, group: Group, boosted_at: datetime) -> None:
        """A boosted pod exists, so there is no need to look for it or an earlier one."""
        sample = history.sample if (history := self._groups.get(group)) else None
        if sample and sample.boosted and boosted_at >= sample.at:
            sample.seen = True

    def settle(
        self, group: Group, sample: Sample, appeared: bool | None, now: datetime
    ) -> Finding | None:
        """Take the result of looking, or None if that failed. Returns what is news, if any."""
        history = self._groups.get(group)
        if not history or history.sample is not sample:
            return None
        history.sample = None
        if appeared is None:
            return None
        if sample.boosted and not appeared:
            history.misses += sample.tries
            history.retry_at = None
            return None
        if appeared and not sample.boosted:
            longest = _LONGEST_WAIT_OWNED if group.owner else LONGEST_WAIT
            history.wait = min(history.wait * _WAIT_GROWTH or _FIRST_WAIT, longest)
            history.retry_at = now + history.wait
            return "refused"
        del self._groups[group]
        return "accepted" if appeared and history.wait else None
