"""One large rule set: its writes, the service's memory, and a status that etcd could not hold."""

import re
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from oarlock.testing import eventually
from oarlock.v1 import transition_pb2 as pb
from oarlock_transition_rule.model.encoding import json_size
from tests.support.transition_rule.builders import PRE, budget, label_check, pod, rule_set
from tests.support.transition_rule.space import NAME, Space

pytestmark = [pytest.mark.slow, pytest.mark.timeout(900)]

NAMES = [f"{number:04}".ljust(253, "x") for number in range(1350)]


@pytest.fixture(scope="module")
def sandbox(module_sandbox_factory):
    return module_sandbox_factory(services=[NAME], tracing=False)


@pytest.fixture(scope="module")
def space(sandbox):
    """Pods of 5 kB that all wait in a stage. They are Ready, but no node has to run them."""
    space = Space(sandbox, sandbox.create_namespace())

    def add(name):
        new = pod(name, {PRE: "1"})
        new["spec"]["schedulingGates"] = [{"name": "example.test/wait"}]
        new["spec"]["containers"][0]["env"] = [{"name": f"V{n}", "value": "v"} for n in range(60)]
        space.create(new)
        set_ready(space, name, True)

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(add, NAMES))
    space.create(rule_set(budget(1)))
    wait_converged(space)
    return space


def set_ready(space, name, ready):
    status = {"conditions": [{"type": "Ready", "status": str(ready)}]}
    space.api.patch("Pod", name, space.name, {"status": status}, subresource="status")


def wait_converged(space):
    eventually(lambda: not space.sandbox.trigger(NAME, space.key()).changed, 400)


def peak_mib(sandbox):
    status = Path(f"/proc/{sandbox.process(NAME).pid}/status").read_text()
    return int(re.search(r"VmHWM:\s*(\d+)", status)[1]) >> 10


def test_one_pods_readiness_costs_a_few_writes(sandbox, space, record_property):
    space.leave(NAMES[1])
    eventually(lambda: space.verdict(NAMES[1])["passed"])
    wait_converged(space)
    since = time.time()
    set_ready(space, NAMES[1], False)
    eventually(lambda: "2 of 1350 pods are down" in str(space.rule_set()["status"]["details"]))
    wait_converged(space)
    writes = sandbox.audit.writes(since, account=f"oarlock-{NAME}")
    record_property("writes", len(writes))
    assert 1 <= len(writes) <= 3


def test_concurrent_checks_share_their_memory(sandbox, space, record_property):
    sandbox.restart(NAME)
    space.check(NAMES[0])
    one = peak_mib(sandbox)
    with ThreadPoolExecutor(20) as pool:
        answers = list(pool.map(space.check, NAMES[100:120]))
    record_property("MiB", (one, peak_mib(sandbox)))
    assert {answer.verdict for answer in answers} == {pb.VERDICT_BLOCKED}
    assert peak_mib(sandbox) - one < 64


def test_verdicts_go_on_when_the_status_has_no_room_for_them(space):
    long_name = "r" * 800
    space.patch("PodTransitionRule", "db", {"spec": {"rules": [label_check(name=long_name)]}})
    space.wait_evaluated()
    wait_converged(space)
    status, last = space.rule_set()["status"], NAMES[-1]
    assert json_size(status) < 768 << 10
    assert last not in {*status["targets"], *(detail["name"] for detail in status["details"])}
    assert "all are still judged" in space.wait_event("StatusTruncated")["message"]

    space.wait_held(last, long_name)
    assert space.check(last).verdict == pb.VERDICT_BLOCKED
    space.label(last, {"safe": "yes"})
    space.wait_passed(last)
    assert space.check(last).verdict == pb.VERDICT_PASSED
    space.label(last, {"tier": "web"})
    eventually(lambda: space.verdict(last) is None)
