"""The points at which a workload began to make a different pod, and the pods that followed each."""

from bisect import bisect_right, insort
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta

from oarlock_cli.explain.story import phrases
from oarlock_cli.explain.story.entries import REPLICA_SET, Entry, Name

_REACTION = timedelta(minutes=1)
"""A ReplicaSet that comes into use this soon after a change is taken to be its rollout."""
_CLOCK_ERROR = timedelta(seconds=1)
"""A change that has no time of its own is dated when it was seen, which is a little late."""
_LOOK_BACK = 20
"""How many rollouts a record is compared with. Kubernetes keeps 10 to go back to."""


@dataclass(eq=False)
class Rollout:
    entry: Entry
    """A change of the pod template or a creation or, failing those, its first sign."""
    is_first: bool = False
    """It is the workload's creation."""
    is_rollback: bool = False
    replica_set: Name | None = None
    replaced_images: Sequence[str] = ()
    """For one that only a pod shows, the images of the pod before."""
    pods: dict[str, Entry] = field(default_factory=dict)
    """The creation of each, by its UID."""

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


def find_rollouts(entries: Sequence[Entry], root: Name) -> list[Rollout]:
    """From the recorded changes or, where those are missing, from new ReplicaSets and pods."""
    if root.kind == "Node":
        return []
    rollouts: list[Rollout] = []
    changes = [entry for entry in entries if entry.source == "change"]
    for entry in changes:
        if entry.about == root and entry.reason == "created":
            rollouts.append(Rollout(entry, is_first=True))
        elif entry.template_changes and (entry.about == root or entry.about.kind != REPLICA_SET):
            rollouts.append(Rollout(entry, is_rollback=_undoes_one(entry, rollouts)))
    for entry in changes:
        if entry.about.kind == REPLICA_SET and entry.about != root:
            _place_replica_set(entry, rollouts)
    _place_pods([entry for entry in entries if entry.is_a("pod", "created")], rollouts)
    return rollouts


def _undoes_one(entry: Entry, earlier: Sequence[Rollout]) -> bool:
    undone = {(c.path, c.after, c.before) for c in entry.template_changes}
    return any(before or after for _, before, after in undone) and any(
        undone == {(c.path, c.before, c.after) for c in rollout.entry.template_changes}
        for rollout in earlier[-_LOOK_BACK:]
    )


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
    rollout.is_rollback |= reused


def _place_pods(pods: Sequence[Entry], rollouts: list[Rollout]) -> None:
    before: list[str] = []
    seen: set[tuple[str, ...]] = set()
    for pod in pods:
        images, rollout = phrases.images_of(pod), _rollout_of(pod, rollouts)
        unannounced = before and not set(images) <= set(before) and (not rollout or rollout.pods)
        is_new = tuple(images) not in seen
        # It returns only once, since a workload can also run two versions side by side.
        returns = rollout and rollout.entry.source == "pod" and not rollout.is_rollback
        if unannounced and ((is_new and (rollout or not _begun_by(pod.time, rollouts))) or returns):
            rollout = Rollout(pod, is_rollback=not is_new, replaced_images=before)
            insort(rollouts, rollout, key=lambda one: one.time)
        if rollout:
            rollout.pods[pod.uid] = pod
        before = images
        seen.add(tuple(images))


def _rollout_of(pod: Entry, rollouts: Sequence[Rollout]) -> Rollout | None:
    """None for such as the replacement of an old pod, while a rollout is stuck."""
    for rollout in reversed(_begun_by(pod.time + _CLOCK_ERROR, rollouts)):
        if rollout.replica_set:
            fits = rollout.replica_set == pod.owner
        else:
            fits = rollout.time <= pod.time and not rollout.rules_out(pod)
        if fits:
            return rollout
        if pod.time - rollout.time > _CLOCK_ERROR:
            break
    return None


def _begun_by(moment: datetime, rollouts: Sequence[Rollout]) -> Sequence[Rollout]:
    end = bisect_right(rollouts, moment, key=lambda one: one.time)
    return rollouts[max(end - _LOOK_BACK, 0) : end]
