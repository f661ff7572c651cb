"""Telling that a boost gets its pods refused, from boosted pods that never appear.

Validating admission runs after this service has answered, so a refusal is never seen. Instead, one
pod of a group at a time is looked for. When boosted ones are missing, the next goes unboosted. If
that appears, the boost was the cause. If not, it was something else.
"""

from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Literal, NamedTuple, Self

from oarlock.errors import one_line
from oarlock.fields import dig
from oarlock.keys import Key, Object
from oarlock.objects import annotations, controller_of, labels
from oarlock.times import parse_time
from oarlock.util.recent import Recent
from oarlock_cpu_boost.model.cpu import describe_changes
from oarlock_cpu_boost.model.figures.record import CONTROL
from oarlock_cpu_boost.model.kinds import labelled_boost
from oarlock_cpu_boost.model.marks import MARK, Marks

_MISSES_TO_WITHHOLD = 2
"""One pod may have had a fault of its own, or have been deleted at once."""
_FIRST_WAIT = timedelta(minutes=1)
_WAIT_GROWTH = 4
_MAX_WAIT_WITH_CONTROLLER = timedelta(minutes=10)
MAX_WAIT = timedelta(days=1)
"""For pods with no controller. Trying the boost again costs a pod that nothing may retry."""
_MAX_GROUPS = 5000

Finding = Literal["refused", "accepted"]
"""What admission does with a group's boosted pods."""


class PodGroup(NamedTuple):
    """Pods that admission is taken to treat alike."""

    namespace: str
    boost: str
    """The value of its label on the pods."""
    owner: str
    """Their controller's kind and name, or empty."""
    owner_uid: str
    changes: str
    """What the boost does to their CPU, in words."""

    @classmethod
    def of(cls, pod: Object, namespace: str, boost: str, marks: Marks) -> Self:
        owner = controller_of(pod) or {}
        # The pod is not validated yet, so its texts may be of any length.
        name = one_line(f"{owner.get('kind')} {owner.get('name')}", 320) if owner else ""
        changes = one_line(describe_changes(marks.originals, marks.boosted), 500)
        return cls(namespace, boost, name, owner.get("uid", "")[:64], changes)

    @property
    def boost_key(self) -> Key:
        return labelled_boost(self.namespace, self.boost)

    def __str__(self) -> str:
        where = "" if self.boost_key.namespace else f" in {self.namespace}"
        return f"Pods of {self.owner or 'no controller'}{where} with {self.changes}"


@dataclass
class Sample:
    """A pod that was admitted, and is to be looked for."""

    name: str
    """Its name or, since a generated name is unknown at admission, its `generateName`."""
    admitted_at: datetime
    boosted: bool
    among_unboosted: bool = False
    """Others of its group go unboosted meanwhile, so only a pod with marks matches it."""
    tries: int = 1
    """How often a pod of this name was admitted before the lookup ended."""
    seen: bool = False
    """A reconcile has shown that it exists, so it needs no lookup."""


def matches_sample(pod: Object, group: PodGroup, sample: Sample) -> bool:
    """Whether a stored pod is the sample, or one that its controller made no earlier."""
    metadata = pod["metadata"]
    if sample.among_unboosted and MARK not in annotations(pod):
        return False
    if CONTROL in labels(pod):  # it says nothing about the boosted pod whose place it took
        return False
    if metadata["name"] == sample.name:
        return True
    return (
        metadata.get("generateName") == sample.name
        and dig(controller_of(pod), "uid", default="") == group.owner_uid
        and parse_time(metadata["creationTimestamp"]) >= sample.admitted_at.replace(microsecond=0)
    )


@dataclass
class _History:
    boost_version: object
    misses: int = 0
    """Boosted pods that never appeared."""
    sample: Sample | None = None
    """The pod that is being looked for."""
    wait: timedelta = timedelta()
    """How long the boost was last withheld. Zero until it has been found to be the cause."""
    retry_at: datetime | None = None
    """When one pod is boosted again, as a trial."""


class RefusalTracker:
    """What one replica has learned. After a restart it learns again."""

    def __init__(self) -> None:
        self._groups: Recent[PodGroup, _History] = Recent(_MAX_GROUPS)

    def withholds(self, group: PodGroup, boost_version: object, now: datetime) -> bool:
        """Whether the next pod goes unboosted. Another version of the boost starts afresh."""
        history = self._groups.get(group)
        if not history or history.boost_version != boost_version:
            return False
        if history.misses < _MISSES_TO_WITHHOLD:
            return False
        trial_is_due = history.retry_at is not None and now >= history.retry_at
        return not trial_is_due or history.sample is not None

    def note_admitted(
        self, group: PodGroup, boost_version: object, name: str, now: datetime
    ) -> Sample | None:
        """Note a pod, which was boosted unless withheld. Returns it if it is to be looked for."""
        boosted = not self.withholds(group, boost_version, now)
        history = self._groups.get(group)
        if not history or history.boost_version != boost_version:
            history = _History(boost_version)
        self._groups[group] = history  # also makes it the most recent
        if history.sample:
            if history.sample.name == name:
                history.sample.tries += 1
            return None
        if history.retry_at and not boosted:
            return None
        history.sample = Sample(name, now, boosted, among_unboosted=bool(history.retry_at))
        return history.sample

    def note_reconciled(self, group: PodGroup, boosted_at: datetime) -> None:
        """A boosted pod exists, so there is no need to look for it or an earlier one."""
        history = self._groups.get(group)
        sample = history.sample if history else None
        if sample and sample.boosted and boosted_at >= sample.admitted_at:
            sample.seen = True

    def note_lookup(
        self, group: PodGroup, sample: Sample, appeared: bool | None, now: datetime
    ) -> Finding | None:
        """`appeared` is None if the lookup failed. Returns what is to be reported, if anything."""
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
            longest = _MAX_WAIT_WITH_CONTROLLER if group.owner else MAX_WAIT
            wait = history.wait * _WAIT_GROWTH if history.wait else _FIRST_WAIT
            history.wait = min(wait, longest)
            history.retry_at = now + history.wait
            return "refused"
        # A boosted pod appeared, or an unboosted one did not: the boost is not the cause.
        del self._groups[group]
        return "accepted" if appeared and history.wait else None
