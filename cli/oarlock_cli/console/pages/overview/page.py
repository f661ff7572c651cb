"""What needs attention, and how the controllers, the watches and the receivers are doing."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass

from oarlock.keys import NAMESPACE, Key
from oarlock.v1 import gateway_pb2 as pb
from oarlock.v1.observer_pb2 import Record
from oarlock_cli.client import hints
from oarlock_cli.client.health import is_broken, is_down
from oarlock_cli.console.pages.overview.concerns import concerns_of
from oarlock_cli.console.problems import Problem
from oarlock_cli.console.visit import View, Visit
from oarlock_cli.console.wording import kind_name
from oarlock_cli.facts.objects import past_writes
from oarlock_cli.facts.overview import attention, pauses, receivers, status
from oarlock_cli.facts.overview.recent_writes import MOST_READ, RecentWrites, read_recent_writes

_WRITES_SHOWN = 8


@dataclass(frozen=True)
class ControllerRow:
    controller: pb.ControllerStatus
    state: str
    tone: status.Tone
    ready: int
    last_write: Record | None


@dataclass(frozen=True)
class WriteRow:
    record: Record
    key: Key
    verb: str
    repeats: int
    changes: Sequence[str]


async def show(visit: Visit) -> View:
    session = visit.session
    overview = await session.overview()
    names = [each.name for each in overview.controllers]
    writer = visit.choice("controller", ["", *names])
    reports, writes, receiver_list, letters = await asyncio.gather(
        attention.gather(session, overview),
        visit.attempt(read_recent_writes(session)),
        visit.attempt(receivers.read_receivers(session)),
        visit.attempt(
            receivers.read_dead_letters(session, visit.text("receiver"), visit.text("letters"))
        ),
    )
    known_writes = RecentWrites([], more=False) if isinstance(writes, Problem) else writes
    notable = known_writes.notable(writer, session.options.system_namespace)
    paused = pauses.pauses_in(overview, visit.namespace)
    values = {
        "overview": overview,
        "leader": status.leader_host(overview),
        "concerns": concerns_of(overview, reports, session.options),
        "pauses": paused,
        "unlisted_pauses": pauses.unlisted_keys(overview),
        "namespace_is_paused": any(p.key == Key("", NAMESPACE, visit.namespace) for p in paused),
        "controllers": [
            _controller_row(each, reported, known_writes)
            for each, reported in zip(overview.controllers, reports, strict=True)
        ],
        "down": sum(map(is_down, overview.controllers)),
        "writes": writes,
        "writer": writer,
        "write_rows": [_write_row(repeats) for repeats in notable[:_WRITES_SHOWN]],
        "earlier_writes": sum(map(len, notable[_WRITES_SHOWN:])),
        "most_writes": MOST_READ,
        "watches": [(each, *_watch_state(each)) for each in _worst_first(overview.watches)],
        "synced": status.synced_watches(overview),
        "not_served": status.kinds_not_served(overview),
        "receivers": receiver_list,
        "letters": letters,
        "command": hints.oarlock(session.options, "status", *hints.namespace_flag(visit.namespace)),
        "doctor": hints.oarlock(session.options, "doctor"),
    }
    return View("overview/page.html", "Overview", values)


def _controller_row(
    controller: pb.ControllerStatus, reported: attention.Reported, writes: RecentWrites
) -> ControllerRow:
    state, tone = status.controller_state(controller, reported)
    ready = status.ready_replicas(controller)
    return ControllerRow(controller, state, tone, ready, writes.latest_of(controller.name))


def _write_row(repeats: Sequence[Record]) -> WriteRow:
    record = repeats[0]
    changes = [past_writes.describe_change(change) for change in record.changes]
    key, verb = past_writes.key_of(record), past_writes.verb_of(record)
    return WriteRow(record, key, verb, len(repeats), changes)


def _worst_first(watches: Sequence[pb.WatchStatus]) -> list[pb.WatchStatus]:
    served = [each for each in watches if each.state != pb.WATCH_STATE_NOT_SERVED]
    return sorted(served, key=lambda w: (w.state == pb.WATCH_STATE_WATCHING, kind_name(w.kind)))


def _watch_state(watch: pb.WatchStatus) -> tuple[str, status.Tone]:
    word = pb.WatchState.Name(watch.state).removeprefix("WATCH_STATE_").lower()
    if is_broken(watch):
        return word, "bad"
    return word, "ok" if watch.state == pb.WATCH_STATE_WATCHING else "warn"
