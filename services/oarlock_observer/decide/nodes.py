"""The changes of a node's conditions."""

from collections.abc import Iterator

from oarlock.fields import dig
from oarlock.keys import Object
from oarlock_observer.model.facts import Fact, severity
from oarlock_observer.model.records import Details
from oarlock_observer.model.summaries import ObjectSummary
from oarlock_observer.model.timestamps import first_real_time

_HEALTHY_IF_TRUE = ("Ready", "Healthy", "EtcdIsVoter")
"""The endings of such types. The last is of k3s and RKE2."""


def observe_conditions(summary: ObjectSummary, node: Object, *, backfilled: bool) -> Iterator[Fact]:
    """Updates the summary. A condition that is new and healthy is no news."""
    before, summary.conditions = summary.conditions, {}
    for state in dig(node, "status", "conditions", default=()):
        type_, status = state["type"], state["status"]
        since = state.get("lastTransitionTime") or ""
        status_before, since_before = before.get(type_, ("", ""))
        # When a node falls silent, Ready says so. That the others are unknown adds nothing.
        if status == "Unknown" and type_ != "Ready":
            summary.conditions[type_] = (status_before, since_before)
            continue
        summary.conditions[type_] = (status, since)
        healthy = status == ("True" if type_.endswith(_HEALTHY_IF_TRUE) else "False")
        flapped = backfilled and status == status_before and since != since_before
        if (status == status_before and not flapped) or (healthy and not status_before):
            continue
        details: Details = {"condition": type_, "conditionStatus": status}
        details |= {key: state.get(key) or "" for key in ("reason", "message")}
        if flapped:
            details["missedFlap"] = True
        # The time has whole seconds, and a writer can fail to move it.
        moved = since and since != since_before
        yield Fact(
            "node_condition",
            f"Node's condition {type_} is {status}: {details['reason']}".removesuffix(": "),
            first_real_time(since) if moved else None,
            severity(not healthy),
            details=details,
            discriminator=f"{type_}/{status}/{since if moved else summary.version}",
        )
