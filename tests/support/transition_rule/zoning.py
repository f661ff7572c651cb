"""Manifests for the tests of zones."""

from tests.support.transition_rule.builders import workload
from tests.support.transition_rule.space import READY_AFTER

ZONE = "topology.kubernetes.io/zone"


def zone_budget(most="100%", cool_down="10m", *, label=None, name="zones", **more):
    """`label` is a dict with nodeLabel or podLabel."""
    spec = (label or {"nodeLabel": ZONE}) | {"maxUnavailableValue": most, "coolDown": cool_down}
    return {"name": name, "zoneBudget": spec, **more}


def workload_on(node_name, kind, name, replicas, labels=None):
    """Its pods start on this node unless that is cordoned, and take a second to be Ready."""
    manifest = workload(kind, name, replicas, labels, {READY_AFTER: "1s"})
    there = {"matchFields": [{"key": "metadata.name", "operator": "In", "values": [node_name]}]}
    preferred = [{"weight": 100, "preference": there}]
    pod = manifest["spec"]["template"]["spec"]
    pod["affinity"] = {
        "nodeAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": preferred}
    }
    # This replaces the scheduler's own spreading, which could outweigh the preference.
    pod["topologySpreadConstraints"] = [
        {"maxSkew": 1, "topologyKey": "kubernetes.io/os", "whenUnsatisfiable": "ScheduleAnyway"}
    ]
    return manifest


def node(name, zone):
    metadata = {"name": name, "labels": {ZONE: zone} if zone else {}}
    return {"apiVersion": "v1", "kind": "Node", "metadata": metadata}
