"""Evictions and approvals under one policy that has all five of its own types of rule.

Two StatefulSets in two zones must never lack pods at once, and a Deployment of one replica never
at all. Three bare pods are asked for too, and must stay: one is frozen, one is outside its window,
and one has only the approval of another policy.
"""

import time
from concurrent.futures import ThreadPoolExecutor

from oarlock.objects import condition, labels
from oarlock.testing import eventually
from oarlock_transition_rule.model.names import SURGE_KEY
from oarlock_transition_rule.model.pods import is_leaving, is_serving, uid_of
from tests.support.transition_rule.builders import policy
from tests.support.transition_rule.gates import (
    approval,
    between,
    disruption_approval,
    freeze,
    window,
)
from tests.support.transition_rule.space import POLICY, Space, refusal
from tests.support.transition_rule.zone_history import ZoneHistory
from tests.support.transition_rule.zoning import workload_on, zone_budget

WANTED = {"one": 2, "two": 2, "cart": 1}
MANIFESTS = (
    workload_on("node-1", "StatefulSet", "one", WANTED["one"]),
    workload_on("node-2", "StatefulSet", "two", WANTED["two"]),
    workload_on("node-3", "Deployment", "cart", WANTED["cart"]),
)
KEPT_BY = {"frozen": "freeze", "closed": "later", "unapproved": "on-call"}
"""The bare pods, each with the rule that keeps it."""
APPROVAL = "DisruptionApproval"
PATIENCE = 180
DAY = 86400


def _policy():
    def only(app):
        return {"labelSelector": {"matchLabels": {"app": app}}}

    now = int(time.time())
    today, tomorrow = between(now - DAY, now + DAY), between(now + DAY, now + 2 * DAY)
    return policy(
        window(today),
        window(tomorrow, name="later", filter=only("closed")),
        freeze(today, filter=only("frozen")),
        approval("8h"),
        zone_budget(cool_down="1s"),
        {"name": "surge", "surge": {}, "filter": only("cart")},
    )


class Workload:
    def __init__(self, sandbox, namespace, rng):
        self.space, self.rng = Space(sandbox, namespace, POLICY), rng
        space = self.space
        # A frozen replica keeps its caller waiting, and a step may not wait.
        self.callers, self.calls = ThreadPoolExecutor(8), []
        space.opt_in()
        for manifest in MANIFESTS:
            space.create(manifest)
        for name in KEPT_BY:
            space.add_pods(name, labels={"app": name})
        eventually(self._assert_all_available)
        self.kept = {name: space.uid(name) for name in KEPT_BY}
        self.approver = sandbox.kubectl(
            "auth", "whoami", "-o=jsonpath={.status.userInfo.username}"
        ).stdout
        self.approved = set()
        for name in KEPT_BY:
            self._approve(space.get("Pod", name), "other" if name == "unapproved" else "db")
        self.manifest = _policy()
        space.add_rules(self.manifest)
        self.history = ZoneHistory(space, WANTED | dict.fromkeys(KEPT_BY, 1))

    def steps(self):
        rng = self.rng
        while True:
            app, index, chance = rng.choice(list(WANTED)), rng.randrange(2), rng.random()
            if chance < 0.3:
                self._start(self._with_pod, app, index, self._approve, self._evict)
                yield f"approve and evict a pod of {app}"
            elif chance < 0.4:
                self._start(self._with_pod, app, index, self._evict)
                yield f"evict a pod of {app}"
            elif chance < 0.75:
                self._start(self._finish_granted)
                yield "finish what has a slot"
            elif chance < 0.8:
                self._start(self._with_pod, app, index, self._revoke)
                yield f"revoke the approvals of a pod of {app}"
            elif chance < 0.85:
                self._start(self.space.api.apply, self.manifest, self.space.name)
                yield "apply the policy again"
            else:
                name = rng.choice(list(KEPT_BY))
                self._start(self.space.evict, name)
                yield f"evict the pod {name}"

    def check(self):
        history = self.history
        history.advance()
        assert not history.overlap, history.overlap
        lost = [app for app in ("cart", *KEPT_BY) if not history.fewest[app]]
        assert not lost, f"{lost} had no Ready pod:\n{history.trail}"
        assert history.departed <= self.approved, "a pod has gone that nobody approved"

    def settle(self):
        for call in self.calls:
            call.result()
        eventually(self._finish_operations, PATIENCE)

        # No pod is blocked for good, and no replacement is left over.
        for app in WANTED:
            eventually(self._assert_all_available, PATIENCE)
            self._with_pod(app, 0, self._approve, self._evict_in_the_end)
        eventually(self._assert_converged, PATIENCE)
        self.history.finish()
        self.check()
        for name, rule in KEPT_BY.items():
            eventually(lambda n=name, r=rule: f"rule {r}: " in refusal(self.space.evict, n).message)

    def end_state(self):
        """Generated names differ from run to run."""
        stored = self.space.rule_set()
        return {
            "pods": sorted(labels(each)["app"] for each in self.space.pods()),
            "kept": {name: self.space.uid(name) == uid for name, uid in self.kept.items()},
            "enforced": condition(stored, "Enforced")["status"],
            "zone and surges": [stored["status"].get(field) for field in ("zone", "surges")],
            "workloads": [workload.name for workload in self.space.ledger().workloads],
        }

    def close(self):
        self.callers.shutdown(cancel_futures=True)
        self.history.close()

    def _start(self, action, *arguments):
        """In the background, where a refusal or a server that is away just ends it."""
        self.calls.append(self.callers.submit(refusal, action, *arguments))

    def _with_pod(self, app, index, *actions):
        """Only a pod that serves, since no rule promises anything of one that is down."""
        if serving := list(filter(is_serving, self.space.pods(f"app={app}"))):
            for action in actions:
                action(serving[index % len(serving)])

    def _approve(self, chosen, policy_name="db"):
        if policy_name == "db":
            self.approved.add(uid_of(chosen))
        self.space.create(disruption_approval(chosen, self.approver, policy=policy_name))

    def _revoke(self, chosen):
        for each in self.space.api.list(APPROVAL, self.space.name):
            if each["spec"]["podUID"] == uid_of(chosen):
                self.space.api.delete(APPROVAL, each["metadata"]["name"], self.space.name)

    def _evict(self, chosen):
        self.space.evict(chosen["metadata"]["name"], preconditions={"uid": uid_of(chosen)})

    def _evict_in_the_end(self, chosen):
        def has_gone():
            error = refusal(self._evict, chosen)
            assert not error or error.code in (404, 409), error

        eventually(has_gone, PATIENCE)

    def _asked_for(self):
        """The workloads' pods that are in the ledger, each with its entry."""
        pods = {uid_of(each): each for each in self.space.pods() if not is_leaving(each)}
        entries = self.space.ledger().entries
        return [(pods[e.uid], e) for e in entries if e.uid in pods.keys() - self.kept.values()]

    def _finish_granted(self):
        for holder, entry in self._asked_for():
            if entry.slot_since:
                refusal(self._evict, holder)

    def _finish_operations(self):
        """See each open eviction through, rather than wait two minutes for it to lapse."""
        asked_for = self._asked_for()
        for chosen, entry in asked_for:
            if not entry.slot_since or entry.keeps_until is not None:
                self._approve(chosen)
            refusal(self._evict, chosen)
        assert not asked_for

    def _assert_all_available(self):
        pods = self.space.pods()
        assert len(pods) == sum(WANTED.values()) + len(KEPT_BY)
        assert all(is_serving(each) and SURGE_KEY not in labels(each) for each in pods)

    def _assert_converged(self):
        self._assert_all_available()
        ledger, status = self.space.ledger(), self.space.rule_set()["status"]
        assert (ledger.turn, ledger.surges, self._asked_for()) == (None, [], [])
        assert not status.keys() & {"zone", "surges"}
