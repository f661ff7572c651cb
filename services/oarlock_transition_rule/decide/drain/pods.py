"""A namespace's pods as a drain changes them, with what their workloads would do about it."""

import collections
import dataclasses
from collections.abc import Collection, Iterator, Set

from oarlock.keys import DEPLOYMENT, Object
from oarlock.objects import has_finished, is_terminating, labels, merge
from oarlock.selectors import Selector
from oarlock_transition_rule.decide.drain.facts import NamespaceFacts
from oarlock_transition_rule.decide.drain.lingering import why_it_lingers
from oarlock_transition_rule.decide.drain.placement import Nodes
from oarlock_transition_rule.model import names
from oarlock_transition_rule.model.encoding import timestamp
from oarlock_transition_rule.model.ledger import Workload
from oarlock_transition_rule.model.pods import is_leaving, is_serving, name_of, uid_of
from oarlock_transition_rule.model.policy.surge_marks import (
    release_patch,
    released_by,
    return_patch,
)
from oarlock_transition_rule.model.policy.surge_view import Move

_STAGE_PREFIXES = tuple(names.STAGE_LABEL_PREFIXES.values())
_READY = {"type": "Ready", "status": "True", "lastTransitionTime": timestamp(0)}
"""Since long ago, as a wave ends only when `minReadySeconds` have passed too."""


class PlannedPods:
    """It replaces the objects that it was given, and never changes one."""

    def __init__(self, facts: NamespaceFacts, nodes: Nodes) -> None:
        self.by_uid: dict[str, Object] = {}
        self._labelled: dict[tuple[str, str], dict[str, None]] = collections.defaultdict(dict)
        """By label, the UIDs of the pods that have ever had it."""
        for pod in facts.pods:
            self._put(pod)
        self.unplaced: list[str] = []
        """The names of the pods whose replacements have found no node."""
        self._nodes = nodes
        self._evicted = {uid_of(pod): pod for pod in facts.evicted}
        """Only these have the fields that tell where a pod may run."""
        self._sized, self._unsized = dict(facts.owners.of_pod), dict(facts.owners.unsized)
        self.owners = dataclasses.replace(facts.owners, of_pod=self._sized, unsized=self._unsized)
        self._taken: set[str] = set()
        """The UIDs of the pods that the drain has taken from their owners."""

    def matching(self, selector: Selector | None) -> list[Object]:
        """None selects nothing. A namespace may have hundreds of budgets, so few scan every pod."""
        if selector is None:
            return []
        narrowed = (
            self._labelled.get((each.key, min(each.values)), {})
            for each in selector.requirements
            if each.operator == "In" and len(each.values) == 1
        )
        uids: Collection[str] = min((self.by_uid, *narrowed), key=len)
        pods = filter(None, map(self.by_uid.get, uids))
        return [pod for pod in pods if selector.matches(labels(pod))]

    def evict(self, uid: str, now: float) -> None:
        """It is terminating until `settle`."""
        pod = self.by_uid.get(uid)
        if pod and not is_terminating(pod):
            if not (has_finished(pod) or released_by(pod)):
                self._taken.add(uid)
            self._put(merge(pod, {"metadata": {"deletionTimestamp": timestamp(now)}}))

    def settle(self, now: float) -> Iterator[None]:
        """The terminating pods go, and their replacements start. Yields between pieces of work."""
        gone = [pod for pod in self.by_uid.values() if is_terminating(pod)]
        for pod in gone:
            del self.by_uid[uid_of(pod)]
        present = self._present()
        for pod in gone:
            if self._is_replaced(pod, present, now):
                present[self._sized.get(uid_of(pod))] += 1
                self._replace(pod, now)
            yield

    def move(self, move: Move, policy: str, now: float) -> None:
        """A surge's patch, and the ReplicaSet's answer to it."""
        uid = uid_of(move.pod)
        if move.deployment:
            patch = release_patch(move.pod, policy, move.surge, move.deployment)
            self._put(merge(move.pod, patch))
            self._replace(move.pod, now)
            return
        self._put(merge(move.pod, return_patch(move.pod, move.surge.origin)))
        owner = self._sized.get(uid)
        if owner and self._present()[owner] > self.owners.desired[owner]:
            own = [pod for key, pod in self.by_uid.items() if self._sized.get(key) == owner]
            spare = min(own, key=lambda pod: (is_serving(pod), uid_of(pod) in self._evicted))
            del self.by_uid[uid_of(spare)]

    def unstage(self, uids: Set[str]) -> bool:
        """Take these pods' stage labels off. Returns whether any had one."""
        staged = [uid for uid in uids if _stage_labels(self.by_uid.get(uid))]
        for uid in staged:
            pod = self.by_uid[uid]
            self._put(merge(pod, {"metadata": {"labels": _stage_labels(pod)}}))
        return bool(staged)

    def _put(self, pod: Object) -> None:
        uid = uid_of(pod)
        self.by_uid[uid] = pod
        for label in labels(pod).items():
            self._labelled[label][uid] = None

    def _present(self) -> collections.Counter[Workload | None]:
        return collections.Counter(
            self._sized.get(uid)
            for uid, pod in self.by_uid.items()
            if not (is_leaving(pod) or released_by(pod))
        )

    def _is_replaced(
        self, pod: Object, present: collections.Counter[Workload | None], now: float
    ) -> bool:
        uid = uid_of(pod)
        if not (owner := self._sized.get(uid)):
            return uid in self._unsized and uid in self._taken
        if owner.kind == names.STATEFUL_SET.name and why_it_lingers(pod, self._nodes, now):
            return False  # its replacement needs its name
        # In a rollout a Deployment has more pods than it wants, and each ReplicaSet keeps its own.
        if owner.kind == DEPLOYMENT.name and uid in self._taken:
            return True
        return present[owner] < self.owners.desired[owner]

    def _replace(self, pod: Object, now: float) -> None:
        old, new = uid_of(pod), f"after-{uid_of(pod)}"
        node = self._nodes.place(self._evicted.get(old, pod), self.by_uid.values())
        if not node:
            self.unplaced.append(name_of(pod))
        changed: Object = dict(_stage_labels(pod))
        if names.CONTROL_LABEL in labels(pod):
            changed[names.SERVICE_AVAILABLE_LABEL] = "true"
        metadata = {
            "uid": new,
            "name": f"the replacement of {name_of(pod)}",
            "labels": changed,
            "creationTimestamp": timestamp(now),
            "deletionTimestamp": None,
        }
        status = {"phase": "Running", "conditions": [_READY]} if node else {"phase": "Pending"}
        patch = {"metadata": metadata, "spec": {"nodeName": node or None}}
        self._put(merge(pod, patch) | {"status": status})
        for owners in (self._sized, self._unsized):
            if old in owners:
                owners[new] = owners[old]


def _stage_labels(pod: Object | None) -> dict[str, None]:
    """As a patch that removes them."""
    return {key: None for key in labels(pod) if key.startswith(_STAGE_PREFIXES)}
