"""Real drains that wait for a window or a person, on two replicas."""

import contextlib
import time

import pytest

from oarlock.objects import is_terminating
from oarlock.testing import eventually
from oarlock.v1 import transition_pb2 as pb
from tests.support.faults.killer import dying
from tests.support.transition_rule.builders import budget, policy
from tests.support.transition_rule.gates import (
    approval,
    between,
    disruption_approval,
    freeze,
    window,
)
from tests.support.transition_rule.space import NAME, POLICY, refusal

PATIENCE = 240
"""For a drain whose every step costs a replica's restart, and 5 s until the next attempt."""
DAY = 86400

pytestmark = [pytest.mark.slow, pytest.mark.timeout(4 * PATIENCE)]


@pytest.fixture(scope="module")
def sandbox(module_sandbox_factory):
    return module_sandbox_factory(services=[NAME], replicas={NAME: 2}, tracing=False)


@pytest.fixture
def space(guarded):
    """It has a StatefulSet of one pod, s-0."""
    guarded.add_workload("StatefulSet", "s", 1, {"test": guarded.name})
    return guarded


@pytest.fixture(params=[False, True], ids=["undisturbed", "killed after each write"])
def mishaps(request, sandbox):
    """A context manager for the part of a test in which replicas may die."""
    return dying(sandbox, NAME) if request.param else contextlib.nullcontext()


class Drain:
    """`kubectl drain` of the node of s-0. It is run again when a dying webhook ends it."""

    def __init__(self, space, log):
        self.space, self.log, self.uid = space, log, space.uid("s-0")
        self.node = space.get("Pod", "s-0")["spec"]["nodeName"]
        self._running = contextlib.ExitStack()

    def __enter__(self):
        self._process = self._running.enter_context(self.space.draining(self.node, self.log))
        return self

    def __exit__(self, *error):
        self._running.close()

    def has_finished(self):
        if self._process.poll():
            self._running.close()
            self.__enter__()
        return self._process.poll() == 0

    def pod_is_gone(self):
        pod = self.space.api.find("Pod", "s-0", self.space.name)
        return not pod or pod["metadata"]["uid"] != self.uid or is_terminating(pod)

    def wait_refused(self, words):
        eventually(lambda: not self.has_finished() and words in self.log.read_text(), PATIENCE)
        assert not self.pod_is_gone()


def approve(space, **more):
    review = {"apiVersion": "authentication.k8s.io/v1", "kind": "SelfSubjectReview"}
    me = space.api.request("POST", "/apis/authentication.k8s.io/v1/selfsubjectreviews", review)
    name = me["status"]["userInfo"]["username"]
    return space.create(disruption_approval(space.get("Pod", "s-0"), name, **more))


def test_a_drain_that_begins_before_a_window_ends_inside_it(space, mishaps, tmp_path):
    tomorrow = int(time.time()) + DAY
    space.add_rules(policy(window(between(tomorrow, tomorrow + DAY)), budget(1)))
    with mishaps, Drain(space, tmp_path / "drain") as drain:
        drain.wait_refused("DisruptionPolicy db, rule window: closed until 20")
        assert not any(entry.slots for entry in space.ledger().entries)

        # From here on, only the clock lets the pod go.
        opens = int(time.time()) + 7
        rules = [window(between(opens, opens + DAY)), budget(1)]
        eventually(lambda: not refusal(space.patch, POLICY, "db", {"spec": {"rules": rules}}))
        eventually(lambda: drain.has_finished() or drain.pod_is_gone(), PATIENCE)
        assert time.time() >= opens
        eventually(drain.has_finished, PATIENCE)
        assert drain.pod_is_gone()


def test_an_approval_lets_that_pod_go_and_not_its_namesake(space, mishaps, tmp_path):
    space.add_rules(policy(approval(), budget(1)))
    command = f"needs approval: oarlock approve s-0 -n {space.name} --policy db --uid"
    with mishaps:
        with Drain(space, tmp_path / "first") as first:
            first.wait_refused(f"DisruptionPolicy db, rule on-call: {command} {first.uid}")
            approve(space)
            eventually(first.has_finished, PATIENCE)
        eventually(lambda: space.available() and space.uid("s-0") != first.uid)
        with Drain(space, tmp_path / "second") as second:
            second.wait_refused(f"{command} {second.uid}")


@pytest.fixture(params=[True, False], ids=["selected by field", "as before Kubernetes 1.31"])
def approvals_crd(request, space):
    """An API server of 1.30 drops the CRD's selectableFields."""
    kind, name = "CustomResourceDefinition", "disruptionapprovals.oarlock.dev"
    (version,) = space.api.get(kind, name)["spec"]["versions"]

    def can_select():
        return not refusal(space.api.list, "DisruptionApproval", space.name, fields="spec.podUID=x")

    def serve(selectable):
        fields = version["selectableFields"] if selectable else []
        space.api.patch(
            kind, name, "", {"spec": {"versions": [version | {"selectableFields": fields}]}}
        )
        eventually(lambda: can_select() == selectable)

    serve(request.param)
    yield
    serve(True)


@pytest.mark.usefixtures("approvals_crd")
def test_with_no_gateway_a_repeated_refusal_follows_approvals_at_once(space, sandbox):
    def repeats():
        return sandbox.metrics(NAME).value("oarlock_transition_repeated_refusals_total")

    def until_repeated():
        before = repeats()
        return eventually(
            lambda: (answer := space.request("s-0")) and repeats() > before and answer
        )

    space.add_rules(policy(approval(), budget(0)))
    with sandbox.stopped("gateway"):
        assert "needs approval" in until_repeated().message
        given = approve(space, reason="CHG-41")
        assert "rule budget" in space.request("s-0").message
        assert "rule budget" in until_repeated().message
        space.api.delete("DisruptionApproval", given["metadata"]["name"], space.name)
        assert "needs approval" in space.request("s-0").message
    assert space.wait_event("ApprovalUsed")["message"].endswith(": CHG-41")


def test_a_pass_expires_with_the_next_freeze_and_ends_with_a_revocation(space):
    frozen = int(time.time()) + 1800
    space.add_rules(policy(approval("1h"), freeze(between(frozen, frozen + DAY))))
    space.evict("s-0", dryRun=["All"])
    assert "needs approval" in space.api.warnings[-1]

    assert space.request("s-0", ttl={"seconds": DAY}).verdict == pb.VERDICT_BLOCKED
    given = approve(space)
    eventually(lambda: space.rule_set()["status"]["details"][0]["passed"])
    for answer in (space.request("s-0", ttl={"seconds": DAY}), space.check("s-0")):
        assert (answer.verdict, answer.expires_at.seconds) == (pb.VERDICT_PASSED, frozen)

    space.api.delete("DisruptionApproval", given["metadata"]["name"], space.name)
    assert space.check("s-0").verdict == pb.VERDICT_BLOCKED
    assert "needs approval" in refusal(space.evict, "s-0").message


def test_the_approvals_of_a_policy_that_is_gone_are_deleted_in_the_end(space, sandbox):
    space.add_rules(policy(approval("1h")))
    with sandbox.changed(NAME, {"approval-retention": "1s"}), sandbox.stopped(f"{NAME}-2"):
        approve(space)
        approve(space, policy="never-made")

        def kept():
            found = space.api.list("DisruptionApproval", space.name)
            return [each["spec"]["policy"] for each in found]

        eventually(lambda: kept() == ["db"])
        space.api.delete(POLICY, "db", space.name)
        eventually(lambda: kept() == [])
