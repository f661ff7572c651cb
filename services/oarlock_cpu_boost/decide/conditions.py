"""The conditions of a boost: `Active`, and `PodsRefused`."""

from collections.abc import Sequence
from datetime import datetime

from oarlock.errors import one_line
from oarlock.fields import dig
from oarlock.keys import Object
from oarlock.objects import condition, stamp_conditions
from oarlock.resources import Condition
from oarlock.times import format_time, parse_time
from oarlock_cpu_boost.decide.refusals import MAX_WAIT, PodGroup
from oarlock_cpu_boost.model.boost import MAX_CPU, Boost

ACTIVE = "Active"
INVALID = "Invalid"
PODS_REFUSED = "PodsRefused"
"""Also the reason of its Event."""


def active_condition(boost: Boost, *, can_resize: bool, loaded: bool) -> Condition:
    """`loaded` says that the pod webhook has this version of the boost."""
    if boost.unusable:
        return Condition.false(ACTIVE, INVALID, one_line(boost.unusable, 4000))
    if not can_resize:
        message = "The API server does not offer pods/resize"
        return Condition.false(ACTIVE, "ResizeUnavailable", message)
    if not loaded:
        return Condition.false(ACTIVE, "NotFound", f"{boost.key.kind.name} not found")
    return Condition.true(ACTIVE, "Ready", "Can boost new containers")


def with_condition(
    boost: Object, entries: Sequence[Object], judged: Condition, now: datetime
) -> list[Object]:
    """`entries`, with this one in the place of its type or at the end."""
    new = judged.model_dump(include={"type", "status", "reason", "message"})
    new["observedGeneration"] = boost["metadata"]["generation"]
    stamped = stamp_conditions(boost, [new], now)
    return list({entry["type"]: entry for entry in (*entries, *stamped)}.values())


def refusal_message(group: PodGroup, failures: Sequence[Object]) -> str:
    """`failures` are the FailedCreate Events of the group's controller."""
    message = f"{group} are refused, and admitted without the boost, so they run unboosted"
    if not failures:
        return f"{message}. An admission policy may cap their CPU: see {MAX_CPU}"
    last = max(failures, key=lambda event: event.get("lastTimestamp") or "")
    return f"{message}. Their controller reports: {one_line(last.get('message'), 500)}"


def refusal_condition(boost: Object, message: str, now: datetime) -> Object:
    return {
        "type": PODS_REFUSED,
        "status": "True",
        "reason": "BoostedPodsNeverAppeared",
        "message": message,
        "lastTransitionTime": format_time(now),
        "observedGeneration": boost["metadata"]["generation"],
    }


def reports_refusal_of(boost: Object, group: PodGroup) -> bool:
    """Whether the boost has a `PodsRefused` condition, and it is about this group."""
    message: str = dig(condition(boost, PODS_REFUSED), "message", default="")
    # With the words that follow, since one group's description can be the start of another's.
    return message.startswith(f"{group} are refused")


def is_outdated_refusal(entry: Object, boost: Object, now: datetime) -> bool:
    """Whether a condition is a report of refusals that no replica acts on any more."""
    return entry["type"] == PODS_REFUSED and (
        entry.get("observedGeneration") != boost["metadata"]["generation"]
        or now - parse_time(entry["lastTransitionTime"]) >= MAX_WAIT
    )
