"""Manifests for the transition-rule tests."""

import json

from oarlock_transition_rule.model.names import GUARD_ANNOTATION, SKIP_ANNOTATION

PRE = "pre-check.podopslifecycle.kusionstack.io/op"
POST = "post-check.podopslifecycle.kusionstack.io/op"
SELECTED = {"tier": "db"}
INVALID_SELECTOR = {"matchExpressions": [{"key": "tier", "operator": "Near"}]}


def rule_set(*rules, name="db", guard="", selector=None):
    return {
        "apiVersion": "apps.kusionstack.io/v1alpha1",
        "kind": "PodTransitionRule",
        "metadata": {"name": name, "annotations": {GUARD_ANNOTATION: guard} if guard else {}},
        "spec": {
            "selector": {"matchLabels": SELECTED} if selector is None else selector,
            "rules": list(rules),
        },
    }


def policy(*rules, name="db", guard="Eviction", selector=None):
    manifest = rule_set(*rules, name=name, selector=selector)
    manifest["spec"]["guard"] = guard
    return manifest | {"apiVersion": "oarlock.dev/v1alpha1", "kind": "DisruptionPolicy"}


def budget(most=None, least=None, *, name="budget", **more):
    limits = {"maxUnavailableValue": most, "minAvailableValue": least}
    policy = {field: value for field, value in limits.items() if value is not None}
    return {"name": name, "availablePolicy": policy, **more}


def label_check(label="safe", *, name="labels", **more):
    return {"name": name, "labelCheck": {"requires": {"matchLabels": {label: "yes"}}}, **more}


def webhook(url="http://127.0.0.1/ask", *, name="hook", poll=None, parameters=None, **more):
    """`poll` holds the polling fields; its URL is `url` + /poll unless given."""
    spec = {"clientConfig": {"url": url}}
    if poll is not None:
        spec["clientConfig"]["poll"] = {"url": f"{url}/poll", **poll}
    if parameters:
        spec["parameters"] = parameters
    return {"name": name, "webhook": spec, **more}


def from_field(key, path):
    return {"key": key, "valueFrom": {"fieldRef": {"fieldPath": path}}}


def skipping(*rules):
    return {SKIP_ANNOTATION: json.dumps({"skipRules": rules})}


def pod(name, labels=None, annotations=None):
    return {
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {
            "name": name,
            "labels": SELECTED | (labels or {}),
            "annotations": annotations or {},
        },
        "spec": {"containers": [{"name": "app", "image": "example.test/app"}]},
    }


def workload(kind, name, replicas, labels=None, annotations=None):
    template = pod("", {"app": name} | (labels or {}), annotations)
    del template["metadata"]["name"]
    spec = {
        "replicas": replicas,
        "selector": {"matchLabels": {"app": name}},
        "template": {"metadata": template["metadata"], "spec": template["spec"]},
    }
    if kind == "StatefulSet":
        spec["podManagementPolicy"] = "Parallel"
    return {"apiVersion": "apps/v1", "kind": kind, "metadata": {"name": name}, "spec": spec}


def job(name, parallelism, **more):
    template = workload("Job", name, parallelism)["spec"]["template"]
    template["spec"]["restartPolicy"] = "Never"
    spec = {"parallelism": parallelism, "template": template, **more}
    return {"apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": name}, "spec": spec}


def daemon_set(name):
    manifest = workload("DaemonSet", name, None)
    del manifest["spec"]["replicas"]
    return manifest


def pod_budget(name="db", selector=None, **spec):
    spec["selector"] = {"matchLabels": SELECTED} if selector is None else selector
    kind = {"apiVersion": "policy/v1", "kind": "PodDisruptionBudget"}
    return kind | {"metadata": {"name": name}, "spec": spec}
