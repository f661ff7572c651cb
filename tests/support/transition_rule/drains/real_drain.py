"""Real evictions, wave by wave. The test is the scheduler, so it decides when a wave ends."""

import asyncio
import collections
import copy
import re
import threading
import uuid

from oarlock import dig
from oarlock.objects import condition, is_terminating, is_true, labels
from oarlock.selectors import Selector
from oarlock.testing import eventually
from oarlock_transition_rule.model.pods import is_serving, name_of, uid_of
from oarlock_transition_rule.model.policy.surge_marks import released_by
from oarlock_transition_rule.model.policy.zone_budget import node_of
from tests.support.transition_rule.approval_server import APPROVE
from tests.support.transition_rule.drains.layouts import NODES, SURGING
from tests.support.transition_rule.gates import disruption_approval
from tests.support.transition_rule.space import refusal

POD_BUDGET = ("PodDisruptionBudget", "", "")
"""The eviction API's message does not name it."""

_STATES = {
    "ready": {},
    "unready": {"sandbox.oarlock.dev/ready-after": "never"},
    "pending": {"sandbox.oarlock.dev/start-after": "never"},
}
_RULE = re.compile(r"(PodTransitionRule|DisruptionPolicy) (\S+), rule (\S+): ")


class RealDrain:
    def __init__(self, space):
        self.space = space
        self.waves = []
        """The names of the pods that went in each."""
        self.refusals = collections.defaultdict(list)
        """By a pod's name, the kind, the name and the rule of each."""
        self._server_may_answer = threading.Event()

    async def answer_as_approval_server(self, _):
        while not self._server_may_answer.is_set():
            await asyncio.sleep(0.02)
        return APPROVE

    def set_up(self, layout):
        self._layout = layout
        self._spare_node = min(set(NODES) - set(layout.drained), default=None)
        for manifest in copy.deepcopy(layout.workloads):
            pod = manifest["spec"].get("template", manifest)
            pod["spec"]["schedulerName"] = "the-test"
            pod["metadata"]["annotations"]["sandbox.oarlock.dev/stop-after"] = "never"
            self.space.create(manifest)
        self._wait_for_every_replica()
        for app, seats in layout.seats.items():
            for pod, seat in zip(self.space.pods(f"app={app}"), seats, strict=True):
                marks = {
                    "annotations": _STATES[seat.state],
                    "labels": {"safe": "yes"} if seat.safe else {},
                }
                self.space.patch("Pod", name_of(pod), {"metadata": marks})
                self._start(pod, seat.node, seat.state)
        for holder in layout.holders:
            self.space.create(holder)
        self._wait_for_pod_budgets()

    def run(self):
        pods = sorted(self.space.pods(), key=lambda p: (not is_serving(p), node_of(p), name_of(p)))
        left = [pod for pod in pods if node_of(pod) in self._layout.drained]
        while gone := self._wave(left):
            self.waves.append(set(gone))
            left = [pod for pod in left if name_of(pod) not in gone]
            if not left:
                break
            for name in gone:
                self._finish(name)
            self._start_replacements()

    def _wave(self, asking):
        gone = []
        while asking:
            refused = [(pod, why) for pod in asking if (why := self._evict(pod))]
            gone += [name_of(pod) for pod in asking if pod not in [each for each, _ in refused]]
            asking = [pod for pod, why in refused if self._help(pod, why)]
            self._server_may_answer.clear()
        return gone

    def _evict(self, pod):
        """The refusal, or empty."""

        def ask():
            error = refusal(self.space.evict, name_of(pod))
            message = error.message if error else ""
            is_judged = not message or _RULE.search(message) or "isruption" in message
            return is_judged and [message]  # a busy machine may make the guard run out of time

        (message,) = eventually(ask)
        if not message:
            self._wait_for_pod_budgets()
        else:
            rule = _RULE.search(message)
            self.refusals[name_of(pod)].append(rule.groups() if rule else POD_BUDGET)
        return message

    def _help(self, pod, why):
        """Give the pod what it waits for, if a wave can. Returns whether it did."""
        _, name, rule = self.refusals[name_of(pod)][-1]
        if "needs approval" in why:
            user = {"apiVersion": "authentication.k8s.io/v1", "kind": "SelfSubjectReview"}
            approver = self.space.api.create(user)["status"]["userInfo"]["username"]
            self.space.create(disruption_approval(pod, approver, policy=name))
        elif "approval server" in why:
            self._server_may_answer.set()
            eventually(lambda: rule in self.space.ledger(name).find(uid_of(pod), "PreCheck").passes)
        elif "waiting for a replacement" in why and self._spare_node:
            self._start_replacements(SURGING)
        else:
            return False
        return True

    def _finish(self, name):
        """As the kubelet, whose deletes no guard holds."""
        uid = self.space.uid(name)
        self.space.annotate(name, {"sandbox.oarlock.dev/stop-after": "0s"})
        eventually(lambda: uid not in map(uid_of, self.space.pods()))

    def _start_replacements(self, app=""):
        self._wait_for_every_replica(app)
        for pod in self.space.pods(f"app={app}" if app else ""):
            if self._spare_node and not node_of(pod):
                self._start(pod, self._spare_node)
        self._wait_for_pod_budgets()

    def _start(self, pod, node, state="ready"):
        name = name_of(pod)
        binding = {"apiVersion": "v1", "kind": "Binding", "metadata": {"name": name}}
        path = f"/api/v1/namespaces/{self.space.name}/pods/{name}/binding"
        self.space.api.request("POST", path, binding | {"target": {"name": node}})

        def has_started():
            now = self.space.get("Pod", name)
            is_running = now["status"]["phase"] == "Running"
            return (is_running, is_true(now, "Ready")) == (state != "pending", state == "ready")

        eventually(has_started)

    def _wait_for_every_replica(self, only=""):
        def has_them():
            living = [p for p in self.space.pods() if not (is_terminating(p) or released_by(p))]
            counts = collections.Counter(labels(pod)["app"] for pod in living)
            seats = self._layout.seats
            apps = [only] if only else [app for app in seats if app != "bare"]
            return all(counts[app] == len(seats[app]) for app in apps)

        eventually(has_them)

    def _wait_for_pod_budgets(self):
        def have_caught_up():
            pods = [p for p in self.space.pods() if is_true(p, "Ready") and not is_terminating(p)]
            for budget in self.space.api.list("PodDisruptionBudget", self.space.name):
                if dig(condition(budget, "DisruptionAllowed"), "reason") == "SyncFailed":
                    continue
                selector, status = Selector.from_spec(budget["spec"]["selector"]), budget["status"]
                healthy = sum(selector.matches(labels(pod)) for pod in pods)
                shown = status.get("observedGeneration"), status["currentHealthy"]
                if shown != (1, healthy) or status.get("disruptedPods"):
                    # A change to a pod that is under two budgets wakes only one of them.
                    self.space.annotate(name_of(budget), {"wake": uuid.uuid4().hex}, budget["kind"])
                    return False
            return True

        eventually(have_caught_up)
