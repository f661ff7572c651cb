"""The objects that cases create."""

from oarlock.keys import POD, Kind, Object

IMAGE = "registry.example/shop/web:1.0"


def new(kind: Kind, namespace: str, name: str, labels: Object | None = None, **rest) -> Object:
    return {
        "apiVersion": f"{kind.group}/{kind.version}".lstrip("/"),
        "kind": kind.name,
        "metadata": {"namespace": namespace, "name": name, "labels": labels or {}},
        **rest,
    }


def container() -> Object:
    requests = {"cpu": "100m", "memory": "16Mi"}
    return {"name": "web", "image": IMAGE, "resources": {"requests": requests}}


def pod(namespace: str, name: str, labels: Object, node: str = "") -> Object:
    spec = {"containers": [container()], "nodeName": node}
    return new(POD, namespace, name, labels, spec=spec)


def large_pod(namespace: str, number: int) -> Object:
    """5 kB as the API server gives it. Each app has ten."""
    app = f"app-{number // 10}"
    labels = {"app": app, "tier": "web", "team": "shop", "pod-template-hash": "7d9c6b5f48"}
    obj = pod(namespace, f"{app}-{number:06}", labels)
    obj["metadata"]["annotations"] = {"example.com/config": f"{number:08}" * 155}
    obj["spec"]["containers"][0]["env"] = [
        {"name": f"SETTING_{index}", "value": f"{index:02}{number:08}" * 5} for index in range(10)
    ]
    return obj
