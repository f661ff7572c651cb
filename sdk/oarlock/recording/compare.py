"""How the result of a replay differs from the recorded one."""

import json
from dataclasses import dataclass
from typing import Literal

import msgspec

from oarlock.keys import SECRET
from oarlock.recording.format import RecordedWrite, Result

Verdict = Literal["same", "different", "unknown"]
"""`unknown` means that the recording lacks what it would take to tell."""


@dataclass(frozen=True)
class WritePair:
    """A recorded write and its counterpart. One that has none is paired with None."""

    state: Literal["same", "changed", "moved", "added", "removed", "unknown"]
    """`moved` is in another order among the writes to its object. `unknown` was left out."""
    recorded: RecordedWrite | None
    replayed: RecordedWrite | None


def pair_writes(recorded: list[RecordedWrite], replayed: list[RecordedWrite]) -> list[WritePair]:
    """In the order of the replay, and then those that it lacks.

    The order of writes to different objects is ignored, since concurrent ones have none.
    """
    partners: dict[int, int] = {}
    # Equal writes are paired first, so that one more write does not make the others seem changed.
    for describe in (_request, _target, _kind):
        free: dict[object, list[int]] = {}
        taken = set(partners.values())
        for index, write in reversed(list(enumerate(recorded))):
            if index not in taken and bool(write.left_out) == (describe is _kind):
                free.setdefault(describe(write), []).append(index)
        for index, write in enumerate(replayed):
            if index not in partners and (candidates := free.get(describe(write))):
                partners[index] = candidates.pop()

    pairs = []
    latest: dict[str, int] = {}
    for index, new in enumerate(replayed):
        if index not in partners:
            pairs.append(WritePair("added", None, new))
            continue
        old, previous = recorded[partners[index]], latest.get(new.object, -1)
        latest[new.object] = max(previous, partners[index])
        if old.left_out:
            pairs.append(WritePair("unknown", old, new))
        elif _request(old) != _request(new):
            pairs.append(WritePair("changed", old, new))
        else:
            pairs.append(WritePair("moved" if partners[index] < previous else "same", old, new))
    taken = set(partners.values())
    return pairs + [WritePair("removed", w, None) for i, w in enumerate(recorded) if i not in taken]


def differences(recorded: Result, replayed: Result) -> list[str]:
    """Of `writes`, `outcome`, `summary`, `requeueAfter` and `converged`, those that differ."""
    pairs = pair_writes(recorded.writes, replayed.writes)
    found = ["writes"] if any(pair.state not in ("same", "unknown") for pair in pairs) else []
    for field in msgspec.structs.fields(Result):
        if field.name != "writes" and getattr(recorded, field.name) != getattr(
            replayed, field.name
        ):
            found.append(field.encode_name)
    return found


def verdict(recorded: Result, replayed: Result) -> Verdict:
    """Words alone are no difference, unless they name the cause of a failure."""
    if "stopped" in (recorded.outcome, replayed.outcome):
        return "unknown"
    ignored = {"summary"} if replayed.outcome == "done" else set()
    if set(differences(recorded, replayed)) - ignored:
        return "different"
    return "unknown" if any(write.left_out for write in recorded.writes) else "same"


def _request(write: RecordedWrite) -> object:
    """As text, in which 1 is not true. The reason is not sent, so it is no part of this."""
    body = write.body
    if write.object.split("/")[1] == str(SECRET):  # its values are only stand-ins
        data = {field: body[field] for field in ("data", "stringData") if body.get(field)}
        body = body | {f: {k: v is None for k, v in values.items()} for f, values in data.items()}
    return _target(write), json.dumps([write.options, body], sort_keys=True)


def _target(write: RecordedWrite) -> object:
    return write.verb, write.object, write.subresource


def _kind(write: RecordedWrite) -> object:
    return write.verb, write.object.rpartition("/")[0]
