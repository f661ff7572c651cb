"""Revisions are parked, retired, scaled and replaced, while tags move and children are damaged.

Their neighbours are the replica guard, a tool that applies their manifests again, and dead pods.
"""

import atexit
import contextlib

from oarlock.objects import annotations, controller_of
from oarlock.testing import ApiError, eventually
from tests.support.hpa_marker.builders import label_of
from tests.support.hpa_marker.targets import Targets
from tests.support.revision.builders import (
    DEADLINE,
    STATE,
    build_ref,
    conditions_of,
    container,
    job,
    on_node,
    pod_of,
    revision,
    scale,
)
from tests.support.revision.registry import Registry
from tests.support.revision.space import CHILDREN, HPA, NAME, SERVING, Space, end_state_of

CHANGING = ("fixed", "autoscaled", "built")
TAG = "chaos:latest"
_SUFFIXES = {"Deployment": "deployment", "Service": "service", HPA: "autoscaler"}
_EVICTION = on_node(evict="The node was low on memory.")
_PATIENCE = 180

_registries = {}


def prepare(sandbox):
    registry = _registries[sandbox.dir] = Registry(sandbox.dir / "registry")
    atexit.register(registry.close)
    registry.push(TAG)
    settings = {"allowed-registries": registry.host, "registry-ca-file": registry.ca_file}
    for replica in sandbox.replicas(NAME):
        sandbox.restart(replica.name, settings)


def _is_staying(pod):
    return not _EVICTION.keys() & annotations(pod).keys()


class Workload:
    def __init__(self, sandbox, namespace, rng):
        self._space, self._rng = Space(sandbox, namespace), rng
        self._registry = _registries[sandbox.dir]
        self._builds, self._build_started = 0, False
        self._annotations = {
            "steady": {},
            "fixed": scale(min_scale=1),
            "autoscaled": scale(max_scale=2),
            "built": build_ref("build-0"),
            "unpullable": {DEADLINE: "5s"} | on_node(image_pull="fail", back_off="1s"),
            "squatted": {},
        }
        self._marked = "hpa-marker" in sandbox.options.services
        Targets(sandbox, namespace).enable_guard()
        squatter = {"metadata": {"name": "squatted-service"}, "spec": {"ports": [{"port": 1}]}}
        self._squatter = self._space.create({"apiVersion": "v1", "kind": "Service", **squatter})
        for name in self._annotations:
            self._add(name)
        self._steady = self._space.wait("steady", **SERVING)["status"]
        self._first_seen = {}

    def steps(self):
        weights = {
            self._change_state: 5,
            self._change_scale: 2,
            self._delete_child: 3,
            self._edit_child: 3,
            self._move_tag: 1,
            self._replace: 2,
            self._run_build: 1,
            self._apply_again: 4,
            self._evict_pod: 2,
        }
        while True:
            (step,) = self._rng.choices(list(weights), list(weights.values()))
            yield step(self._rng.choice(CHANGING))

    def check(self):
        # In this order, since a Revision's status is stored before the children that rely on it.
        deployments = self._space.api.list("Deployment", self._space.name)
        revisions = {r["metadata"]["uid"]: r for r in self._list_revisions()}
        for uid, owner in revisions.items():
            if found := conditions_of(owner):
                types = ("BuildSucceeded", "ResourcesAvailable", "ContainerHealthy")
                parts = [found[type_] for type_ in types if type_ in found]
                worst = [p for word in ("False", "Unknown", "True") for p in parts if word in p]
                assert found["Ready"] == worst[0], f"Ready does not sum up {found}"
                assert "ExitCode" not in found["Ready"], "a dead pod was taken for a crash loop"
            if pinned := owner.get("status", {}).get("containerStatuses"):
                self._never_changes(("digest", uid), pinned)
        for deployment in deployments:
            if owner := revisions.get(uid := controller_of(deployment)["uid"]):
                (main,) = pod_of(deployment)["containers"]
                assert main["image"] == owner["status"]["containerStatuses"][0]["imageDigest"]
                self._never_changes(("template", uid), deployment["spec"]["template"])
                if owner["metadata"]["name"] == "built":
                    assert conditions_of(owner)["BuildSucceeded"] == "True", (
                        "pods ran before the build"
                    )
        assert self._space.get(name="steady")["status"] == self._steady
        assert self._space.get("Service", "squatted-service") == self._squatter

    def settle(self):
        space = self._space
        self._run_build("built")
        for name in CHANGING:
            self._wait_converged(name)
        # Whether one was ever ready before it was parked depends on timing. This evens that out.
        for name in CHANGING:
            self._annotate(name, {STATE: "Active"})
            self._wait_converged(name)
        space.delete("Job", f"build-{self._builds}")
        space.wait("unpullable", Ready="False/ImagePullBackOff")
        space.wait("squatted", Ready="False/NotOwned")
        for name in (*CHANGING, "steady", "unpullable"):
            space.wait_quiet(name)
        space.wait("built", BuildSucceeded="True", **SERVING)

    def end_state(self):
        return {name: end_state_of(self._space, name) for name in self._annotations}

    def _wait_converged(self, name):
        given = self._annotations[name]
        state = given.get(STATE, "Active")
        floor = int(given.get("autoscaling.knative.dev/min-scale", 1))
        ceiling = int(given.get("autoscaling.knative.dev/max-scale", 0))
        active, replicas, kinds = {
            "Active": ("True", floor, CHILDREN if ceiling else CHILDREN[:2]),
            "Reserve": ("False/NoTraffic", 0, CHILDREN[:2]),
            "Retired": ("False/Inactive", 0, ()),
        }[state]

        def converged():
            owner, children = self._space.get(name=name), self._space.children(name)
            status, uid = owner["status"], owner["metadata"]["uid"]
            assert (conditions_of(owner)["Active"], tuple(children)) == (active, kinds), (
                name,
                status,
            )
            assert (status["actualReplicas"], status["desiredReplicas"]) == (replicas, replicas)
            assert all(controller_of(child)["uid"] == uid for child in children.values())
            if children:
                assert children["Deployment"]["spec"]["replicas"] == replicas
                assert children["Service"]["spec"]["ports"][0]["targetPort"] == "user-port"
                assert bool(label_of(children["Deployment"])) == (self._marked and HPA in children)
                pods = self._space.pods(f"serving.knative.dev/revisionUID={uid}")
                assert len(list(filter(_is_staying, pods))) == replicas
                assert all(
                    pod["status"]["phase"] == "Failed" for pod in pods if not _is_staying(pod)
                )
            if HPA in children:
                assert children[HPA]["spec"]["maxReplicas"] == ceiling
            assert state != "Active" or conditions_of(owner)["Ready"] == "True"

        eventually(converged, _PATIENCE)

    def _never_changes(self, what, value):
        assert self._first_seen.setdefault(what, value) == value, f"the {what[0]} changed"

    def _list_revisions(self):
        return self._space.api.list("Revision", self._space.name)

    def _manifest(self, name):
        main = container(image=f"{self._registry.host}/{TAG}")
        return revision(name, annotations=self._annotations[name], containers=[main])

    def _add(self, name):
        self._space.create(self._manifest(name))

    def _apply_again(self, name):
        for each in (name, "steady"):
            self._space.api.apply(self._manifest(each), self._space.name, manager="gitops")
        return f"apply {name} again"

    def _evict_pod(self, name):
        """The node evicts it, so it stays behind as Failed beside its replacement."""
        running = filter(_is_staying, self._space.pods(f"serving.knative.dev/revision={name}"))
        if pod := next(running, None):
            patch = {"metadata": {"annotations": _EVICTION}}
            with contextlib.suppress(ApiError):  # it may have just gone
                self._space.patch("Pod", pod["metadata"]["name"], patch)
        return f"evict a pod of {name}"

    def _annotate(self, name, change):
        self._annotations[name] |= change
        self._space.annotate(change, name)
        return f"annotate {name} with {change}"

    def _change_state(self, name):
        states = ("Active", "Active", "Reserve", "Retired")
        return self._annotate(name, {STATE: self._rng.choice(states)})

    def _change_scale(self, name):
        count = self._rng.randint(1, 2)
        change = scale(max_scale=count + 1) if name == "autoscaled" else scale(min_scale=count)
        return self._annotate(name, change)

    def _delete_child(self, name):
        kind = self._rng.choice(CHILDREN)
        self._space.api.delete(kind, f"{name}-{_SUFFIXES[kind]}", self._space.name, missing_ok=True)
        return f"delete the {kind} of {name}"

    def _edit_child(self, name):
        edits = {
            "Deployment": {"replicas": 0},
            "Service": {"ports": [{"name": "http", "port": 80, "targetPort": 1}]},
            HPA: {"maxReplicas": 9},
        }
        kind = self._rng.choice(CHILDREN)
        with contextlib.suppress(ApiError):  # it may not exist just now
            self._space.patch(kind, f"{name}-{_SUFFIXES[kind]}", {"spec": edits[kind]})
        return f"edit the {kind} of {name}"

    def _move_tag(self, _name):
        self._registry.push(TAG)
        return "move the tag"

    def _replace(self, name):
        if name == "built":
            self._builds, self._build_started = self._builds + 1, False
            self._annotations[name] |= build_ref(f"build-{self._builds}")
        self._space.delete("Revision", name)
        self._add(name)
        return f"replace {name} with a namesake"

    def _run_build(self, _name):
        if not self._build_started:
            self._build_started = True
            self._space.create(job(f"build-{self._builds}", exit_after="0s"))
        return f"run build {self._builds}"
