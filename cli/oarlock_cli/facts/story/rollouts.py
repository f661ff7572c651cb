"""The points at which a workload began to make a different pod, and the pods that followed each."""

from bisect import bisect_right, insort
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from itertools import pairwise

from oarlock_cli.client.kinds import NODE
from oarlock_cli.facts.story import phrases
from oarlock_cli.facts.story.entries import REPLICA_SET, Entry, Name

_REACTION = timedelta(minutes=1)
"""A ReplicaSet that comes into use this soon after a change is taken to be its rollout."""
_CLOCK_ERROR = timedelta(seconds=1)
"""A change that has no time of its own is dated when it was seen, which is a little late."""
_LOOK_BACK = 20
"""How many rollouts a record is compared with. Kubernetes keeps 10 to go back to."""
_BEFORE_THE_STORY = datetime.min.replace(tzinfo=UTC)


@dataclass(eq=False)
class Rollout:
    entry: Entry
    """A change of the pod template or a creation or, failing those, its first sign."""
    is_first: bool = False
    """It is the workload's creation."""
    returns: bool = False
    """It brings back an earlier template."""
    is_rollback: bool = False
    """It returns, and is not a second try of what was just rolled back."""
    replica_set: Name | None = None
    replaced_images: Sequence[str] = ()
    """For one that only a pod shows, the images of the pod before."""
    pods: dict[str, Entry] = field(default_factory=dict)
    """The creation of each, by its UID."""
    replaced: datetime | None = None
    """When the next one began."""

    @property
    def time(self) -> datetime:
        return self.entry.time

    def rules_out(self, made: Entry) -> bool:
        """Whether this pod or ReplicaSet still has an image that the change replaced."""
        changed = [c for c in self.entry.template_changes if c.path.endswith(".image")]
        images = phrases.images_of(made)
        return any(
            phrases.short_image(c.before) in images and phrases.short_image(c.after) not in images
            for c in changed
        )

    def undoes(self, earlier: "Rollout") -> bool:
        """Whether its change restores the values that the earlier one replaced."""
        restored = {(c.path, c.after, c.before) for c in self.entry.template_changes}
        return (
            self.entry.uid == earlier.entry.uid
            and any(before or after for _, before, after in restored)
            and restored == {(c.path, c.before, c.after) for c in earlier.entry.template_changes}
        )


def find_rollouts(entries: Sequence[Entry], root: Name) -> list[Rollout]:
    """From the recorded changes or, where those are missing, from new ReplicaSets and pods."""
    if root.kind == NODE.name:
        return []
    rollouts: list[Rollout] = []
    changes = [entry for entry in entries if entry.source == "change"]
    for entry in changes:
        if entry.about == root and entry.reason == "created":
            rollouts.append(Rollout(entry, is_first=True))
        elif entry.template_changes and (entry.about == root or entry.about.kind != REPLICA_SET):
            rollout = Rollout(entry)
            rollout.returns = any(map(rollout.undoes, rollouts[-_LOOK_BACK:]))
            rollouts.append(rollout)
    if root.spans_workloads:  # the order of unrelated pods tells nothing
        _mark_rollbacks_of_each(rollouts)
        return rollouts
    for entry in changes:
        if entry.about.kind == REPLICA_SET and entry.about != root:
            _place_replica_set(entry, rollouts)
    _place_pods(entries, rollouts)
    for earlier, later in pairwise(rollouts):
        earlier.replaced = later.time
    _mark_rollbacks(rollouts)
    return rollouts


def _place_replica_set(entry: Entry, rollouts: list[Rollout]) -> None:
    # A rollback gives an old ReplicaSet the next revision.
    reused = any(c.path.endswith("/revision]") and c.before for c in entry.changes)
    if not (reused or entry.reason == "created"):
        return
    waiting = [
        rollout
        for rollout in _begun_by(entry.time + _CLOCK_ERROR, rollouts)
        if entry.time - rollout.time < _REACTION
        and not (rollout.replica_set or rollout.rules_out(entry))
    ]
    if waiting:
        first = [rollout for rollout in waiting if rollout.is_first and not reused]
        rollout = min(first or waiting, key=lambda one: abs(entry.time - one.time))
    else:
        insort(rollouts, rollout := Rollout(entry), key=lambda one: one.time)
    rollout.replica_set = entry.about
    rollout.returns |= reused


def _place_pods(entries: Sequence[Entry], rollouts: list[Rollout]) -> None:
    """A pod whose images differ from the last one's, with no change to say why, begins one."""
    first_used = _first_uses(entries)
    seen: set[tuple[str, ...]] = set()
    last: Entry | None = None
    for pod in (entry for entry in entries if entry.is_a("pod", "created")):
        rollout = _rollout_of(pod, rollouts, first_used)
        images = phrases.images_of(pod)
        before = phrases.images_of(last) if last else images
        is_new = tuple(images) not in seen
        if not last or set(images) <= set(before):
            begins = False
        elif is_new:
            is_old = first_used.get(pod.template) == _BEFORE_THE_STORY
            unexplained = bool(rollout.pods) if rollout else not _begun_by(pod.time, rollouts)
            begins = unexplained and not (is_old and pod.template != last.template)
        else:
            # It returns only once, since a workload can also run two versions side by side.
            begins = bool(rollout and rollout.entry.source == "pod" and not rollout.returns)
        if begins:
            rollout = Rollout(pod, returns=not is_new, replaced_images=before)
            insort(rollouts, rollout, key=lambda one: one.time)
        if rollout:
            rollout.pods[pod.uid] = pod
        last = pod
        seen.add(tuple(images))


def _first_uses(entries: Sequence[Entry]) -> dict[str, datetime]:
    """For each template, when the first object that has it was created."""
    made = [entry for entry in entries if entry.template and entry.source in ("pod", "change")]
    created = {entry.uid: entry.time for entry in made if entry.reason == "created"}
    first: dict[str, datetime] = {}
    for entry in made:
        time = created.get(entry.uid, _BEFORE_THE_STORY)
        first[entry.template] = min(time, first.get(entry.template, time))
    return first


def _rollout_of(
    pod: Entry, rollouts: Sequence[Rollout], first_used: Mapping[str, datetime]
) -> Rollout | None:
    """None for a pod from an old template, as while a rollout is stuck, paused or partitioned."""
    for rollout in reversed(_begun_by(pod.time + _CLOCK_ERROR, rollouts)):
        if rollout.replica_set:
            fits = rollout.replica_set == pod.owner
        else:
            is_older = first_used.get(pod.template, pod.time) < rollout.time - _CLOCK_ERROR
            may_be_older = rollout.is_first or rollout.returns or rollout.entry.source == "pod"
            fits = rollout.time <= pod.time and not rollout.rules_out(pod)
            fits &= may_be_older or not is_older
        if fits:
            return rollout
        if pod.time - rollout.time > _CLOCK_ERROR:
            break
    return None


def _mark_rollbacks(rollouts: Sequence[Rollout]) -> None:
    for number, rollout in enumerate(rollouts):
        last_two = rollouts[max(number - 2, 0) : number]
        tries_again = False
        if last_two and last_two[-1].is_rollback:
            same_set = rollout.replica_set and rollout.replica_set == last_two[0].replica_set
            tries_again = bool(same_set) or rollout.undoes(last_two[-1])
        rollout.is_rollback = rollout.returns and not tries_again


def _mark_rollbacks_of_each(rollouts: Sequence[Rollout]) -> None:
    by_workload: dict[str, list[Rollout]] = defaultdict(list)
    for rollout in rollouts:
        by_workload[rollout.entry.uid].append(rollout)
    for own in by_workload.values():
        _mark_rollbacks(own)


def _begun_by(moment: datetime, rollouts: Sequence[Rollout]) -> Sequence[Rollout]:
    end = bisect_right(rollouts, moment, key=lambda one: one.time)
    return rollouts[max(end - _LOOK_BACK, 0) : end]
