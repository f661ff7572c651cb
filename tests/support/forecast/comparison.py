"""Every way in which a forecast differs from what then happened."""

import re

from oarlock.fields import dig
from oarlock.objects import labels
from oarlock.selectors import Selector
from oarlock_cpu_boost.model.figures.record import UNCOUNTED
from tests.support.forecast.cluster import BOOSTS, DEPLOYMENT, KEYS, RULE_SETS, kind_of, owner_of
from tests.support.forecast.reality import invalid_spec

_TIME = re.compile(r"\d{4}-\d\d-\d\dT[\d:.]+(Z|\+00:00)|(?<=:)\d{10}(\.\d+)?(?=[,}])")
"""In words, or as a number of seconds in JSON."""
_SERVERS_METADATA = ("uid", "resourceVersion", "creationTimestamp", "managedFields")
_LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration"
_UNCOUNTED = f".metadata.annotations.{UNCOUNTED}"
_OWN_STATUS = (*KEYS["revision"], *BOOSTS, *RULE_SETS)


def differences(forecast, reality):
    """As lines of text."""
    return [
        *_in_objects(forecast, reality),
        *_in_writes(forecast, reality),
        *_past_the_end(forecast, reality),
        *_in_boosts(forecast, reality),
        *_in_refusals(forecast, reality),
    ]


def _in_objects(forecast, reality):
    """With Kubernetes held, every object of the namespace is as planned, or else as it was."""
    real = reality.held.objects
    planned = reality.before.objects | forecast.objects
    for key in sorted(planned.keys() | real.keys()):
        expected, found = planned.get(key), real.get(key)
        if kind_of(key) == "Namespace":
            continue
        if not (expected and found):
            if expected or found:
                yield f"{key} {'exists' if found else 'does not exist'}, against the plan"
            continue
        ours, theirs = _leaves(key, expected), _leaves(key, found)
        if key in forecast.ends and _UNCOUNTED not in theirs:
            ours.pop(_UNCOUNTED, None)  # cpu-boost takes it off in the background
        for path in sorted(ours.keys() | theirs.keys()):
            if ours.get(path) != theirs.get(path):
                yield f"{key} has {path} {theirs.get(path)!r}, and the plan {ours.get(path)!r}"


def _leaves(key, obj):
    """By path. It leaves out times, and what only the API server or Kubernetes sets."""
    left_out = {f".metadata.{name}" for name in _SERVERS_METADATA}
    left_out.add(f".metadata.annotations.{_LAST_APPLIED}")
    if kind_of(key) not in _OWN_STATUS:
        left_out |= {".status", ".metadata.generation"}

    def walk(path, value):
        if path in left_out:
            return
        if isinstance(value, dict | list):
            for name in value if isinstance(value, dict) else range(len(value)):
                yield from walk(f"{path}.{name}", value[name])
        else:
            yield path, _TIME.sub("TIME", value) if isinstance(value, str) else value

    return dict(walk("", obj))


def _in_writes(forecast, reality):
    """With Kubernetes held, the audit log has the planned writes and no others."""
    planned, real = map(_comparable, (forecast.writes, reality.held.writes))
    for write in sorted(planned ^ real):
        key = write[2]
        # The garbage collector takes one object after another, and a controller may get between.
        is_collected = forecast.objects.get(key, {}) is None and write[1] != "delete"
        if not is_collected:
            yield f"{_in_words(write)} {'was not planned' if write in real else 'did not happen'}"


def _comparable(writes):
    """Whether a new object is whole at once, or patched by its maker straight away, depends on the
    order of two keys. And the audit log calls an apply a patch."""
    named = {(who, verb.replace("apply", "patch"), *rest) for who, verb, *rest in writes}
    return named - {(who, "patch", key, "") for who, verb, key, _ in named if verb == "create"}


def _past_the_end(forecast, reality):
    """Once Kubernetes goes on, each write follows from an object at which the forecast ended."""
    stages = (reality.before, reality.held, reality.after)
    known = {key: obj for stage in stages for key, obj in stage.objects.items()}
    open_ended = {_top_owner(key, known) for key in forecast.ends}
    workloads = [
        (key, obj)
        for stage in stages
        for key, obj in stage.objects.items()
        if kind_of(key) == DEPLOYMENT and _top_owner(key, known) in open_ended
    ]
    for write in sorted(reality.after.writes):
        controller, _, key, _ = write
        if controller in ("revision", "hpa-marker"):
            # It is an object of the same Service or Revision.
            top = _top_owner(key, known)
            follows = top in open_ended and kind_of(top) in KEYS["revision"]
        else:
            follows = any(_concerns_pods_of(each, key, known) for _, each in workloads)
        if not follows:
            yield f"{_in_words(write)} was not planned, and is past no stated end"


def _concerns_pods_of(deployment, key, known):
    """Whether the key is one of its pods, or a boost or a rule set that selects them."""
    if kind_of(key) == "Pod":
        return key.split("/")[2].rsplit("-", 2)[0] == deployment["metadata"]["name"]
    if kind_of(key) not in (*BOOSTS, *RULE_SETS) or key not in known:
        return False
    holder = known[key] if kind_of(key) in BOOSTS else known[key]["spec"]
    return Selector.from_spec(holder["selector"]).matches(labels(deployment["spec"]["template"]))


def _in_boosts(forecast, reality):
    for key, raised in reality.after.raised.items():
        if key not in reality.held.objects:
            continue  # it was made past the end
        remarks = forecast.next_pods.get(key, [])
        claims = [each for each in remarks if each] or remarks
        if any(claim != raised for claim in claims):
            yield f"the next pods of {key} are raised to {raised}, and in the plan to {claims}"
        earlier = reality.before.raised.get(key, {})
        has_new_pods = _template(reality.before, key) != _template(reality.held, key)
        if not claims and raised != earlier and (raised or not has_new_pods):
            yield f"the next pods of {key} are raised to {raised}, and the plan does not say so"


def _in_refusals(forecast, reality):
    if forecast.refused_by_server != reality.refused_by_server:
        yield f"kubectl failed for {reality.refused_by_server}, not {forecast.refused_by_server}"
    for key, field in forecast.refused_by_controllers.items():
        if key not in reality.refusals or field not in reality.refusals[key]:
            yield f"{key} is not refused for {field!r}"
    for key, obj in reality.held.objects.items():
        is_new = invalid_spec(obj) not in ("", invalid_spec(reality.before.objects.get(key)))
        if is_new and not forecast.refused_by_controllers.get(key):
            yield f"{key} is refused, and the plan names no field: {invalid_spec(obj)}"
    if forecast.exit_code != int(forecast.new_refusals):
        yield f"the exit code is {forecast.exit_code}"


def _template(stage, key):
    return dig(stage.objects.get(key), "spec", "template")


def _top_owner(key, known):
    owner = owner_of(known.get(key))
    return _top_owner(owner, known) if owner else key


def _in_words(write):
    controller, verb, key, subresource = write
    return f"{controller}'s {verb} of {key} {subresource}".rstrip()
