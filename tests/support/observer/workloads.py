"""Workloads and nodes as a feed gives them, and one that has a secret wherever it can."""

from oarlock.objects import merge
from tests.support.observer.builders import at

SECRET = "hunter2-planted"
LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration"


def pod_template(image="app:1", **container):
    containers = [{"name": "app", "image": image, **container}]
    return {"metadata": {"labels": {"app": "web"}}, "spec": {"containers": containers}}


def manifest(kind="Deployment", name="web", image="app:1", spec=None, **container):
    """What the API server accepts."""
    own = {
        "selector": {"matchLabels": {"app": "web"}},
        "template": pod_template(image, **container),
    }
    if kind != "DaemonSet":
        own["replicas"] = 2
    metadata = {"name": name}
    return {
        "apiVersion": "apps/v1",
        "kind": kind,
        "metadata": metadata,
        "spec": merge(own, spec or {}),
    }


def workload(kind="Deployment", name="web", meta=None, status=None, **options):
    return stored(manifest(kind, name, **options), meta, status)


def stored(obj, meta=None, status=None):
    """With what the API server adds."""
    added = {"namespace": "shop", "uid": f"uid-{obj['metadata']['name']}", "generation": 1}
    metadata = added | {"creationTimestamp": at(0)} | obj["metadata"] | (meta or {})
    return obj | {"metadata": metadata, "status": status or {}}


def node(*conditions, name="node-1", meta=None, **spec):
    obj = {"apiVersion": "v1", "kind": "Node", "metadata": {"name": name}, "spec": spec}
    return stored(obj, {"namespace": ""} | (meta or {}), {"conditions": list(conditions)})


def managed(manager, seconds, *paths, **more):
    """An entry of `managedFields`. In a path, `[app]` is the item of a list with that name."""
    fields = {}
    for path in paths:
        inner = fields
        for step in path.split("."):
            key = f'k:{{"name":"{step[1:-1]}"}}' if step.startswith("[") else f"f:{step}"
            inner = inner.setdefault(key, {})
    time = {} if seconds is None else {"time": at(seconds)}
    return {"manager": manager, "operation": "Update", "fieldsV1": fields, **time, **more}


def with_secret(secret=SECRET):
    """A pod template."""
    run = {"exec": {"command": ["check", secret]}}
    headers = [{"name": "Authorization", "value": secret}]
    get = {"httpGet": {"port": 80, "path": f"/ready?token={secret}", "httpHeaders": headers}}
    template = pod_template(
        env=[{"name": "PASSWORD", "value": secret}],
        command=["serve", secret],
        args=[f"--token={secret}"],
        livenessProbe=run,
        readinessProbe=get,
        lifecycle={"preStop": run, "postStart": get},
    )
    setup = {"name": "setup", "image": "setup:1", "args": [secret]}
    volume = {"name": "keys", "csi": {"driver": "keys", "volumeAttributes": {"token": secret}}}
    more = {"initContainers": [setup], "volumes": [volume]}
    return merge(template, {"metadata": {"annotations": {"dsn": secret}}, "spec": more})


def changes_of(record):
    """Each as `path action before after`, with the path to the pod's spec left out."""
    words = [(c.path, c.action, c.before, c.after) for c in record.changes]
    return [" ".join(filter(None, each)).replace("spec.template.spec.", "") for each in words]


def bytes_beside(database):
    """The database, its log, and every other file in its directory."""
    return b"".join(path.read_bytes() for path in database.parent.iterdir() if path.is_file())
