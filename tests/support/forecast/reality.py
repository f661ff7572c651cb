"""What really came of one change to one namespace."""

from dataclasses import dataclass, field

from oarlock.keys import Key
from oarlock.objects import condition
from oarlock.selectors import Selector
from oarlock.testing import ApiError
from oarlock.v1.controller_pb2 import OUTCOME_TERMINAL
from tests.support.cpu_boost.builders import cpu_of
from tests.support.forecast.cluster import BOOSTS, DEPLOYMENT, RULE_SETS, kind_of, of_kind, selected


@dataclass
class Stage:
    """A settled state, and how it came about."""

    objects: dict = field(default_factory=dict)
    writes: set = field(default_factory=set)
    """The controllers', from the audit log, as (controller, verb, key, subresource)."""
    raised: dict = field(default_factory=dict)
    """By Deployment, the CPU of each container that admission raises in its next pod."""


@dataclass
class Reality:
    before: Stage
    held: Stage = field(default_factory=Stage)
    """Once Oarlock and the garbage collector have acted."""
    after: Stage = field(default_factory=Stage)
    """Once Kubernetes has also made and removed pods."""
    refused_by_server: set = field(default_factory=set)
    refusals: dict = field(default_factory=dict)
    """By key, why a controller refuses a stored object."""


def refusals(sandbox, objects):
    found = {}
    for key, obj in objects.items():
        if kind_of(key) == DEPLOYMENT:
            result = sandbox.reconcile("reloader", key, dry_run=True)
            found[key] = result.summary if result.outcome == OUTCOME_TERMINAL else ""
        elif kind_of(key) in (*BOOSTS, *RULE_SETS):
            found[key] = _refusal_of_a_copy(sandbox.api, obj)
        else:
            found[key] = invalid_spec(obj)
    return {key: why for key, why in found.items() if why}


def invalid_spec(obj):
    ready = condition(obj, "Ready") or {}
    return ready["message"] if ready.get("reason") == "InvalidSpec" else ""


def _refusal_of_a_copy(api, obj):
    """A webhook that only observes lets a faulty object in."""
    try:
        api.create(obj | {"metadata": {"name": "copy"}}, Key.of(obj).namespace, dry_run=True)
    except ApiError as error:
        return error.message
    return ""


def raised_cpu(api, objects, earlier):
    """From the pods that are new since `earlier`. A Deployment with none gets a dry run."""
    new_pods = [pod for pod in of_kind(objects, "Pod") if str(Key.of(pod)) not in earlier]
    raised = {}
    for deployment in of_kind(objects, DEPLOYMENT):
        key, spec = Key.of(deployment), deployment["spec"]
        plain = {"apiVersion": "v1", "kind": "Pod", **spec["template"]}
        plain["metadata"] = plain["metadata"] | {"name": "next"}
        pods = selected(Selector.from_spec(spec["selector"]), new_pods)
        [admitted] = {
            cpu_of(pod) for pod in pods or [api.create(plain, key.namespace, dry_run=True)]
        }
        names = [container["name"] for container in plain["spec"]["containers"]]
        pairs = zip(names, cpu_of(plain).split(), admitted.split(), strict=True)
        raised[str(key)] = {name: new for name, old, new in pairs if new != old}
    return raised
