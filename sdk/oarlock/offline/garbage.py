"""The garbage collector of the API server in memory."""

from oarlock.keys import Key, Object
from oarlock.objects import is_terminating, merge
from oarlock.offline.merging import Manager
from oarlock.offline.store import FOREGROUND, ORPHAN, Store

_COLLECTOR = Manager("kube-controller-manager")


def collect_garbage(store: Store) -> None:
    """An owner that was never stored counts as alive, so a test need not give every owner."""
    while _step(store):
        pass


def _step(store: Store) -> bool:
    """Make one change, dependents first. Returns whether there was one to make."""
    objects = list(store.objects.values())
    waiting = [obj for obj in objects if _waits_for(obj, FOREGROUND) or _waits_for(obj, ORPHAN)]
    leaving = store.deleted_uids | {obj["metadata"]["uid"] for obj in waiting}
    orphaning = {obj["metadata"]["uid"] for obj in waiting if _waits_for(obj, ORPHAN)}
    for obj in objects if leaving else ():
        uids = {owner.get("uid") for owner in _owners(obj)}
        if uids & orphaning or (uids & leaving and uids - leaving):
            dropped = uids & orphaning or leaving
            rest = [owner for owner in _owners(obj) if owner.get("uid") not in dropped]
            _set(store, obj, "ownerReferences", rest)
            return True
        if uids & leaving and not is_terminating(obj):
            store.delete(Key.of(obj))
            return True
    owners = [owner for obj in objects for owner in _owners(obj)]
    blocked = {owner.get("uid") for owner in owners if owner.get("blockOwnerDeletion")}
    for obj in waiting:
        if obj["metadata"]["uid"] not in blocked:
            rest = [n for n in obj["metadata"]["finalizers"] if n not in (FOREGROUND, ORPHAN)]
            _set(store, obj, "finalizers", rest)
            return True
    return False


def _owners(obj: Object) -> list[Object]:
    return list(obj["metadata"].get("ownerReferences", ()))


def _waits_for(obj: Object, finalizer: str) -> bool:
    return is_terminating(obj) and finalizer in obj["metadata"].get("finalizers", ())


def _set(store: Store, obj: Object, field: str, value: object) -> None:
    store.update(Key.of(obj), merge(obj, {"metadata": {field: value}}), _COLLECTOR)
