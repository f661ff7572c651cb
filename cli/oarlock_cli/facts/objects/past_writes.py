"""What controllers have written to an object, or for it, as the observer's history has it."""

import asyncio
import contextlib
from collections.abc import Collection, Hashable, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from itertools import chain
from typing import Any, NamedTuple

from oarlock import times
from oarlock.errors import InvalidInput, OarlockError
from oarlock.keys import Key, Kind
from oarlock.v1 import controller_pb2
from oarlock.v1 import observer_pb2 as pb
from oarlock_cli.client.remedies import describe_with_remedy
from oarlock_cli.client.session import Session
from oarlock_cli.errors import AccessDenied
from oarlock_cli.output.wording import short_key

OBSERVER = "observer"

_PATIENCE_SECONDS = 15.0
"""The rest of the explanation must not wait long for an observer that is stuck."""
_PAGE_SIZE = 1000
_MOST_PAGES = 10
_ROUTINE_DELAY = timedelta(minutes=1)  # all but the first few share a record, made after this long
_MOST_WRITES = 5
_MOST_GAPS = 50
_VERBS = {"create": "created", "delete": "deleted", "patch": "changed", "apply": "changed"}


class Gap(NamedTuple):
    """A time in which the observer may have missed writes."""

    controller: str
    """Empty means any."""
    since: datetime
    until: datetime
    cause: str


@dataclass
class PastWrites:
    """Each list has the newest first."""

    writes: list[pb.Record] = field(default_factory=list)
    routine: list[pb.Record] = field(default_factory=list)
    """Those that changed only its status, annotations or finalizers."""
    to_children: list[pb.Record] = field(default_factory=list)
    """The writes that its reconciles made to what it owns."""
    gaps: list[pb.Record] = field(default_factory=list)
    more: bool = False
    """Older writes were not read."""
    problem: str = ""
    """Why the history could not be read."""
    behind: str = ""
    """Why the observer is not getting new writes."""

    def __bool__(self) -> bool:
        return bool(self.writes or self.routine or self.to_children)

    def latest(self) -> list[list[pb.Record]]:
        """The last few distinct writes, each with its repeats."""
        some = (group_repeats(each)[:_MOST_WRITES] for each in (self.writes, self.to_children))
        return sorted(chain(*some), key=lambda repeats: _order(repeats[0]), reverse=True)

    def earlier_count(self) -> int:
        """Of the writes that `latest` leaves out."""
        return len(self.writes) + len(self.to_children) - sum(map(len, self.latest()))

    def routine_count(self) -> int:
        return sum(int(each.details.get("count", 1)) for each in self.routine)

    def routine_may_lag(self, now: datetime) -> bool:
        return bool(self.routine) and now - self.routine[0].time.ToDatetime(UTC) < _ROUTINE_DELAY

    def gap(self, controllers: Collection[str]) -> Gap | None:
        """The latest that could hide a write. `controllers` have to do with the object now."""
        writers = {*controllers, *(repeats[0].manager for repeats in self.latest())}
        creation = next((each for each in self.writes if each.reason == "create"), None)
        for gap in self.gaps:
            if creation and gap.observed_time.ToNanoseconds() < creation.time.ToNanoseconds():
                break
            who = gap.details.get("controller", "")
            if who in writers or (writers and not who):
                with contextlib.suppress(InvalidInput):  # a damaged record has no times
                    since, until = (times.parse_time(gap.details[e]) for e in ("since", "until"))
                    return Gap(who, since, until, gap.details["cause"])
        return None


async def read(session: Session, key: Key, *, seconds: float | None = None) -> PastWrites:
    """Never raises: `why` also works without a history."""
    seconds = seconds or _PATIENCE_SECONDS
    try:
        async with asyncio.timeout(seconds):
            past = await _writes_to(session, key)
            past.to_children = await _writes_for(session, key)
            past.gaps = await _gaps(session, key)
            past.behind = await _why_behind(session)
    except TimeoutError:
        return PastWrites(problem=f"the observer did not answer in {seconds:g} s")
    except InvalidInput:  # it does not know the source `write`
        return PastWrites(problem="the observer is of an older release, which keeps no writes")
    except OarlockError as error:
        return PastWrites(problem=describe_with_remedy(error))
    return past


async def _writes_to(session: Session, key: Key) -> PastWrites:
    """Reads on past routine writes, which may be thousands, for those that matter."""
    request = _request(key, source="write", kind=key.kind.name, name=key.name)
    records: list[pb.Record] = []
    for _ in range(_MOST_PAGES):
        page = await session.ask_service(OBSERVER, request, pb.QueryResponse)
        # A damaged record comes as a gap.
        records += [each for each in page.records if each.source == "write" and key_of(each) == key]
        request.page_token = page.next_page_token
        if not request.page_token or len(group_repeats(records)) >= _MOST_WRITES:
            break
    records = newest_first(records)
    return PastWrites(
        writes=[each for each in records if not _is_routine(each)],
        routine=[each for each in records if _is_routine(each)],
        more=bool(request.page_token),
    )


async def _writes_for(session: Session, key: Key) -> list[pb.Record]:
    request = _request(key, source="write", owner=f"{key.kind.name}/{key.name}")
    with contextlib.suppress(AccessDenied):  # a search by owner needs the right to list pods
        page = await session.ask_service(OBSERVER, request, pb.QueryResponse)
        made_for_it = [each for each in page.records if each.details.get("key") == str(key)]
        return newest_first([each for each in made_for_it if not _is_routine(each)])
    return []


async def _gaps(session: Session, key: Key) -> list[pb.Record]:
    request = _request(key, source="gap", kind="Write", include=["write"])
    request.page_size = _MOST_GAPS
    return list((await session.ask_service(OBSERVER, request, pb.QueryResponse)).records)


async def _why_behind(session: Session) -> str:
    with contextlib.suppress(AccessDenied):  # a user of one namespace gets no Status
        request = controller_pb2.StatusRequest()
        status = await session.ask_service(OBSERVER, request, controller_pb2.StatusResponse)
        return status.details.get("feed.Write.problem", "")
    return ""


def _request(key: Key, **conditions: Any) -> pb.QueryRequest:
    return pb.QueryRequest(
        namespace=key.namespace, newest_first=True, page_size=_PAGE_SIZE, **conditions
    )


def key_of(record: pb.Record) -> Key:
    about = record.object
    kind = Kind.of({"apiVersion": about.api_version, "kind": about.kind})
    return Key(about.namespace, kind, about.name)


def _is_routine(record: pb.Record) -> bool:
    return record.details.get("routine") == "true"


def newest_first(records: Sequence[pb.Record]) -> list[pb.Record]:
    return sorted(records, key=_order, reverse=True)


def _order(record: pb.Record) -> tuple[int, int]:
    return record.time.ToNanoseconds(), record.seq


def group_repeats(records: Sequence[pb.Record]) -> list[list[pb.Record]]:
    """Those that are not routine, with equal ones together, so that a fight hides no other."""
    groups: dict[Hashable, list[pb.Record]] = {}
    for each in records:
        if not _is_routine(each):
            changes = (change.SerializeToString() for change in each.changes)
            in_doubt = "unconfirmed" in each.details
            same = (key_of(each), each.manager, each.reason, each.message, in_doubt, *changes)
            groups.setdefault(same, []).append(each)
    return list(groups.values())


def describe_write(record: pb.Record, key: Key) -> str:
    """What follows the controller's name, such as `created it, for Revision/web`."""
    written, made_for = key_of(record), record.details.get("key", "")
    what = "it" if written == key else short_key(str(written), key.namespace)
    purpose = "" if made_for in ("", str(key)) else f", for {short_key(made_for, key.namespace)}"
    return f"{verb_of(record)} {what}{purpose}"


def verb_of(record: pb.Record) -> str:
    return _VERBS.get(record.reason, "wrote")


def describe_change(change: pb.FieldChange) -> str:
    if change.before and change.after:
        return f"changed {change.path} from {change.before} to {change.after}"
    if change.after:
        return f"set {change.path} to {change.after}"
    was = f", which was {change.before}" if change.before else ""
    return f"{change.action} {change.path}{was}"
