"""What a policy promises, judged with none of the service's code.

It reads the cluster's objects, the guard's answers and, from the ledger, only who has a slot.
"""

import collections
import json
from datetime import datetime, timedelta

from oarlock import DEPLOYMENT, POD, Kind
from oarlock.objects import annotations, condition, is_terminating, is_true, labels
from tests.support.transition_rule.model_cluster import (
    APPS,
    DEPLOYMENTS,
    MIN_READY_SECONDS,
    NODES,
    STATEFUL_SETS,
)

ACTING = timedelta(seconds=60)
"""How long the API server may take over an eviction that was admitted."""
_APPROVAL = Kind("DisruptionApproval", "oarlock.dev", "v1alpha1")
_NODE = Kind("Node", "", "v1")


class Broken(AssertionError):
    """Its text begins with the promise's name."""


def _uid(obj):
    return obj["metadata"]["uid"]


def _app(pod):
    return labels(pod)["app"]


def _is_released(pod):
    return pod["metadata"]["ownerReferences"][0]["kind"] == "Deployment"


def _is_up(pod):
    return is_true(pod, "Ready") and not is_terminating(pod)


def _require(holds, promise, pod, detail=""):
    if not holds:
        raise Broken(f"{promise}: {pod['metadata']['name']} {detail}")


class Promises:
    """Call `admitted` for each pass, and `check` after each step of the history."""

    def __init__(self, cluster, terms):
        self.tally = collections.Counter()
        """How often each promise was put to the test."""
        self._cluster, self._terms = cluster, terms
        self._holders, self._scaled_down = set(), set()
        self._acting, self._needs = {}, {}
        self._last_zone, self._last_counts, self._whole_since = None, None, None
        self._broken = None
        cluster.listeners.append(self._notice)

    def admitted(self, pod, by_controller):
        terms, now = self._terms, self._cluster.clock()
        self._acting[_uid(pod)] = now + ACTING
        self.tally["passes"] += 1
        if terms.open_minutes:
            _require(now.minute in terms.open_minutes, "window", pod, f"passed at {now}")
        if terms.freeze:
            _require(not terms.freeze[0] <= now < terms.freeze[1], "freeze", pod, f"at {now}")
        if terms.valid_for:
            _require(any(self._approves(a, pod) for a in self._approvals), "approval", pod)
        if terms.zone_limit and _is_up(pod):
            _require(_uid(pod) in self._holders, "slot", pod, "passed with none")
        if terms.surge and _is_up(pod) and _app(pod) in DEPLOYMENTS and not by_controller:
            self._check_surge(pod)

    def check(self, *, seen=False):
        """`seen`: the service has just looked, so it knows of a relapse in the turn's zone."""
        if self._broken:
            raise self._broken
        self._note_recovery(seen)

    def _note_recovery(self, seen=False):
        now, since = self._cluster.clock(), self._whole_since
        if self._last_zone and not self._unplaced() and self._last_zone not in self._disturbed():
            self._whole_since = since or now
        elif seen and since and now < since + self._terms.cool_down:
            self._whole_since = None

    def _notice(self, change):
        """A write is judged as it lands. To raise here would fail the write instead."""
        try:
            if change.key.kind == POD and change.old and change.new:
                if _is_released(change.new) and not _is_released(change.old):
                    self._note_release(change.new)
            elif change.key.kind.name == "DisruptionPolicy":
                self._check_ledger(annotations(change.new).get("oarlock.dev/transition-ledger"))
        except Broken as broken:
            self._broken = self._broken or broken

    # Approval and surge

    @property
    def _approvals(self):
        return self._cluster.of_kind(_APPROVAL)

    def _approves(self, approval, pod):
        made = datetime.fromisoformat(approval["metadata"]["creationTimestamp"])
        names_it = (approval["spec"]["policy"], approval["spec"]["podUID"]) == ("db", _uid(pod))
        return names_it and self._cluster.clock() < made + self._terms.valid_for

    def _note_release(self, pod):
        self._needs[_uid(pod)] = sum(map(_is_up, self._of(_app(pod))))
        released = sum(map(_is_released, self._of(_app(pod))))
        _require(released == 1, "one surge", pod, "is released beside another")

    def _check_surge(self, pod):
        self.tally["surges"] += 1
        _require(_is_released(pod), "surge", pod, "passed without a release")
        longest = self._cluster.clock() - timedelta(seconds=MIN_READY_SECONDS)
        others = sum(
            datetime.fromisoformat(condition(each, "Ready")["lastTransitionTime"]) <= longest
            for each in self._of(_app(pod))
            if _is_up(each) and not _is_released(each)
        )
        needs = min(self._needs[_uid(pod)], self._wanted(_app(pod)))
        _require(others >= needs, "surge", pod, f"passed with {others} of {needs} others")

    # Zones

    def _check_ledger(self, text):
        if text is None:
            return
        entries = [e for e in json.loads(text).get("entries", ()) if "zones" in e.get("passes", ())]
        self._holders &= {entry["uid"] for entry in entries}
        self._scaled_down &= self._holders
        self._note_recovery()
        up = {_uid(pod): pod for pod in self._cluster.pods if _is_up(pod)}
        for entry in entries:
            uid, was_granted = entry["uid"], entry["uid"] in self._holders
            self._holders.add(uid)
            if was_granted or uid not in up:
                continue
            if entry.get("by_controller") and not self._loss(_app(up[uid])):
                self._scaled_down.add(uid)
            else:
                self._check_grant(up[uid])

    def _check_grant(self, pod):
        zone, counts, terms = self._zone(pod), self._counts(), self._terms
        _require(zone, "no zone", pod)
        loss = sum(map(self._loss, APPS))
        _require(loss <= terms.zone_limit, "limit", pod, f"makes {loss} pods unavailable")
        others = self._disturbed() - {zone, None}
        _require(not others, "one zone", pod, f"of {zone} is granted beside {others}")
        if self._unplaced():
            self.tally["grants beside unplaced pods"] += 1
            lost = zone != self._last_zone or any(
                at != zone for at, _ in self._last_counts - counts
            )
            _require(not lost, "unplaced", pod, f"is granted after a loss outside {zone}")
        if self._last_zone not in (None, zone):
            self.tally["changes of zone"] += 1
            since = self._whole_since
            cooled = since and self._cluster.clock() >= since + terms.cool_down
            _require(cooled or not terms.cool_down, "cool-down", pod, f"is whole since {since}")
        self._last_zone, self._last_counts, self._whole_since = zone, counts, None

    def _zone(self, pod):
        name = pod["spec"].get("nodeName", "")
        return NODES[name] if self._cluster.find(_NODE, name) else None

    def _wanted(self, app):
        return STATEFUL_SETS.get(app) or self._cluster.find(DEPLOYMENT, app)["spec"]["replicas"]

    def _is_granted(self, pod):
        """A pod that was admitted may go at any moment, whatever the ledger says by now."""
        now = self._cluster.clock()
        return _uid(pod) in self._holders or now < self._acting.get(_uid(pod), now)

    def _of(self, app):
        return [pod for pod in self._cluster.pods if _app(pod) == app]

    def _loss(self, app):
        safe = sum(_is_up(pod) and not self._is_granted(pod) for pod in self._of(app))
        return max(0, self._wanted(app) - safe)

    def _counts(self):
        placed = (pod for pod in self._cluster.pods if _is_up(pod) and self._zone(pod))
        return collections.Counter((self._zone(pod), _app(pod)) for pod in placed)

    def _disturbed(self):
        """The zones with a pod that is down or granted. None stands for no known zone."""
        zones = set()
        for app in APPS:
            pods = self._of(app)
            is_short = sum(map(_is_up, pods)) < self._wanted(app)
            for pod in pods:
                if not _is_up(pod):
                    matters = is_short
                else:
                    granted = self._is_granted(pod) and _uid(pod) not in self._scaled_down
                    matters = granted or not self._zone(pod)
                zones.update([self._zone(pod)] * matters)
        return zones

    def _unplaced(self):
        return None in self._disturbed() or any(len(self._of(a)) < self._wanted(a) for a in APPS)
