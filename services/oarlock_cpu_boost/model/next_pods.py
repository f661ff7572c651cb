"""The pod that a workload would create next, as the webhook would be shown it."""

from collections.abc import Iterable

from oarlock.fields import Path, dig
from oarlock.keys import DEPLOYMENT, Kind, Object
from oarlock.objects import controller_of, is_terminating, is_true, without_nulls

_JOB = Kind("Job", "batch", "v1")
_CRON_JOB = Kind("CronJob", "batch", "v1")
_TEMPLATE: Path = ("spec", "template")

TEMPLATE_PATHS: dict[Kind, Path] = {
    DEPLOYMENT: _TEMPLATE,
    Kind("StatefulSet", "apps", "v1"): _TEMPLATE,
    Kind("DaemonSet", "apps", "v1"): _TEMPLATE,
    _JOB: _TEMPLATE,
    _CRON_JOB: ("spec", "jobTemplate", *_TEMPLATE),
}
"""The kinds of workload, and where each has its pods' template."""


def pod_template(workload: Object) -> Object | None:
    """None if it will make no more pods, or is a Job that its CronJob speaks for."""
    kind = Kind.of(workload)
    if kind == _JOB:
        is_scheduled = dig(controller_of(workload), "kind") == _CRON_JOB.name
        if is_scheduled or is_true(workload, "Complete") or is_true(workload, "Failed"):
            return None
    template: Object | None = dig(workload, *TEMPLATE_PATHS[kind])
    names = [each.get("name") for each in dig(template, "spec", "containers", default=())]
    if is_terminating(workload) or not (names and all(names)):
        return None
    return template


def with_defaults(template: Object, limit_ranges: Iterable[Object]) -> Object:
    """Before any webhook, a missing request becomes its limit, and then LimitRanges fill gaps."""
    entries = [
        entry
        for limit_range in limit_ranges
        for entry in dig(limit_range, "spec", "limits", default=())
        if entry["type"] == "Container"
    ]
    spec = without_nulls(template["spec"])
    parts = [part for part in ("containers", "initContainers") if part in spec]
    filled = {part: [_filled(container, entries) for container in spec[part]] for part in parts}
    return {"metadata": template.get("metadata") or {}, "spec": spec | filled}


def _filled(container: Object, entries: list[Object]) -> Object:
    limits = dig(container, "resources", "limits", default={})
    requests = limits | dig(container, "resources", "requests", default={})
    for entry in entries:
        # The API server fills a LimitRange in so too, but has not seen every one in a plan.
        low, high, limit, request = (
            entry.get(name) or {} for name in ("min", "max", "default", "defaultRequest")
        )
        limits = high | limit | limits
        requests = low | high | limit | request | requests
    return container | {"resources": {"requests": requests, "limits": limits}}
