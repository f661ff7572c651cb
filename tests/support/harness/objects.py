"""Small objects that the real API server accepts."""


def _metadata(name, **parts):
    return {"name": name, **{field: value for field, value in parts.items() if value}}


def config_map(name, data=None, **metadata):
    content = {} if data is None else {"data": data}
    return {
        "apiVersion": "v1",
        "kind": "ConfigMap",
        "metadata": _metadata(name, **metadata),
        **content,
    }


def container(name="app", **fields):
    return {"name": name, "image": f"registry.example/{name}:1", **fields}


def deployment(name, containers=None, **metadata):
    labels = {"app": name}
    template = {"metadata": {"labels": labels}, "spec": {"containers": containers or [container()]}}
    return {
        "apiVersion": "apps/v1",
        "kind": "Deployment",
        "metadata": _metadata(name, **metadata),
        "spec": {"replicas": 0, "selector": {"matchLabels": labels}, "template": template},
    }


def pod(name, labels=None, annotations=None, ready=True):
    since = "2026-01-01T00:00:00Z"
    conditions = [
        {"type": "PodScheduled", "status": "True", "lastTransitionTime": since},
        {"type": "Ready", "status": str(ready), "lastTransitionTime": since},
    ]
    return {
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": _metadata(name, labels=labels, annotations=annotations),
        "spec": {"nodeName": "node-1", "containers": [container()]},
        "status": {"phase": "Running", "conditions": conditions},
    }
