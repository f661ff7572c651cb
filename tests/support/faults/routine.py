"""What is done to a cluster on an ordinary day, and what must hold soon afterwards."""

import functools
import time

from oarlock.sandbox.readiness import http, not_dispatching, not_ready
from oarlock.testing import consistently, eventually
from oarlock.v1.gateway_pb2 import WATCH_STATE_NOT_SERVED, WATCH_STATE_WATCHING
from tests.support.transition_rule.builders import label_check, rule_set
from tests.support.transition_rule.space import NAME, Space, refusal

RECOVERY_SECONDS = 30
_QUIET_SECONDS = 12
"""Long enough for a watch that then ends to count as a silent one."""


class Routine:
    """Each operation asserts that Oarlock recovers, and returns how many seconds that took."""

    OPERATIONS = ("compact", "restart_api_server", "restart_etcd", "restart_each_process")

    def __init__(self, sandbox):
        self._sandbox = sandbox
        self._processes = [process for process in sandbox.processes.values() if process.component]
        self._guarded = _guarded_pods(sandbox) if NAME in sandbox.options.services else None

    def compact(self):
        return self._after_a_quiet_spell(self._compact)

    def restart_api_server(self):
        return self._after_a_quiet_spell(lambda: self._sandbox.restart("kube-apiserver"))

    def restart_etcd(self):
        return self._after_a_quiet_spell(lambda: self._sandbox.restart("etcd"))

    def restart_each_process(self):
        restart = functools.partial(self._sandbox.restart, wait=False)
        return max(
            self._recovery(functools.partial(restart, process.name), but=process)
            for process in self._processes
        )

    def _compact(self):
        url = f"http://{self._sandbox.address('etcd')}/v3"
        status = http.request("POST", f"{url}/maintenance/status", json={}).json()
        wanted = {"revision": status["header"]["revision"], "physical": True}
        answer = http.request("POST", f"{url}/kv/compaction", json=wanted)
        assert answer.status == 200, answer.data

    def _after_a_quiet_spell(self, operation):
        pids = self._pids()
        consistently(lambda: self._pids() == pids, _QUIET_SECONDS)
        return self._recovery(operation)

    def _recovery(self, operation, but=None):
        pids = self._pids(but)
        operation()
        self._sandbox.wait_ready("kube-apiserver")
        started = time.monotonic()
        eventually(self._assert_well, RECOVERY_SECONDS)
        assert self._pids(but) == pids, "a process was restarted"
        return time.monotonic() - started

    def _pids(self, but=None):
        return {process.name: process.pid for process in self._processes if process is not but}

    def _assert_well(self):
        """A process is ready on its last view too, so no watch of its own may be failing."""
        for process in self._processes:
            name = process.name
            assert not (cause := not_ready(process)), f"{name} is not ready: {cause}"
            if process.component == "gateway":
                overview = self._sandbox.overview(name)
                states = {watch.state for watch in overview.watches}
                assert states <= {WATCH_STATE_WATCHING, WATCH_STATE_NOT_SERVED}, overview.watches
                assert not overview.problems, f"{name}: {overview.problems}"
            else:
                problems = self._sandbox.status(name).details.get("problems")
                assert not problems, f"{name}: {problems}"
        assert not (cause := not_dispatching(self._sandbox.replicas("gateway"), self._processes)), (
            cause
        )
        if self._guarded:
            _assert_judged(self._guarded)


def _guarded_pods(sandbox):
    space = Space(sandbox, sandbox.create_namespace("guarded"))
    space.add_pods("held")
    space.add_pods("safe", labels={"safe": "yes"})
    space.add_rules(rule_set(label_check(name="needs-safe"), guard="eviction"))
    space.opt_in()
    eventually(functools.partial(_assert_judged, space))
    return space


def _assert_judged(space):
    held, safe = (refusal(space.evict, name, dryRun=["All"]) for name in ("held", "safe"))
    assert not safe, safe
    assert held
    assert (held.code, "needs-safe" in held.message) == (429, True), held
