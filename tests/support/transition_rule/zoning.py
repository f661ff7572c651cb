"""Manifests for the tests of zones."""

ZONE = "topology.kubernetes.io/zone"


def zone_budget(most="100%", cool_down="10m", *, label=None, name="zones", **more):
    """`label` is a dict with nodeLabel or podLabel."""
    spec = (label or {"nodeLabel": ZONE}) | {"maxUnavailableValue": most, "coolDown": cool_down}
    return {"name": name, "zoneBudget": spec, **more}


def node(name, zone):
    metadata = {"name": name, "labels": {ZONE: zone} if zone else {}}
    return {"apiVersion": "v1", "kind": "Node", "metadata": metadata}
