"""Short ways to write pods and boosts. CPU is written `request/limit`, with `none` for absent."""

import json

from oarlock_cpu_boost.model.boost_parser import parse_boost
from oarlock_cpu_boost.model.marks import MARK

READY = {"podCondition": {"type": "Ready", "status": "True"}}
BAD_SELECTOR = {"matchExpressions": [{"key": "app", "operator": "Like", "values": ["web"]}]}


def seconds(value):
    return {"fixedDuration": {"unit": "Seconds", "value": value}}


def container(cpu="500m/1", memory="none/none", name="app", **more):
    resources = {}
    for resource, pair in (("cpu", cpu), ("memory", memory)):
        for side, amount in zip(("requests", "limits"), pair.split("/"), strict=True):
            if amount != "none":
                resources.setdefault(side, {})[resource] = amount
    return {"name": name, "image": "example.test/app", "resources": resources, **more}


def pod(*containers, name="web", labels=None, annotations=None, **spec):
    return {
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {
            "name": name,
            "labels": {"app": "web"} if labels is None else labels,
            "annotations": annotations or {},
        },
        "spec": {"containers": list(containers) or [container()], **spec},
    }


def percent(value, pattern=".*"):
    return {
        "matchContainers": {"type": "RegexName", "value": pattern},
        "percentageIncrease": {"value": value},
    }


def fixed(requests, limits=None):
    return {
        "matchContainers": {"type": "RegexName", "value": ".*"},
        "fixedResources": {"requests": requests, **({"limits": limits} if limits else {})},
    }


def exactly(name, policy):
    return {**policy, "matchContainers": {"type": "ExactName", "value": name}}


def boost(*policies, name="web", duration=READY, selector=None, **options):
    """Each option is an annotation: `max_cpu="4"`."""
    annotations = {f"oarlock.dev/{key.replace('_', '-')}": value for key, value in options.items()}
    return {
        "apiVersion": "autoscaling.x-k8s.io/v1alpha1",
        "kind": "StartupCPUBoost",
        "metadata": {"name": name, "annotations": annotations},
        "selector": {"matchLabels": {"app": "web"}} if selector is None else selector,
        "spec": {
            "resourcePolicy": {"containerPolicies": list(policies) or [percent(50)]},
            "durationPolicy": duration,
        },
    }


def cluster_boost(*policies, namespaces=None, **more):
    """`namespaces` are the labels that a namespace must have."""
    made = boost(*policies, **more)
    made |= {"apiVersion": "oarlock.dev/v1alpha1", "kind": "ClusterStartupCPUBoost"}
    return made | ({"namespaceSelector": {"matchLabels": namespaces}} if namespaces else {})


def parsed_boost(name, day, **more):
    """One that was created on this day of the month."""
    obj = boost(name=name, **more)
    obj["metadata"] |= {"creationTimestamp": f"2026-01-0{day}T00:00:00Z", "generation": 1}
    return parse_boost(obj)


def limit_range(type="Container", **bounds):
    entry = {"type": type, **{bound: {"cpu": amount} for bound, amount in bounds.items()}}
    return {
        "apiVersion": "v1",
        "kind": "LimitRange",
        "metadata": {"name": "range"},
        "spec": {"limits": [entry]},
    }


def quota(hard, **spec):
    return {
        "apiVersion": "v1",
        "kind": "ResourceQuota",
        "metadata": {"name": "quota"},
        "spec": {"hard": hard, **spec},
    }


def cpu_of(pod, where="containers"):
    """The containers' CPU, separated by spaces."""
    return " ".join(
        "/".join(
            each.get("resources", {}).get(side, {}).get("cpu", "none")
            for side in ("requests", "limits")
        )
        for each in pod["spec"][where]
    )


def marks_of(pod):
    text = pod["metadata"].get("annotations", {}).get(MARK)
    return text and json.loads(text)


def owner_of(pod):
    return pod["metadata"].get("labels", {}).get(MARK)
