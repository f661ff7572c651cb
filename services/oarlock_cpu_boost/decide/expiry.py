"""When a pod's boost ends."""

from datetime import datetime, timedelta
from typing import NamedTuple

from oarlock.fields import dig
from oarlock.keys import Object
from oarlock.objects import condition, has_finished, is_terminating
from oarlock.times import format_duration, format_time, parse_time
from oarlock_cpu_boost.decide.restore import cpu_to_restore
from oarlock_cpu_boost.model.cpu import containers_cpu
from oarlock_cpu_boost.model.duration_policy import (
    HOLD_AFTER,
    MAX_DURATION,
    DurationPolicy,
    PodCondition,
)
from oarlock_cpu_boost.model.marks import Marks

EXPIRY_FIELDS = (
    "spec.durationPolicy",
    "metadata.deletionTimestamp",
    ("metadata", "annotations", HOLD_AFTER),
)
"""All that this module reads of a StartupCPUBoost."""

_SCHEDULED = PodCondition("PodScheduled", "True")


class Expiry(NamedTuple):
    due: bool
    why: str
    """The cause if it is due; otherwise what it waits for, as in "will be reverted ..."."""
    wait: timedelta | None = None
    """Until it is due, where the clock alone will make it so."""


def boost_expiry(
    pod: Object, marks: Marks, boost: Object | None, unschedulable_grace: timedelta, now: datetime
) -> Expiry:
    """A boost ends by its policy, or sooner if its request keeps the pod off every node."""
    by_policy = expiry_by_policy(pod, marks.boosted_at, boost, now)
    unschedulable = expiry_if_unschedulable(pod, unschedulable_grace, now)
    if by_policy.due or not unschedulable or not _revert_lowers_a_request(pod, marks):
        return by_policy
    if unschedulable.due:
        return unschedulable
    waits = [expiry.wait for expiry in (by_policy, unschedulable) if expiry.wait]
    return Expiry(False, f"{by_policy.why} or {unschedulable.why}", min(waits))


def expiry_by_policy(
    pod: Object, boosted_at: datetime, boost: Object | None, now: datetime
) -> Expiry:
    """By the StartupCPUBoost's current spec, whatever it said when the pod was boosted."""
    if boost is None or is_terminating(boost):
        return Expiry(True, "its boost is gone")
    if has_finished(pod):
        return Expiry(True, "the pod has finished")
    policy = DurationPolicy.of(boost)
    if not policy.can_end:
        return Expiry(True, "its boost has no duration policy that can end")

    deadlines: list[tuple[timedelta, str]] = []  # the time left, and what it is left until
    awaited: list[str] = []  # what has no deadline yet
    if policy.condition:
        state = f"{policy.condition.type} is {policy.condition.status}"
        after_hold = f"{format_duration(policy.hold)} after {state}"
        met_at = _met_at(pod, policy.condition, boosted_at)
        if not met_at:
            awaited.append(after_hold if policy.hold else f"when {state}")
        elif not policy.hold:  # no clocks are compared, so a node's skew cannot delay it
            return Expiry(True, state)
        else:
            deadlines.append((met_at - now + policy.hold, after_hold))
    if policy.fixed:
        length = format_duration(policy.fixed)
        if scheduled_at := scheduled_since(pod, boosted_at):
            deadlines.append((scheduled_at - now + policy.fixed, f"the end of its {length}"))
        else:
            awaited.append(f"{length} after it is scheduled")

    if not deadlines:
        return Expiry(False, " or ".join(awaited))
    wait, cause = min(deadlines)
    if wait <= timedelta():
        return Expiry(True, f"it has reached {cause}")
    wait = min(wait, MAX_DURATION)
    return Expiry(False, " or ".join([f"at {format_time(now + wait)} ({cause})", *awaited]), wait)


def expiry_if_unschedulable(pod: Object, grace: timedelta, now: datetime) -> Expiry | None:
    """None unless the scheduler finds no node with the CPU that the pod asks for."""
    found = condition(pod, "PodScheduled") or {}
    if found.get("reason") != "Unschedulable" or "Insufficient cpu" not in found.get("message", ""):
        return None
    since = found.get("lastTransitionTime")
    wait = parse_time(since) + grace - now if since else timedelta()
    if wait <= timedelta():
        return Expiry(True, "no node has room for its boosted request")
    return Expiry(False, f"at {format_time(now + wait)} if no node has room for it", wait)


def _revert_lowers_a_request(pod: Object, marks: Marks) -> bool:
    current = containers_cpu(pod)
    restored = cpu_to_restore(pod, marks)
    return any(cpu.request != current[name].request for name, cpu in restored.items())


def _met_at(pod: Object, wanted: PodCondition, boosted_at: datetime) -> datetime | None:
    """When the pod gained a condition, but no earlier than its boost. None if it lacks it."""
    found = condition(pod, wanted.type)
    if not found or found.get("status") != wanted.status:
        return None
    since = found.get("lastTransitionTime")
    return max(parse_time(since), boosted_at) if since else boosted_at


def scheduled_since(pod: Object, boosted_at: datetime) -> datetime | None:
    if met_at := _met_at(pod, _SCHEDULED, boosted_at):
        return met_at
    # A pod that was created on a node has no PodScheduled condition until its kubelet reports.
    return boosted_at if dig(pod, "spec", "nodeName") else None
