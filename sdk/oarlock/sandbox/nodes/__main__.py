"""`python -m oarlock.sandbox.nodes` registers the nodes, and runs their pods."""

import asyncio
import sys

from oarlock import times
from oarlock.host.http import listening, probes
from oarlock.host.tasks import Tasks
from oarlock.keys import POD, Key, Object
from oarlock.kube import Kube
from oarlock.kube.reflector import Reflector
from oarlock.runtime.process import run_process
from oarlock.sandbox.nodes.kubelet import HOST_IPS, Kubelet
from oarlock.sandbox.tools import KUBERNETES_VERSION
from oarlock.settings import Settings

_CAPACITY = {"cpu": "10k", "memory": "100Ti", "ephemeral-storage": "1Pi", "pods": "40k"}


def node(name: str) -> Object:
    """It has no address, so `kubectl logs` and `exec` cannot make the API server dial one."""
    now = times.format_time(times.now())
    labels = {
        "kubernetes.io/hostname": name,
        "kubernetes.io/os": "linux",
        "kubernetes.io/arch": "amd64",
        "topology.kubernetes.io/zone": name.replace("node", "zone"),
    }
    ready = {"type": "Ready", "status": "True", "reason": "KubeletReady"}
    return {
        "apiVersion": "v1",
        "kind": "Node",
        "metadata": {"name": name, "labels": labels},
        "status": {
            "capacity": _CAPACITY,
            "allocatable": _CAPACITY,
            "conditions": [{**ready, "lastHeartbeatTime": now, "lastTransitionTime": now}],
            "nodeInfo": {
                "kubeletVersion": f"v{KUBERNETES_VERSION}",
                "containerRuntimeVersion": "sandbox://1",
                "operatingSystem": "linux",
                "architecture": "amd64",
            },
        },
    }


async def run_nodes(settings: Settings, kube: Kube, stopping: asyncio.Event) -> None:
    for registration in map(node, HOST_IPS):
        if not await kube.get(Key.of(registration)):
            await kube.create(registration)
    tasks = Tasks()
    pods = Reflector(kube, POD, Kubelet(kube, tasks), params={"fieldSelector": "spec.nodeName!="})
    tasks.keep_running(pods.run, "pods")
    app = probes(lambda: "" if pods.synced else "listing pods")
    async with listening(app, settings.probe_address or "127.0.0.1:0", "probe-address"):
        await stopping.wait()
    await tasks.close()


run_process("nodes", Settings, run_nodes, sys.argv[1:])
