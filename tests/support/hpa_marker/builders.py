"""Short ways to write autoscalers and their targets."""

LABEL = "resourcetemplate.karmada.io/retain-replicas"
CLAIM = "propagationpolicy.karmada.io/permanent-id"
CLUSTER_CLAIM = "clusterpropagationpolicy.karmada.io/permanent-id"


def reference(name="web", kind="Deployment", api_version="apps/v1"):
    return {"apiVersion": api_version, "kind": kind, "name": name}


def hpa(name="web", target=None, labels=None):
    """Kubernetes leaves its target's count alone: there are no metrics, and the bounds are wide."""
    return {
        "apiVersion": "autoscaling/v2",
        "kind": "HorizontalPodAutoscaler",
        "metadata": {"name": name, "labels": labels or {}},
        "spec": {"scaleTargetRef": target or reference(name), "maxReplicas": 100},
    }


def scaled_object(name="web", target=None, labels=None):
    return {
        "apiVersion": "keda.sh/v1alpha1",
        "kind": "ScaledObject",
        "metadata": {"name": name, "labels": labels or {}},
        "spec": {"scaleTargetRef": target or {"name": name}},
    }


def workload(name="web", kind="Deployment", labels=None, replicas=0):
    selector = {"app": name}
    template = {
        "metadata": {"labels": selector},
        "spec": {"containers": [{"name": "app", "image": "example.test/app"}]},
    }
    core = kind == "ReplicationController"
    spec = {"selector": selector if core else {"matchLabels": selector}, "template": template}
    return {
        "apiVersion": "v1" if core else "apps/v1",
        "kind": kind,
        "metadata": {"name": name, "labels": labels or {}},
        "spec": spec if replicas is None else spec | {"replicas": replicas},
    }


def label_of(obj, key=LABEL):
    return obj["metadata"].get("labels", {}).get(key)
