"""When a boost ends."""

import contextlib
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import NamedTuple, Self

from oarlock.errors import InvalidInput
from oarlock.fields import dig
from oarlock.keys import Object
from oarlock.objects import annotations, condition, is_terminating
from oarlock.times import format_duration, format_time, parse_duration, parse_time

HOLD_AFTER = "oarlock.dev/hold-after"

DURATION_FIELDS = (
    "spec.durationPolicy",
    "metadata.deletionTimestamp",
    ("metadata", "annotations", HOLD_AFTER),
)
"""All that `ending` needs of a boost."""

_LONGEST_SECONDS = 100 * 365 * 86400
"""The schema allows durations that no calendar holds."""
_LONGEST_TEXT = 64


def parse_hold(text: str) -> timedelta:
    if len(text) > _LONGEST_TEXT:
        raise InvalidInput(f"is over {_LONGEST_TEXT} characters: write a duration such as 10s")
    return parse_duration(text)


@dataclass(frozen=True)
class DurationPolicy:
    fixed: timedelta | None = None
    condition: tuple[str, str] | None = None
    """A pod condition's type and status."""
    hold: timedelta = timedelta()

    @classmethod
    def of(cls, boost: Object) -> Self:
        """The usable parts. A fault elsewhere in a boost must not keep its pods boosted."""
        policy = dig(boost, "spec", "durationPolicy", default={})
        fixed, wanted, hold = None, None, timedelta()
        if given := policy.get("fixedDuration"):
            seconds = given["value"] * (60 if given["unit"] == "Minutes" else 1)
            fixed = timedelta(seconds=min(seconds, _LONGEST_SECONDS))
        if (given := policy.get("podCondition")) and given.get("type") and given.get("status"):
            wanted = (given["type"], given["status"])
        with contextlib.suppress(InvalidInput):
            hold = parse_hold(annotations(boost).get(HOLD_AFTER, "0"))
        return cls(fixed, wanted, hold)

    @property
    def can_end(self) -> bool:
        return bool(self.fixed or self.condition)


class Ending(NamedTuple):
    due: bool
    why: str
    """The cause if it is due; otherwise what it waits for, as in "will be reverted ..."."""
    wait: timedelta | None = None
    """Until it is due, where the clock alone will make it so."""


def is_finished(pod: Object) -> bool:
    return dig(pod, "status", "phase") in ("Succeeded", "Failed")


def ending(pod: Object, boosted_at: datetime, boost: Object | None, now: datetime) -> Ending:
    """Whether a pod's boost is over, by its owner's current spec."""
    if boost is None or is_terminating(boost):
        return Ending(True, "its boost is gone")
    if is_finished(pod):
        return Ending(True, "the pod has finished")
    policy = DurationPolicy.of(boost)
    if not policy.can_end:
        return Ending(True, "its boost has no duration policy that can end")

    deadlines: list[tuple[timedelta, str]] = []
    awaited: list[str] = []
    if policy.condition:
        state = " is ".join(policy.condition)
        held = f"{format_duration(policy.hold)} after {state}"
        if not (met := _since(pod, *policy.condition, boosted_at)):
            awaited.append(held if policy.hold else f"when {state}")
        elif not policy.hold:  # no clocks are compared, so a node's skew cannot delay it
            return Ending(True, state)
        else:
            deadlines.append((met - now + policy.hold, held))
    if policy.fixed:
        length = format_duration(policy.fixed)
        if started := _scheduled(pod, boosted_at):
            deadlines.append((started - now + policy.fixed, f"the end of its {length}"))
        else:
            awaited.append(f"{length} after it is scheduled")

    if not deadlines:
        return Ending(False, " or ".join(awaited))
    wait, cause = min(deadlines)
    if wait <= timedelta():
        return Ending(True, f"it has reached {cause}")
    wait = min(wait, timedelta(seconds=_LONGEST_SECONDS))
    return Ending(False, " or ".join([f"at {format_time(now + wait)} ({cause})", *awaited]), wait)


def lacking_a_node(pod: Object, grace: timedelta, now: datetime) -> Ending | None:
    """How the boost ends if no node has the CPU that the pod asks for; None if that is not so."""
    found = condition(pod, "PodScheduled") or {}
    if found.get("reason") != "Unschedulable" or "Insufficient cpu" not in found.get("message", ""):
        return None
    changed = found.get("lastTransitionTime")
    wait = parse_time(changed) + grace - now if changed else timedelta()
    if wait <= timedelta():
        return Ending(True, "no node has room for its boosted request")
    return Ending(False, f"at {format_time(now + wait)} if no node has room for it", wait)


def _since(pod: Object, type_: str, status: str, boosted_at: datetime) -> datetime | None:
    """When the pod gained a condition, but no earlier than its boost. None if it lacks it."""
    found = condition(pod, type_)
    if not found or found.get("status") != status:
        return None
    changed = found.get("lastTransitionTime")
    return max(parse_time(changed), boosted_at) if changed else boosted_at


def _scheduled(pod: Object, boosted_at: datetime) -> datetime | None:
    # A pod that was created on a node has no PodScheduled condition until its kubelet reports.
    placed = boosted_at if dig(pod, "spec", "nodeName") else None
    return _since(pod, "PodScheduled", "True", boosted_at) or placed
