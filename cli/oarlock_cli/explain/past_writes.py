"""What controllers have written to an object, or for it, as the observer's history has it."""

import asyncio
import contextlib
from collections.abc import Collection, Hashable, Sequence
from dataclasses import dataclass, field
from datetime import UTC, timedelta
from typing import Any

from oarlock import times
from oarlock.errors import InvalidInput, OarlockError
from oarlock.keys import Key, Kind
from oarlock.v1 import controller_pb2
from oarlock.v1 import observer_pb2 as pb
from oarlock_cli.client.remedies import describe_with_remedy
from oarlock_cli.client.session import Session
from oarlock_cli.errors import AccessDenied
from oarlock_cli.output.local_time import LocalTime
from oarlock_cli.output.page import BOLD, DIM, WARN, Page
from oarlock_cli.output.report import as_json
from oarlock_cli.output.wording import count, short_key

OBSERVER = "observer"

_PATIENCE_SECONDS = 15.0
"""The rest of the explanation must not wait long for an observer that is stuck."""
_PAGE_SIZE = 1000
_MOST_PAGES = 10
_ROUTINE_DELAY = timedelta(minutes=1)  # all but the first few share a record, made after this long
_MOST_WRITES = 5
_MOST_CHANGES = 6
_MOST_IN_JSON = 50
_VERBS = {"create": "created", "delete": "deleted", "patch": "changed", "apply": "changed"}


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

    def as_json(self) -> dict[str, Any]:
        lists = (self.writes, self.routine, self.to_children)
        records = _newest_first([each for some in lists for each in some[:_MOST_IN_JSON]])
        return {
            "available": not self.problem,
            "problem": self.problem or self.behind,
            "writes": [as_json(record) for record in records],
            "more": self.more or any(len(some) > _MOST_IN_JSON for some in lists),
            "gaps": [as_json(gap) for gap in self.gaps],
        }


async def read(session: Session, key: Key) -> PastWrites:
    """Never raises: `why` also works without a history."""
    try:
        async with asyncio.timeout(_PATIENCE_SECONDS):
            past = await _writes_to(session, key)
            past.to_children = await _writes_for(session, key)
            past.gaps = await _gaps(session, key)
            past.behind = await _why_behind(session)
    except TimeoutError:
        return PastWrites(problem=f"the observer did not answer in {_PATIENCE_SECONDS:g} s")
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
        records += [
            each for each in page.records if each.source == "write" and _key_of(each) == key
        ]
        request.page_token = page.next_page_token
        if not request.page_token or len(_repeats(records)) >= _MOST_WRITES:
            break
    records = _newest_first(records)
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
        return _newest_first([each for each in made_for_it if not _is_routine(each)])
    return []


async def _gaps(session: Session, key: Key) -> list[pb.Record]:
    request = _request(key, source="gap", kind="Write", include=["write"])
    request.page_size = _MOST_IN_JSON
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


def _key_of(record: pb.Record) -> Key:
    about = record.object
    kind = Kind.of({"apiVersion": about.api_version, "kind": about.kind})
    return Key(about.namespace, kind, about.name)


def _is_routine(record: pb.Record) -> bool:
    return record.details.get("routine") == "true"


def _newest_first(records: Sequence[pb.Record]) -> list[pb.Record]:
    return sorted(records, key=_order, reverse=True)


def _order(record: pb.Record) -> tuple[int, int]:
    return record.time.ToNanoseconds(), record.seq


def _repeats(records: Sequence[pb.Record]) -> list[list[pb.Record]]:
    """Those that are not routine, with equal ones together, so that a fight hides no other."""
    groups: dict[Hashable, list[pb.Record]] = {}
    for each in records:
        if not _is_routine(each):
            changes = (change.SerializeToString() for change in each.changes)
            in_doubt = "unconfirmed" in each.details
            same = (_key_of(each), each.manager, each.reason, each.message, in_doubt, *changes)
            groups.setdefault(same, []).append(each)
    return list(groups.values())


def draw(
    page: Page, key: Key, past: PastWrites, controllers: Collection[str], local: LocalTime
) -> None:
    """`controllers` are those that have to do with the object now."""
    page.blank()
    if past.problem:
        page.line(
            ("Earlier writes are not shown", WARN),
            f": {past.problem}. The gateway remembers only the last few since it began to lead.",
        )
        return
    zone = local.zone_name(local.now)
    if past:
        page.line(("What controllers wrote", BOLD), f", newest first, with times in {zone}")
    else:
        page.line("The observer's history has no write to it by a controller.")
    shown = _repeats(past.writes)[:_MOST_WRITES] + _repeats(past.to_children)[:_MOST_WRITES]
    for repeats in sorted(shown, key=lambda each: _order(each[0]), reverse=True):
        _draw_write(page, key, repeats, local)
    at_least = "at least " if past.more else ""
    if earlier := len(past.writes) + len(past.to_children) - sum(map(len, shown)):
        page.line(f"And {at_least}{count(earlier, 'earlier write')}.", indent=2)
    if past.routine:
        last = past.routine[0]
        total = sum(int(each.details.get("count", 1)) for each in past.routine)
        page.line(
            f"Its status, annotations or finalizers were written {at_least}{count(total, 'time')}, "
            f"last at {local.short(last.time.ToDatetime(UTC))} by {last.manager}: {last.message}",
            indent=2,
        )
        if local.now - last.time.ToDatetime(UTC) < _ROUTINE_DELAY:
            page.line("Later writes of that sort can take a minute to show here.", indent=2)
    _draw_gap(page, past, {*controllers, *(each[0].manager for each in shown)}, local)
    if past.behind:
        page.line(("The latest writes may be missing", WARN), f": {past.behind}", indent=2)


def _draw_write(page: Page, key: Key, repeats: Sequence[pb.Record], local: LocalTime) -> None:
    record = repeats[0]
    in_doubt = "unconfirmed" in record.details
    written, made_for = _key_of(record), record.details.get("key", "")
    what = "it" if written == key else short_key(str(written), key.namespace)
    purpose = "" if made_for in ("", str(key)) else f", for {short_key(made_for, key.namespace)}"
    reason = f": {record.message}" if record.message else ""
    page.wrap(
        [(f"  {local.short(record.time.ToDatetime(UTC))}  ", DIM)],
        (record.manager, BOLD),
        f" {_VERBS.get(record.reason, 'wrote')} {what}{purpose}{reason}",
    )
    changes = sorted(record.changes, key=lambda change: not (change.before or change.after))
    for change in changes[:_MOST_CHANGES]:
        page.wrap(["    - "], _describe_change(change))
    if rest := len(changes[_MOST_CHANGES:]):
        at_least = "at least " if "moreChanges" in record.details else ""
        page.wrap(["    - "], f"and {at_least}{count(rest, 'more field')}")
    if len(repeats) > 1:
        first = local.short(repeats[-1].time.ToDatetime(UTC))
        did = "tried" if in_doubt else "done so"
        page.line(f"It has {did} {len(repeats)} times since {first}.", indent=4)
    if in_doubt:
        page.line(("It got no answer, so it may not have taken effect.", WARN), indent=4)
    if trace_id := record.details.get("traceId"):
        page.line((f"Trace {trace_id}", DIM), indent=4)


def _describe_change(change: pb.FieldChange) -> str:
    if change.before and change.after:
        return f"changed {change.path} from {change.before} to {change.after}"
    if change.after:
        return f"set {change.path} to {change.after}"
    was = f", which was {change.before}" if change.before else ""
    return f"{change.action} {change.path}{was}"


def _draw_gap(page: Page, past: PastWrites, controllers: set[str], local: LocalTime) -> None:
    """The latest that could hide a write to the object."""
    creation = next((each for each in past.writes if each.reason == "create"), None)
    for gap in past.gaps:
        if creation and gap.observed_time.ToNanoseconds() < creation.time.ToNanoseconds():
            return
        who = gap.details.get("controller", "")
        if who in controllers or (controllers and not who):
            with contextlib.suppress(InvalidInput):  # a damaged record has no times
                since, until = (times.parse_time(gap.details[end]) for end in ("since", "until"))
                page.line(
                    (f"Writes{f' by {who}' if who else ''} may be missing", WARN),
                    f" from {local.short(since)} to {local.short(until)}: {gap.details['cause']}",
                    indent=2,
                )
                return
