"""One workload that meets all five controllers, in the sandbox or on a real node."""

import json

from oarlock.objects import annotations, condition, labels
from oarlock.testing import eventually

BOOSTED = "autoscaling.x-k8s.io/startup-cpu-boost"
MARKED = "resourcetemplate.karmada.io/retain-replicas"
BUSY = "example.com/busy"
PRE_CHECK = "pre-check.podopslifecycle.kusionstack.io/story"
VERDICT = "detail.podtransitionrule.kusionstack.io/hello"
SELECTOR = {"matchLabels": {"app": "hello"}}


def boost():
    policy = {"containerName": "app", "percentageIncrease": {"value": 100}}
    return {
        "apiVersion": "autoscaling.x-k8s.io/v1alpha1",
        "kind": "StartupCPUBoost",
        "metadata": {"name": "hello"},
        "selector": SELECTOR,
        "spec": {
            "resourcePolicy": {"containerPolicies": [policy]},
            # The story sets this condition itself, so it can look at the boosted pods at leisure.
            "durationPolicy": {"podCondition": {"type": "Warm", "status": "True"}},
        },
    }


def rule_set():
    not_busy = {"matchExpressions": [{"key": BUSY, "operator": "DoesNotExist"}]}
    return {
        "apiVersion": "apps.kusionstack.io/v1alpha1",
        "kind": "PodTransitionRule",
        "metadata": {"name": "hello"},
        "spec": {
            "selector": SELECTOR,
            "rules": [{"name": "not-busy", "labelCheck": {"requires": not_busy}}],
        },
    }


def container(image="registry.example/hello:1", command=None):
    resources = {"requests": {"cpu": "100m"}}
    return {"name": "app", "image": image, "resources": resources} | (
        {"command": command} if command else {}
    )


def revision(**options):
    scaling = {"class": "hpa.autoscaling.knative.dev", "min-scale": "2", "max-scale": "2"}
    return {
        "apiVersion": "serving.knative.dev/v1",
        "kind": "Revision",
        "metadata": {
            "name": "hello",
            "labels": {"app": "hello"},
            "annotations": {f"autoscaling.knative.dev/{k}": v for k, v in scaling.items()},
        },
        "spec": {"containers": [container(**options)]},
    }


def bare_pod(name, **options):
    metadata = {"name": name, "labels": {"app": "hello"}}
    spec = {"containers": [container(**options)]}
    return {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec}


def cpu(pod):
    return pod["spec"]["containers"][0]["resources"]["requests"]["cpu"]


def install_boost(api, namespace):
    """Returns once admission knows of it."""
    api.create(boost(), namespace)
    eventually(lambda: cpu(api.create(bare_pod("probe"), namespace, dry_run=True)) == "200m")


def warm_up(api, namespace, name):
    warm = {"status": {"conditions": [{"type": "Warm", "status": "True"}]}}
    api.patch("Pod", name, namespace, warm, type="strategic", subresource="status")


def label(api, namespace, name, changes):
    api.patch("Pod", name, namespace, {"metadata": {"labels": changes}})


def passed(api, namespace, name):
    return json.loads(annotations(api.get("Pod", name, namespace))[VERDICT])["passed"]


def held(api, namespace):
    """The rules that hold each pod in a stage."""
    details = api.get("PodTransitionRule", "hello", namespace)["status"]["details"]
    return {each["name"]: [r["ruleName"] for r in each.get("rejectInfo", [])] for each in details}


def tell(api, namespace, query_observer, **options):
    """`query_observer(namespace, pod)` gives the reasons of its records, oldest first.

    The options are the container's `image` and `command`. Returns the names of the two pods.
    """

    def pods():
        return api.list("Pod", namespace, labels="app=hello")

    def revision_is_ready():
        ready = condition(api.get("Revision", "hello", namespace), "Ready")
        assert ready
        assert ready["status"] == "True", ready
        assert [(condition(pod, "Ready") or {}).get("status") for pod in pods()] == ["True"] * 2

    install_boost(api, namespace)
    api.create(rule_set(), namespace)
    api.create(revision(**options), namespace)
    eventually(revision_is_ready, 120)
    busy, idle = names = [pod["metadata"]["name"] for pod in pods()]

    assert [(cpu(pod), labels(pod)[BOOSTED]) for pod in pods()] == [("200m", "hello")] * 2
    for name in names:
        warm_up(api, namespace, name)
    eventually(lambda: [(cpu(p), BOOSTED in labels(p)) for p in pods()] == [("100m", False)] * 2)

    eventually(lambda: labels(api.get("Deployment", "hello-deployment", namespace))[MARKED])

    label(api, namespace, busy, {PRE_CHECK: "1", BUSY: "yes"})
    label(api, namespace, idle, {PRE_CHECK: "1"})
    eventually(lambda: held(api, namespace) == {busy: ["not-busy"], idle: []})
    eventually(lambda: [passed(api, namespace, name) for name in names] == [False, True])

    def has_history(name):
        milestones = ["created", "scheduled", "container_started", "ready"]
        return [r for r in query_observer(namespace, name) if r in milestones] == milestones

    eventually(lambda: all(map(has_history, names)))
    return names
