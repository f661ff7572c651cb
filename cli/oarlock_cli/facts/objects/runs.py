"""The reconciles that bear on an object, each with what it wrote."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from oarlock.keys import SECRET, Key, Object
from oarlock.v1 import controller_pb2, gateway_pb2, observer_pb2
from oarlock_cli.client.session import Session
from oarlock_cli.facts.objects.past_writes import PastWrites, key_of
from oarlock_cli.facts.objects.results import describe_cause, has_failed
from oarlock_cli.facts.objects.why import Explanation
from oarlock_cli.output.diff import Line, diff
from oarlock_cli.output.wording import short_key

MOST_WRITES = 10
"""Of one reconcile."""


@dataclass(frozen=True)
class Write:
    action: controller_pb2.Action
    lines: list[Line]
    """The request's body: against the object in a dry run, and else as all added."""
    changes: list[Line]
    """The values that it replaced, where the observer's history has them."""
    note: str
    """Why there are no lines."""
    is_compared: bool = False


@dataclass(frozen=True)
class ObjectRun:
    controller: str
    key: str
    run: gateway_pb2.Run
    actions: Sequence[controller_pb2.Action]
    """Of another object's reconcile, only those on this one."""

    @property
    def is_notable(self) -> bool:
        return bool(self.actions) or has_failed(self.run.result)


def runs_of(why: Explanation) -> list[ObjectRun]:
    """Newest first: all runs of its own keys, and those of others that it woke or that wrote it."""
    found, this = [], str(why.key)
    for related in why.related:
        relation = related.relation
        for run in related.inspection.runs:
            actions = [each for each in run.result.actions if relation.root or each.object == this]
            if relation.root or actions or run.cause_object == this:
                found.append(ObjectRun(relation.controller, relation.key, run, actions))
    return sorted(found, key=lambda each: each.run.start_time.ToNanoseconds(), reverse=True)


def fold(runs: Sequence[ObjectRun]) -> list[list[ObjectRun]]:
    """Between two notable runs, those of a key that say the same go together."""
    groups: list[list[ObjectRun]] = []
    quiet: dict[tuple[str, str, str, bool], list[ObjectRun]] = {}
    for each in runs:
        words = each.controller, each.key, each.run.result.summary, each.run.result.dry_run
        if each.is_notable:
            groups.append([each])
            quiet.clear()
        elif words in quiet:
            quiet[words].append(each)
        else:
            quiet[words] = [each]
            groups.append(quiet[words])
    return groups


async def find(
    session: Session, controller: str, key: str, trace_id: str
) -> gateway_pb2.Run | None:
    """None once the gateway has forgotten it."""
    request = gateway_pb2.InspectRequest(controller=controller, key=key)
    runs = (await session.ask_gateway(request, gateway_pb2.InspectResponse)).runs
    return next((run for run in runs if run.result.trace_id == trace_id), None)


def short_cause(run: gateway_pb2.Run, key: Key) -> str:
    """What woke it, for one who has the object of `key` in mind."""
    is_this = run.cause_object == str(key)
    subject = f"this {key.kind.name}" if is_this else short_key(run.cause_object, key.namespace)
    return describe_cause(run.cause).replace(run.cause_object, subject, 1)


def writes_of(run: ObjectRun, past: PastWrites) -> list[Write]:
    records = {
        (str(key_of(record)), record.message): record
        for record in (*past.writes, *past.to_children)
        if record.details.get("traceId") == run.run.result.trace_id
    }
    return [
        _write(action, None, records.get((action.object, action.reason)))
        for action in run.actions[:MOST_WRITES]
    ]


def writes_in(
    result: controller_pb2.ReconcileResponse, before: Mapping[str, Object], most: int = MOST_WRITES
) -> list[Write]:
    """The first few. `before` has the objects as they are, for a dry run."""
    return [_write(each, before.get(each.object), None) for each in result.actions[:most]]


def change_lines(changes: Sequence[observer_pb2.FieldChange]) -> list[Line]:
    """The history keeps the values of only some fields. Of the others it has the path."""
    lines: list[Line] = []
    for change in sorted(changes, key=lambda each: not (each.before or each.after)):
        sides = (("-", change.before), ("+", change.after))
        valued = [(sign, f"{change.path}: {value}") for sign, value in sides if value]
        sign = {"added": "+", "removed": "-"}.get(change.action)
        lines += valued or [(sign, change.path) if sign else (" ", f"{change.path} was changed")]
    return lines


def _write(
    action: controller_pb2.Action, before: Object | None, record: observer_pb2.Record | None
) -> Write:
    if action.object.split("/")[1:2] == [str(SECRET)]:
        return Write(action, [], [], "A Secret's data is never shown.")
    is_left_out = not action.patch and action.verb != "delete"
    note = "The gateway keeps no request of over 4 KiB." if is_left_out else ""
    has_old_values = record and any(each.before for each in record.changes)
    changes = change_lines(record.changes) if record and has_old_values else []
    return Write(action, diff(action, before), changes, note, is_compared=before is not None)
