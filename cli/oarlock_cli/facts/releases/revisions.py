"""The Revisions of some Knative Services."""

import asyncio
import itertools
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Literal, Self

import msgspec

from oarlock.errors import NotServed
from oarlock.keys import Key, Object, is_name
from oarlock.kube import Forbidden
from oarlock.kube.decoding import Unreadable
from oarlock_cli.client.kinds import REVISION
from oarlock_cli.client.session import Session
from oarlock_cli.facts.kept_answers import KeptAnswers
from oarlock_cli.facts.listing import Listing, list_kind
from oarlock_cli.facts.releases.services import Service
from oarlock_cli.facts.shapes import Condition, Metadata, Shape, condition_of

CONTROLLER = "revision"

_MOST_LOOKED_UP = 20
_SERVICE_UID_LABEL = "serving.knative.dev/serviceUID"
_GENERATION_LABEL = "serving.knative.dev/configurationGeneration"


class _Container(Shape, frozen=True):
    image: str = ""


class _Spec(Shape, frozen=True):
    containers: tuple[_Container, ...] = ()


class _Status(Shape, frozen=True):
    conditions: tuple[Condition, ...] = ()
    actual_replicas: int = 0
    desired_replicas: int = 0


class _Stored(Shape, frozen=True):
    metadata: Metadata
    spec: _Spec = _Spec()
    status: _Status = _Status()


@dataclass(frozen=True)
class Revision:
    key: Key
    service_uid: str
    generation: int
    """Of its Configuration, when that made it."""
    readiness: Literal["ready", "starting", "failed"]
    message: str
    """Why it is not ready."""
    is_parked: bool
    ready_pods: int
    wanted_pods: int
    images: Sequence[str]
    created_at: datetime | None

    @classmethod
    def of(cls, obj: Object) -> Self:
        stored = msgspec.convert(obj, _Stored)
        labels, status = stored.metadata.labels, stored.status
        ready, active = (condition_of(status.conditions, each) for each in ("Ready", "Active"))
        is_parked = active.reason == "NoTraffic"
        # One that is woken stays Ready, and only Active tells that it has no pods yet.
        decisive = active if ready.status == "True" and active.status == "Unknown" else ready
        is_as_wanted = decisive.status == "True" or (is_parked and decisive.status == "Unknown")
        generation = labels.get(_GENERATION_LABEL, "")
        return cls(
            key=Key.of(obj),
            service_uid=labels.get(_SERVICE_UID_LABEL, ""),
            generation=int(generation) if generation.isdecimal() else 0,
            readiness=_readiness(decisive),
            message="" if is_as_wanted else decisive.cause,
            is_parked=is_parked,
            ready_pods=status.actual_replicas,
            wanted_pods=status.desired_replicas,
            images=[container.image for container in stored.spec.containers],
            created_at=stored.metadata.creation_timestamp,
        )


@dataclass(frozen=True)
class Revisions:
    listing: Listing[Revision]
    by_service: Mapping[str, Sequence[Revision]]
    """By the Service's UID, the newest first."""
    lost: Collection[Key] = ()

    def of(self, service: Service) -> Sequence[Revision]:
        return self.by_service.get(service.uid, ())

    def lost_by(self, service: Service) -> list[str]:
        """The Revisions that get some of its traffic, and are known not to exist."""
        return [key.name for key in _serving(service) if key in self.lost]


async def find_revisions(
    session: Session, answers: KeptAnswers, services: Sequence[Service]
) -> Revisions:
    """In one list. It goes by UID, so the orphans of an earlier namesake are left out."""
    if not services:
        return Revisions(Listing(REVISION), {})
    namespace, *others = {service.key.namespace for service in services}
    selector = f"{_SERVICE_UID_LABEL} in ({','.join(sorted(each.uid for each in services))})"
    listing = await list_kind(
        session, answers, REVISION, Revision.of, "" if others else namespace, selector
    )
    by_service = defaultdict(list)
    for each in sorted(listing.items, key=lambda each: (each.generation, each.key), reverse=True):
        by_service[each.service_uid].append(each)
    # The list may be older than a Service, and traffic can be pinned to a Revision of another.
    serving = {key for service in services for key in _serving(service)}
    unlisted = sorted(serving - {each.key for each in listing.items})[:_MOST_LOOKED_UP]
    are_gone = await asyncio.gather(*(_is_gone(session, key) for key in unlisted))
    return Revisions(listing, by_service, set(itertools.compress(unlisted, are_gone)))


def _serving(service: Service) -> list[Key]:
    names = (share.revision for share in service.actual)
    return [Key(service.key.namespace, REVISION, name) for name in names if is_name(name)]


async def _is_gone(session: Session, key: Key) -> bool:
    try:
        return not await (await session.kube()).get(key)
    except (Forbidden, NotServed, Unreadable):
        return False


def _readiness(condition: Condition) -> Literal["ready", "starting", "failed"]:
    if condition.status == "True":
        return "ready"
    return "failed" if condition.status == "False" else "starting"
