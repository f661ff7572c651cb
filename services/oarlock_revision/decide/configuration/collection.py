"""Which parked Revisions are deleted, and when the next one is due."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime

from oarlock.objects import annotations
from oarlock.pause import object_pause_reason
from oarlock_revision.decide.configuration.record import ConfigurationRecord, OwnedRevision
from oarlock_revision.decide.configuration.template import TEMPLATE_SPEC_HASH
from oarlock_revision.model import names
from oarlock_revision.model.options import Retention
from oarlock_revision.model.spec import ServingState


@dataclass(frozen=True)
class Collection:
    due: list[OwnedRevision]
    """The least recently active first."""
    next_at: datetime | None
    """When time alone makes another one due."""


def plan_collection(
    unneeded: Iterable[OwnedRevision],
    record: ConfigurationRecord,
    retention: Retention,
    now: datetime,
) -> Collection:
    candidates = sorted(
        (each for each in unneeded if each.is_parked and not _is_protected(each, record)),
        key=lambda each: (each.state_changed, each.generation),
    )
    spare = max(0, len(candidates) - retention.least)
    expiries = {each.name: at for each in candidates if (at := _expiry(each, retention))}
    expired = [name for name, at in expiries.items() if at <= now]
    due = set(expired[:spare])
    left = [each.name for each in candidates if each.name not in due]
    if retention.most is not None:
        due.update(left[: max(0, len(left) - retention.most)])
    coming = [at for name, at in expiries.items() if name not in due and at > now]
    return Collection(
        due=[each for each in candidates if each.name in due],
        next_at=min(coming, default=None) if len(due) < spare else None,
    )


def _is_protected(revision: OwnedRevision, record: ConfigurationRecord) -> bool:
    given = annotations(revision.object)
    return (
        revision.name in (record.latest_ready, record.latest_created)
        or TEMPLATE_SPEC_HASH not in given  # Knative made it, under a retention that we cannot know
        or given.get(names.NO_GC, "").lower() == "true"
        or given.get(names.SERVING_STATE) == ServingState.ACTIVE
        or bool(object_pause_reason(revision.object))
    )


def _expiry(revision: OwnedRevision, retention: Retention) -> datetime | None:
    """None if both limits of age are disabled."""
    limits = (
        (revision.created, retention.since_creation),
        (revision.state_changed, retention.since_active),
    )
    return max((start + limit for start, limit in limits if limit is not None), default=None)
