"""Telling the watch event of a run's own write, its echo, from any other change."""

from collections.abc import Iterable

import msgspec

from oarlock.keys import Object
from oarlock.objects import merge
from oarlock.v1.controller_pb2 import Action
from oarlock_gateway.cache.change import Change

HELD_CHANGES = 256
"""How many changes may wait for a running key's result. Further ones wake it, echo or not."""

_decode = msgspec.json.Decoder(dict).decode


def is_echo(change: Change, actions: Iterable[Action], manager: str) -> bool:
    """When in doubt it is not, which costs only a run. `manager` is the writer's field manager."""
    key = str(change.key)
    return any(_made(action, change, manager) for action in actions if action.object == key)


def _made(action: Action, change: Change, manager: str) -> bool:
    old, new = change.old, change.new
    if not new:
        assert old
        same_object = action.uid == old.entry.uid
        at_once = action.resource_version in ("", change.cause.version)
        return action.verb == "delete" and same_object and at_once
    if action.resource_version != new.entry.version or new.entry.unreadable:
        return False
    if not old:
        return action.verb in ("create", "apply")
    # A write that changes nothing reports the version of whoever wrote last. So the version is no
    # proof: the request must also account for all that is different.
    try:
        expected = merge(old.object, _decode(action.patch))
    except (msgspec.MsgspecError, RecursionError):
        return False
    return _content(expected, manager) == _content(new.object, manager)


def _content(obj: Object, manager: str) -> Object:
    """Without what the API server changes at any write of this manager."""
    metadata = dict(obj.get("metadata") or {})
    metadata.pop("resourceVersion", None)
    metadata.pop("generation", None)
    entries = metadata.get("managedFields") or ()
    metadata["managedFields"] = [entry for entry in entries if entry.get("manager") != manager]
    return {**obj, "metadata": metadata}
