"""A Knative Service: its state, and where its traffic is and should be."""

import enum
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Self

import msgspec

from oarlock import pause
from oarlock.errors import OarlockError
from oarlock.keys import Key, Object
from oarlock_cli.client.session import Session
from oarlock_cli.errors import DoesNotExist
from oarlock_cli.facts.shapes import Condition, Metadata, Shape, condition_of
from oarlock_cli.output.wording import object_title


class State(enum.StrEnum):
    """The most urgent first."""

    FAILED = "failed"
    RELEASING = "releasing"
    READY = "ready"
    DELETING = "deleting"


class _Target(Shape, frozen=True):
    revision_name: str = ""
    percent: int = 0
    tag: str = ""
    url: str = ""


class _Spec(Shape, frozen=True):
    traffic: tuple[_Target, ...] = ()


class _Status(Shape, frozen=True):
    observed_generation: int = 0
    conditions: tuple[Condition, ...] = ()
    url: str = ""
    traffic: tuple[_Target, ...] = ()
    latest_created_revision_name: str = ""


class _Stored(Shape, frozen=True):
    metadata: Metadata
    spec: _Spec = _Spec()
    status: _Status = _Status()


@dataclass(frozen=True)
class Share:
    revision: str
    """Empty for the latest Revision, while there is none."""
    percent: int


@dataclass(frozen=True)
class Tag:
    name: str
    revision: str
    url: str


@dataclass(frozen=True)
class Service:
    key: Key
    uid: str
    state: State
    message: str
    """Why it is not Ready, or a caveat if it is."""
    since: datetime | None
    url: str
    actual: Sequence[Share]
    wanted: Sequence[Share]
    """Empty if the traffic is where the spec wants it, or if the spec is invalid."""
    tags: Sequence[Tag]
    latest_created: str
    is_paused: bool
    is_stuck: bool
    """The traffic will not get where it is wanted."""

    @classmethod
    def of(cls, obj: Object) -> Self:
        stored = msgspec.convert(obj, _Stored)
        metadata, status = stored.metadata, stored.status
        ready = condition_of(status.conditions, "Ready")
        if metadata.deletion_timestamp:  # that raises the generation, too
            ready = Condition()
        elif status.observed_generation != metadata.generation:
            ready = Condition(message="its latest edit has not been acted on yet")
        state = {"True": State.READY, "False": State.FAILED}.get(ready.status, State.RELEASING)
        actual = _shares(status.traffic, "")
        # The traffic follows the latest ready Revision, but it is the newest that is wanted.
        targets = stored.spec.traffic or (_Target(percent=100),)
        wanted = _shares(targets, status.latest_created_revision_name)
        is_settled = set(wanted) == set(actual) or ready.reason == "InvalidSpec"
        # A rollback goes on although the Revision that it leaves behind keeps the Service failed.
        routes = condition_of(status.conditions, "RoutesReady")
        wants_newest = any(each.revision == status.latest_created_revision_name for each in wanted)
        is_rolling_back = routes.status == "Unknown" and not wants_newest
        return cls(
            key=Key.of(obj),
            uid=metadata.uid,
            state=State.DELETING if metadata.deletion_timestamp else state,
            message=ready.cause,
            since=ready.last_transition_time,
            url=status.url,
            actual=actual,
            wanted=[] if is_settled or metadata.deletion_timestamp else wanted,
            tags=[Tag(t.tag, t.revision_name, t.url) for t in status.traffic if t.tag],
            latest_created=status.latest_created_revision_name,
            is_paused=pause.ANNOTATION in metadata.annotations,
            is_stuck=state is State.FAILED and not is_rolling_back,
        )

    def percent_of(self, revision: str) -> int:
        return sum(share.percent for share in self.actual if share.revision == revision)

    def tags_of(self, revision: str) -> list[Tag]:
        return [tag for tag in self.tags if tag.revision == revision]


async def read_service(session: Session, key: Key) -> Service:
    try:
        obj = await (await session.kube()).get(key)
        if not obj:
            raise DoesNotExist(f"there is no {object_title(key)}")
        return Service.of(obj)
    except msgspec.ValidationError as error:
        raise OarlockError(f"{object_title(key)} is malformed: {error}") from None


def choose(services: Iterable[Service], text: str) -> list[Service]:
    """Those whose `namespace/name` holds the text. Failed ones come first."""
    found = [s for s in services if text.lower() in f"{s.key.namespace}/{s.key.name}"]
    return sorted(found, key=lambda each: (list(State).index(each.state), each.key))


def _shares(targets: Iterable[_Target], latest: str) -> list[Share]:
    """One for each Revision that gets requests, by name."""
    percents: Counter[str] = Counter()
    for target in targets:
        percents[target.revision_name or latest] += target.percent
    return [Share(name, percent) for name, percent in sorted(percents.items()) if percent > 0]
