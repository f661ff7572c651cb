"""When a Revision that is not Ready needs a person, and when it is only on its way."""

from collections.abc import Sequence
from datetime import datetime, timedelta

from oarlock.attention import Attention
from oarlock.errors import InvalidInput
from oarlock.fields import dig
from oarlock.keys import Object
from oarlock.objects import condition, controller_of, labels
from oarlock.times import parse_time
from oarlock_revision.decide import diagnosis, status
from oarlock_revision.model.conditions import READY
from oarlock_revision.model.names import SERVICE_UID_LABEL
from oarlock_revision.model.persisted_status import PersistedStatus

_GRACE_FOR_A_ROLLOUT = timedelta(minutes=10)
_GRACE_AFTER_SERVING = timedelta(minutes=2)
_GRACE_FOR_A_BAD_SIGN = timedelta(seconds=30)
_BAD_SIGNS = (
    "CrashLoopBackOff",
    "CreateContainerConfigError",
    "CreateContainerError",
    "ErrImageNeverPull",
    "ErrImagePull",
    "ImagePullBackOff",
    "InvalidImageName",
    "RunContainerError",
)
"""Waits that no healthy rollout has. A pod that is not scheduled may only be waiting for a node."""


def is_made_for_a_service(revision: Object) -> bool:
    """The Service then reports it. A hand-written Revision may bear a Service's name alone."""
    return SERVICE_UID_LABEL in labels(revision) and controller_of(revision) is not None


def attention_for(revision: Object, stored: Object, pods: Sequence[Object] = ()) -> list[Attention]:
    """`stored` differs from `revision` in a dry run, whose status is not written.

    It reads only Ready and the status's annotations, so it serves for a Service too.
    """
    ready = condition(revision, READY)
    if not ready or ready.get("status") == "True" or ready.get("reason") == "Inactive":
        return []
    grace = timedelta() if ready.get("status") == "False" else _grace(revision, pods)
    since = _since(stored) if dig(condition(stored, READY), "status") != "True" else None
    return [Attention(f"not Ready: {status.cause_of(ready)}", since=since, grace=grace)]


def _since(revision: Object) -> datetime | None:
    """The wait for pods comes first: the condition's time also covers a build, or the reserve."""
    if waiting_since := PersistedStatus.of(revision).waiting_since:
        return waiting_since
    try:
        return parse_time(dig(condition(revision, READY), "lastTransitionTime"))
    except InvalidInput:
        return None


def _grace(revision: Object, pods: Sequence[Object]) -> timedelta:
    message = dig(condition(revision, READY), "message", default="")  # names the first obstacle
    reasons = {obstacle.reason for obstacle in diagnosis.obstacles(pods)}
    if any(sign in reasons or f"; {sign}: " in message for sign in _BAD_SIGNS):
        return _GRACE_FOR_A_BAD_SIGN
    return _GRACE_AFTER_SERVING if PersistedStatus.of(revision).was_ready else _GRACE_FOR_A_ROLLOUT
