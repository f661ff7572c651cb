"""A run's actions, carried out on the overlay."""

import functools
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import msgspec

from oarlock import limits
from oarlock.errors import NotServed, OarlockError, describe
from oarlock.keys import SECRET, Key
from oarlock.kube import Invalid, NotFound
from oarlock.offline.actions import key_of, take_action
from oarlock.offline.refusals import NotImitated
from oarlock.v1.controller_pb2 import Action, Remark
from oarlock.v1.plan_pb2 import PlanWrite
from oarlock_gateway.cache.change import Change, ObjectVersion
from oarlock_gateway.plan import remarks
from oarlock_gateway.plan.objects.overlay import Overlay, content
from oarlock_gateway.plan.rights import Rights

UNFORESEEABLE = (NotImitated, RecursionError, LookupError, TypeError, AttributeError, ValueError)
"""From the API server in memory, for a request that it lacks or an object of the wrong shape."""

_WRITES_IN_A_PART = 100
_VARYING = re.compile(r'"\d{4}-\d\d-\d\dT[\d:.]+Z"|"resourceVersion":"\d*"')


@dataclass
class Written:
    changes: list[Change] = field(default_factory=list)
    shown: list[PlanWrite] = field(default_factory=list)
    remarks: list[Remark] = field(default_factory=list)

    def add(self, action: Action, change: Change) -> None:
        shown = PlanWrite(action=action, before=_text(change.old), after=_text(change.new))
        shown.action.object = str(change.key)  # a name may have been generated
        self.changes.append(change)
        self.shown.append(shown)

    def in_parts(self) -> Iterator["Written"]:
        """For the garbage collector, whose writes could be too many for one message."""
        part, size = Written(remarks=self.remarks), 0
        for change, shown in zip(self.changes, self.shown, strict=True):
            if len(part.shown) == _WRITES_IN_A_PART or size >= limits.BATCH_BYTES:
                yield part
                part, size = Written(), 0
            part.changes.append(change)
            part.shown.append(shown)
            size += shown.ByteSize()
        if part.shown or part.remarks:
            yield part


async def carry_out(
    controller: str, run_key: Key, actions: Sequence[Action], overlay: Overlay, rights: Rights
) -> Written:
    """In order, up to the first that would fail, as a real run would stop there."""
    written = Written()
    for action in actions:
        key = run_key
        try:
            key = await _target(action, overlay)
            if not await rights.may_get(key):
                rights.hide(controller, key.kind, key.namespace)
            elif key.kind == SECRET:
                bare = Action(verb=action.verb, object=action.object, reason=action.reason)
                written.shown.append(PlanWrite(action=bare))
            else:
                for change in await _write(f"oarlock-{controller}", key, action, overlay):
                    written.add(action, change)
        except Invalid as error:
            written.remarks.append(remarks.refusal_by_server(key, error))
            break
        except (OarlockError, *UNFORESEEABLE) as error:
            if action.verb == "delete" and isinstance(error, NotFound | NotServed):
                continue
            message = f"the plan cannot follow its {action.verb}: {describe(error)}"
            written.remarks.append(remarks.end(key, message))
            break
    return written


def signature(action: Action) -> tuple[str, ...]:
    """Equal for the same request from two runs, though the time has moved between them."""
    return action.verb, action.object, action.subresource, _VARYING.sub("", action.patch)


async def _target(action: Action, overlay: Overlay) -> Key:
    key = key_of(action)
    namespaced = (await overlay.served(key.kind)).resource.namespaced
    return key if namespaced else key._replace(namespace="")


async def _write(manager: str, key: Key, action: Action, overlay: Overlay) -> list[Change]:
    write = functools.partial(take_action, key=key, action=action, manager=manager)
    applier = manager if action.verb == "apply" else ""
    return await overlay.edit([key], write, size=len(action.patch), applier=applier)


def _text(version: ObjectVersion | None) -> str:
    return msgspec.json.encode(content(version.entry.decode())).decode() if version else ""
