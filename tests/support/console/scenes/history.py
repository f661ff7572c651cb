"""A shop's bad minute: a good rollout, an OOM kill, a crash loop, a gap and a rollback.

For the gap it restarts the API server, the gateway and the observer, so nothing may run beside it.
"""

import asyncio
import signal
from datetime import datetime, timedelta
from typing import NamedTuple

from oarlock import times
from oarlock.testing import eventually
from tests.support.observer.observers import Observer, on_node

NAMESPACE = "shop"
_PACE = {"start_after": "1s", "ready_after": "2s", "stop_after": "3s", "back_off": "3s"}
_WAIT_SECONDS = 180
"""After a slow restart of the API server, its clients can back off for a minute."""


class Scene(NamedTuple):
    start: datetime
    end: datetime

    @property
    def query(self):
        """For the address that shows all of it."""
        period = {"from": times.format_time(self.start), "to": times.format_time(self.end)}
        return {"namespace": NAMESPACE, **period}


async def fill(sandbox):
    return await asyncio.to_thread(_Shop(sandbox).play)


def _template(name, version, memory="512Mi", **orders):
    resources = {"limits": {"memory": memory}, "requests": {"memory": "64Mi"}}
    image = f"registry.example/{name}:{version}"
    return {
        "metadata": {"labels": {"app": name}, "annotations": on_node(**_PACE | orders)},
        "spec": {"containers": [{"name": "app", "image": image, "resources": resources}]},
    }


def _workload(kind, name, replicas, template, **spec):
    spec |= {"replicas": replicas, "selector": {"matchLabels": {"app": name}}, "template": template}
    return {"apiVersion": "apps/v1", "kind": kind, "metadata": {"name": name}, "spec": spec}


def _job(name):
    template = _template(name, "1.0", exit_after="6s")
    template["spec"]["restartPolicy"] = "Never"
    spec = {"template": template}
    return {"apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": name}, "spec": spec}


class _Shop:
    def __init__(self, sandbox):
        self._sandbox = sandbox
        self._history = Observer(sandbox, "observer", NAMESPACE)

    def play(self):
        sandbox = self._sandbox
        sandbox.cluster.create_namespace(NAMESPACE)
        self._history.wait_synced("Deployment.apps", "ReplicaSet.apps", "StatefulSet.apps")
        start = times.now() - timedelta(seconds=1)
        self._release("checkout", 3, "2.3.1")
        self._release("search", 2, "5.0.2")
        database = _template("postgres", "16.4", "1Gi")
        self._apply(_workload("StatefulSet", "postgres", 2, database, serviceName="postgres"))
        self._wait(2, source="change", kind="Deployment", reason="rollout_complete")

        self._release("checkout", 3, "2.4.0")
        self._apply(_job("invoices"))
        self._wait(1, name="postgres-1", reason="ready")
        self._release("search", 2, "5.1.0", crash_loop="1", termination_message="no such index")
        self._wait(1, owner="invoices", reason="succeeded")
        kill = {"metadata": {"annotations": on_node(crash="OOMKilled")}}
        sandbox.api.patch("Pod", "postgres-0", NAMESPACE, kill)
        self._wait(2, name="postgres-0", reason="ready")
        self._wait(2, source="change", name="checkout", reason="rollout_complete")
        self._wait(3, reason="container_restarted")

        self._leave_a_gap()
        self._release("search", 2, "5.0.2")
        self._wait(4, source="pod", reason="deleted")
        return Scene(start, times.now() + timedelta(seconds=2))

    def _release(self, name, replicas, version, **orders):
        self._apply(_workload("Deployment", name, replicas, _template(name, version, **orders)))

    def _apply(self, obj):
        self._sandbox.api.apply(obj, NAMESPACE, manager="helm")

    def _wait(self, records, **where):
        eventually(lambda: len(self._history.query(**where)) >= records, _WAIT_SECONDS)

    def _leave_a_gap(self):
        """A restarted API server cannot replay what happened while nobody watched."""
        sandbox = self._sandbox
        with sandbox.stopped("observer", "gateway"):
            note = {"metadata": {"annotations": {"example.com/backup": "done"}}}
            sandbox.api.patch("Pod", "postgres-1", NAMESPACE, note)
            sandbox.stop("kube-apiserver", how=signal.SIGKILL)
            sandbox.start("kube-apiserver")
        self._wait(1, source="gap", kind="Pod")
        self._history.wait_synced("Deployment.apps", "ReplicaSet.apps")
