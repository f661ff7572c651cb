import copy
import math

import pytest

from oarlock.objects import condition
from oarlock.sandbox.nodes.pods import advance
from oarlock.sandbox.nodes.script import PREFIX, Exit, read_script
from oarlock.sandbox.nodes.step import Step

START = 1_800_000_000.5
INIT = {"name": "init", "image": "setup"}
SIDECAR = {"name": "proxy", "image": "proxy", "restartPolicy": "Always"}


class Simulation:
    """One pod, in virtual time."""

    def __init__(self, script=None, **spec):
        containers = [{"name": "app", "image": "web:1", "resources": {"requests": {"cpu": "2"}}}]
        self.pod = {
            "metadata": {"uid": "u"},
            "spec": {"containers": containers, **spec},
            "status": {},
        }
        self.script, self.now, self.moments = dict(script or {}), START, {}
        self.states, self.events, self.gone = [], [], False

    def until(self, seconds):
        for _ in range(500):
            before = copy.deepcopy(self.pod)
            script, complaints = read_script({PREFIX + k: v for k, v in self.script.items()})
            assert not complaints
            step = Step(self.now, self.moments)
            advance(self.pod, script, step, "198.18.0.1", "192.0.2.1")
            self.events += [notice.reason for notice in step.notices]
            self.gone = step.gone
            if step.crashed:
                del self.script["crash"]
            if self.pod != before:
                self.states.append(self.summary())
            elif step.wake_at <= START + seconds:
                self.now = step.wake_at
            else:
                self.now = START + seconds
                return self
        raise AssertionError("the pod never settles")

    @property
    def app(self):
        return self.pod["status"]["containerStatuses"][0]

    def summary(self):
        ((state, details),) = self.app["state"].items()
        ready = " ready" * (condition(self.pod, "Ready")["status"] == "True")
        return f"{self.pod['status']['phase']} {details.get('reason', state)}{ready}"


CASES = {
    "a plain pod is ready in one write": ({}, {}, ["Running running ready"]),
    "ready later": ({"ready-after": "5s"}, {}, ["Running running", "Running running ready"]),
    "never ready": ({"ready-after": "never"}, {}, ["Running running"]),
    "never started": ({"start-after": "never"}, {}, ["Pending ContainerCreating"]),
    "a closed gate": ({}, {"readinessGates": [{"conditionType": "x"}]}, ["Running running"]),
    "init containers go first": (
        {},
        {"initContainers": [SIDECAR, INIT]},
        ["Pending PodInitializing", "Running running ready"],
    ),
    "a failed init container fails a pod that never restarts": (
        {"crash": "1", "container": "init"},
        {"initContainers": [INIT], "restartPolicy": "Never"},
        ["Pending PodInitializing", "Failed PodInitializing"],
    ),
    "completion, with a sidecar": (
        {"exit-after": "1s"},
        {"initContainers": [SIDECAR], "restartPolicy": "OnFailure"},
        ["Running running ready", "Succeeded Completed"],
    ),
    "failure": (
        {"exit-after": "1s", "exit-with": "3"},
        {"restartPolicy": "Never"},
        ["Running running ready", "Failed Error"],
    ),
    "one crash": (
        {"crash": "OOMKilled"},
        {},
        ["Running running", "Running OOMKilled", "Running running ready"],
    ),
    "a missing image": (
        {"image-pull": "fail"},
        {},
        ["Pending ErrImagePull", "Pending ImagePullBackOff"],
    ),
    "eviction": ({"evict": "low on memory"}, {}, ["Failed ContainerCreating"]),
    "manual": ({"manual": "true"}, {}, []),
}


@pytest.mark.parametrize(("script", "spec", "states"), CASES.values(), ids=CASES)
def test_states(script, spec, states):
    assert Simulation(script, **spec).until(60).states == states


def test_readiness_is_not_early_though_timestamps_are_whole_seconds():
    simulation = Simulation({"ready-after": "5s"})
    assert not simulation.until(4.9).app["ready"]
    assert simulation.until(5).app["ready"]


def test_a_restarted_node_takes_times_from_the_status():
    simulation = Simulation({"ready-after": "5s"}).until(3)
    simulation.moments.clear()
    assert simulation.until(5).app["ready"]


def test_a_crash_loop_backs_off_and_ends_with_its_annotation():
    simulation = Simulation({"crash-loop": "2"})
    assert [simulation.until(t).app["restartCount"] for t in (0, 1, 2.9, 3, 7)] == [1, 2, 2, 3, 4]
    assert simulation.summary() == "Running CrashLoopBackOff"
    assert simulation.app["lastState"]["terminated"]["exitCode"] == 2
    assert "Running running ready" not in simulation.states
    simulation.script.clear()
    assert simulation.until(7).summary() == "Running running ready"


@pytest.mark.parametrize(("policy", "restarts"), [("NotRequired", 0), ("RestartContainer", 1)])
def test_a_resize_follows_its_policy(policy, restarts):
    simulation = Simulation().until(1)
    simulation.pod["spec"]["containers"][0].update(
        resources={"requests": {"cpu": "1"}},
        resizePolicy=[{"resourceName": "cpu", "restartPolicy": policy}],
    )
    assert simulation.until(2).app["resources"] == {"requests": {"cpu": "1"}}
    assert simulation.app["restartCount"] == restarts


def test_a_new_image_restarts_the_container():
    simulation = Simulation().until(1)
    simulation.pod["spec"]["containers"][0]["image"] = "host:5000/web@sha256:ab"
    assert simulation.until(2).app["imageID"] == "host:5000/web@sha256:ab"
    assert simulation.app["restartCount"] == 1


def test_a_deleted_pod_lingers_as_asked():
    simulation = Simulation({"stop-after": "5s"}).until(1)
    simulation.pod["metadata"]["deletionTimestamp"] = "2027-01-15T08:00:31Z"
    assert not simulation.until(5.9).gone
    assert simulation.until(6).gone
    assert simulation.summary() == "Succeeded Completed"


def test_a_bad_annotation_is_named_and_the_others_count():
    given = {
        "ready-after": "5",
        "redy-after": "5s",
        "start-after": "never",
        "crash": "128 StartError",
    }
    script, complaints = read_script({PREFIX + name: text for name, text in given.items()})
    assert (script.ready_after, script.start_after) == (0, math.inf)
    assert script.crash == Exit(128, "StartError")
    assert "ready-after: '5' is not a duration" in complaints[0]
    assert "redy-after: unknown annotation" in complaints[1]
