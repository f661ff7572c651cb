"""What Kubernetes deletes after a deletion, among the kinds that the gateway caches."""

from collections import defaultdict
from collections.abc import Callable, Iterable

from oarlock.errors import OarlockError, describe
from oarlock.fields import dig
from oarlock.keys import NAMESPACE, Key, Object
from oarlock.objects import is_terminating
from oarlock.offline.garbage import collect_garbage
from oarlock.offline.kinds import CRD
from oarlock.offline.store import FOREGROUND, ORPHAN, Store
from oarlock.queries import Query
from oarlock.util.time_slices import TimeSlice
from oarlock.v1.controller_pb2 import Action
from oarlock_gateway.cache.change import Change, ObjectVersion
from oarlock_gateway.cache.entry import Entry
from oarlock_gateway.plan import remarks
from oarlock_gateway.plan.objects.overlay import Overlay
from oarlock_gateway.plan.objects.writes import UNFORESEEABLE, Written
from oarlock_gateway.plan.rights import Rights

_OWNERS = ("metadata", "ownerReferences")


class Collector:
    """`collect_garbage` looks at all that its store holds, so it is given a few at a time."""

    def __init__(self, overlay: Overlay, rights: Rights) -> None:
        self._overlay = overlay
        self._rights = rights
        self._dependents: defaultdict[str, set[Key]] = defaultdict(set)
        """By the owner's UID. It may hold former ones."""
        self._indexed: set[str] = set()
        """The namespaces whose cached objects are in `_dependents`."""
        self._waiting: dict[str, Key] = {}
        """By UID, the owners whose deletion waits for their dependents."""
        self._time_slice = TimeSlice()

    async def after(self, change: Change) -> Written:
        """Call it for every change, those that it returns included."""
        key, written = change.key, Written()
        version = change.new or change.old
        assert version
        uid, owners = version.entry.uid, _owner_uids(version.entry)
        reason = f"its owner, the {key.kind.name} {key.name}, is deleted"
        if not change.new:
            self._waiting.pop(uid, None)
            for dependent in await self._dependents_of(key, uid):
                await self._collect([dependent], reason, written)
            for inside in await self._contents(key, version.object):
                await self._delete(inside, f"the {key.kind.name} {key.name} is deleted", written)
            for owner in sorted(owners & self._waiting.keys()):
                await self._collect_family(self._waiting[owner], owner, written)
            return written
        for owner in owners:
            self._dependents[owner].add(key)
        if owners & self._overlay.deleted_uids:
            await self._collect([key], "its owner is gone", written)
        elif uid not in self._waiting and _waits_for_dependents(version.entry):
            self._waiting[uid] = key
            await self._collect_family(key, uid, written)
        return written

    async def _collect_family(self, owner: Key, uid: str, written: Written) -> None:
        reason = f"the {owner.kind.name} {owner.name} is being deleted"
        await self._collect([owner, *await self._dependents_of(owner, uid)], reason, written)

    async def _collect(self, keys: list[Key], reason: str, written: Written) -> None:
        await self._edit(keys, collect_garbage, reason, written)

    async def _delete(self, key: Key, reason: str, written: Written) -> None:
        def delete(server: Store) -> None:
            if key in server.objects:
                server.delete(key)

        await self._edit([key], delete, reason, written)

    async def _edit(
        self, keys: list[Key], work: Callable[[Store], None], reason: str, written: Written
    ) -> None:
        await self._give_way()
        try:
            changes = await self._overlay.edit(keys, work)
        except (OarlockError, *UNFORESEEABLE) as error:
            written.remarks.append(remarks.end(keys[0], describe(error)))
            return
        for change in changes:
            begins_to_go = _is_going(change.new) and not _is_going(change.old)
            verb = "delete" if begins_to_go else "patch"
            written.add(Action(verb=verb, reason=reason), change)

    async def _dependents_of(self, owner: Key, uid: str) -> list[Key]:
        if not self._indexed & {owner.namespace, ""}:
            self._indexed.add(owner.namespace)
            for kind in self._overlay.known_kinds:
                for entry in self._overlay.find_known(Query(kind, owner.namespace)):
                    for each in _owner_uids(entry):
                        self._dependents[each].add(Key(entry.namespace, kind, entry.name))
                    await self._give_way()
        return await self._visible(self._dependents.get(uid, ()))

    async def _contents(self, key: Key, obj: Object) -> list[Key]:
        """What goes with a Namespace or a CRD. Events would bury the rest, and are left out."""
        kinds = self._overlay.known_kinds
        if key.kind == NAMESPACE:
            queries = [Query(kind, key.name) for kind in kinds if kind.name != "Event"]
        elif key.kind == CRD:
            defined = f"{dig(obj, 'spec', 'names', 'kind')}.{dig(obj, 'spec', 'group')}"
            queries = [Query(kind) for kind in kinds if str(kind) == defined]
        else:
            return []
        found = [
            Key(entry.namespace, query.kind, entry.name)
            for query in queries
            for entry in self._overlay.find_known(query)
        ]
        return await self._visible(found)

    async def _visible(self, keys: Iterable[Key]) -> list[Key]:
        visible = []
        for key in sorted(keys):
            if await self._rights.may_list(key.kind, key.namespace):
                visible.append(key)
            else:
                self._rights.hide("", key.kind, key.namespace)
        return visible

    async def _give_way(self) -> None:
        if self._time_slice.is_over():
            await self._time_slice.give_way()


def _owner_uids(entry: Entry) -> set[str]:
    if b'"ownerReferences"' not in entry.json:
        return set()
    owners = dig(entry.decode_for((_OWNERS,)), *_OWNERS, default=())
    return {owner["uid"] for owner in owners}


def _is_going(version: ObjectVersion | None) -> bool:
    return not version or is_terminating(version.entry.decode_for((_OWNERS,)))


def _waits_for_dependents(entry: Entry) -> bool:
    obj = entry.decode_for((_OWNERS,))
    finalizers = obj["metadata"].get("finalizers", ())
    return is_terminating(obj) and (FOREGROUND in finalizers or ORPHAN in finalizers)
