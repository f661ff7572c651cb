"""The points at which a workload began to make a different pod, and the pods that followed each."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import timedelta

from oarlock_cli.explain.story import phrases
from oarlock_cli.explain.story.entries import REPLICA_SET, Entry, Name

_REACTION = timedelta(minutes=1)
"""A controller that acts this soon after a change is taken to be rolling it out."""
_CLOCK_ERROR = timedelta(seconds=1)
"""A change that has no time of its own is dated when it was seen, which is a little late."""
_CHANGES_NAMED = 4


@dataclass(eq=False)
class Rollout:
    entry: Entry
    words: str
    is_first: bool = False
    """It is the workload's creation."""
    is_rollback: bool = False
    pods: dict[str, Entry] = field(default_factory=dict)
    """The creation of each, by its UID."""


def find_rollouts(entries: Sequence[Entry], root: Name) -> list[Rollout]:
    """From the recorded changes or, where those are missing, from new ReplicaSets and pods."""
    if root.kind == "Node":
        return []
    finder = _Finder(root)
    for entry in sorted(entries, key=lambda e: e.time - _CLOCK_ERROR * bool(e.template_changes)):
        finder.read(entry)
    return finder.rollouts


class _Finder:
    def __init__(self, root: Name) -> None:
        self.rollouts: list[Rollout] = []
        self._root = root
        self._images: list[str] = []
        """Those of the latest rollout's pods."""
        self._earlier_images: set[tuple[str, ...]] = set()
        self._owner: Name | None = None
        """The ReplicaSet that the latest rollout fills, once that is known."""
        self._outgoing: Name | None = None

    def read(self, entry: Entry) -> None:
        if entry.is_a("pod", "created"):
            self._read_pod(entry)
        elif entry.is_a("change", "created") and entry.about == self._root:
            # From a list, it has the images of that later time.
            images = "" if entry.backfilled else phrases.with_images(phrases.images_of(entry))
            self._begin(Rollout(entry, f"created{images}", is_first=True))
        elif entry.source == "change" and entry.about.kind == REPLICA_SET != self._root.kind:
            self._read_replica_set(entry)
        elif changed := entry.template_changes:
            words = phrases.changes(changed, _CHANGES_NAMED)
            self._begin(Rollout(entry, words, is_rollback=self._undoes_one(entry)))

    def _begin(self, rollout: Rollout) -> None:
        self.rollouts.append(rollout)
        self._outgoing, self._owner = self._owner or self._outgoing, None

    def _just_begun(self, entry: Entry) -> Rollout | None:
        """The rollout that this is the first sign of."""
        latest = self.rollouts[-1] if self.rollouts else None
        waiting = latest and not (latest.pods or self._owner)
        return latest if latest and waiting and entry.time - latest.entry.time < _REACTION else None

    def _undoes_one(self, entry: Entry) -> bool:
        undone = {(c.path, c.after, c.before) for c in entry.template_changes}
        return any(before or after for _, before, after in undone) and any(
            undone == {(c.path, c.before, c.after) for c in earlier.entry.template_changes}
            for earlier in self.rollouts
        )

    def _read_replica_set(self, entry: Entry) -> None:
        # A rollback gives an old ReplicaSet the next revision.
        reused = any(c.path.endswith("/revision]") and c.before for c in entry.changes)
        if not (reused or entry.reason == "created"):
            return
        if not (rollout := self._just_begun(entry)):
            images = phrases.with_images(phrases.images_of(entry))
            words = f"{'to' if reused else 'new'} {phrases.title(entry.about)}{images}"
            self._begin(rollout := Rollout(entry, words))
        # A template that comes back with another change in it gets a new ReplicaSet.
        rollout.is_rollback |= reused
        self._owner = entry.about

    def _read_pod(self, pod: Entry) -> None:
        images, latest = phrases.images_of(pod), self.rollouts[-1] if self.rollouts else None
        announced = latest and not latest.pods
        if images != self._images and self._images and not announced:
            self._infer_rollout(pod, images)
        if pod.owner.kind == REPLICA_SET:
            # Such as the replacement of an old pod, while a rollout is stuck.
            if pod.owner != self._owner and (self._owner or pod.owner == self._outgoing):
                return
            self._owner = pod.owner
        self._images = images
        self._earlier_images.add(tuple(images))
        if self.rollouts:
            self.rollouts[-1].pods[pod.uid] = pod

    def _infer_rollout(self, pod: Entry, images: list[str]) -> None:
        """For an owner whose changes are not recorded, or an image that a webhook put in."""
        came = phrases.with_images([image for image in images if image not in self._images])
        went = phrases.listing(image for image in self._images if image not in images)
        words = f"pod{came}" + (f" in place of {went}" if came and went else "")
        latest = self.rollouts[-1] if self.rollouts else None
        if came and tuple(images) not in self._earlier_images:
            self._begin(Rollout(pod, f"first {words}"))
        # Only once, since a workload can also run two versions side by side.
        elif came and latest and not (latest.entry.template_changes or latest.is_rollback):
            self._begin(Rollout(pod, f"again a {words}", is_rollback=True))
        else:
            return
        self._outgoing = None
