"""The objects of the API server in memory, and the rules by which they change."""

import hashlib
import uuid
from collections import Counter
from collections.abc import Callable
from typing import NamedTuple

from oarlock import times
from oarlock.errors import NotServed
from oarlock.keys import DEPLOYMENT, Key, Kind, Object
from oarlock.objects import annotations, is_terminating, merge, version_number
from oarlock.offline import kinds, merging, schema
from oarlock.offline.kinds import Served
from oarlock.offline.merging import Manager, Shape
from oarlock.offline.refusals import conflict, invalid, not_found, refusal

SERVER_FIELDS = (
    "uid",
    "resourceVersion",
    "generation",
    "creationTimestamp",
    "deletionTimestamp",
    "deletionGracePeriodSeconds",
    "managedFields",
)
"""The metadata that no write can set."""
FOREGROUND, ORPHAN = "foregroundDeletion", "orphan"
_FINALIZERS = {"Background": "", "Foreground": FOREGROUND, "Orphan": ORPHAN}


class Change(NamedTuple):
    """`old` or `new` is None where the object does not exist."""

    key: Key
    old: Object | None
    new: Object | None


class Store:
    """Stored objects are never changed in place. The same writes always give the same UIDs."""

    def __init__(self, clock: times.Clock) -> None:
        self.kinds = kinds.built_in()
        self.objects: dict[Key, Object] = {}
        self.deleted_uids: set[str] = set()
        self.version = 0
        self.listeners: list[Callable[[Change], None]] = []
        self._clock = clock
        self._created: Counter[str] = Counter()

    def copy(self) -> "Store":
        """One with the same objects and no listeners. A change to either leaves the other."""
        other = Store(self._clock)
        other.kinds, other.objects = dict(self.kinds), dict(self.objects)
        other.deleted_uids, other._created = set(self.deleted_uids), self._created.copy()
        other.version = self.version
        return other

    def served(self, kind: Kind) -> Served:
        if kind not in self.kinds:
            raise NotServed(f"the API server does not serve {kind}")
        return self.kinds[kind]

    def get(self, key: Key) -> Object:
        if key not in self.objects:
            raise not_found(key)
        return self.objects[key]

    def of_kind(self, kind: Kind) -> list[Object]:
        return [self.objects[key] for key in sorted(k for k in self.objects if k.kind == kind)]

    def load(self, obj: Object, manager: str) -> Object:
        """Store a new object as it is: unvalidated, and with any status and server metadata."""
        served = self.served(Kind.of(obj))
        new = schema.as_stored(obj, served)
        owner = Manager(manager, "Apply")
        managed = merging.managed_fields({}, new, Shape.of(served), owner, obj)
        new["metadata"] = self._new_metadata(new) | {"managedFields": managed} | new["metadata"]
        given = version_number(str(new["metadata"].get("resourceVersion", "")))
        self._commit(Change(Key.of(new), None, new), given)
        return new

    def create(self, obj: Object, manager: Manager) -> Object:
        metadata = {k: v for k, v in obj["metadata"].items() if k not in SERVER_FIELDS}
        if not metadata.get("name") and (prefix := metadata.get("generateName")):
            suffix = hashlib.sha256(self._numbered(f"{Key.of(obj)}{prefix}").encode())
            metadata["name"] = prefix[:58] + suffix.hexdigest()[:5]
        body = {**obj, "metadata": metadata}
        key, served = Key.of(body), self.served(Kind.of(body))
        if served.has_status:
            body.pop("status", None)
        new = schema.as_stored(body, served)
        if served.has_status:
            new.pop("status", None)
        schema.validate(new, None, served)
        if obj["metadata"].get("resourceVersion"):
            raise refusal(500, "", "resourceVersion should not be set on objects to be created")
        if key in self.objects:
            raise refusal(409, "AlreadyExists", f"{key} already exists")
        applied = body if manager.operation == "Apply" else None
        managed = merging.managed_fields({}, new, Shape.of(served), manager, applied)
        new["metadata"] |= self._new_metadata(new) | {"managedFields": managed}
        self._commit(Change(key, None, new))
        return new

    def apply(self, key: Key, body: Object, manager: Manager) -> Object:
        served = self.served(key.kind)
        if body["metadata"].get("managedFields"):
            raise refusal(400, "BadRequest", "metadata.managedFields must be nil")
        if key not in self.objects:
            if body["metadata"].get("uid"):
                raise conflict(key, "uid mismatch: no existing object was found")
            if manager.subresource:
                raise not_found(key)
            return self.create(merge(body, {"metadata": {"resourceVersion": None}}), manager)
        wanted = merging.applied(self.objects[key], body, Shape.of(served), manager)
        owned = _writable(body, {}, served, manager.subresource)
        return self.update(key, wanted, manager, owned)

    def update(
        self, key: Key, wanted: Object, manager: Manager, applied: Object | None = None
    ) -> Object:
        """Conditional on the UID and resourceVersion that `wanted` carries."""
        old, served = self.get(key), self.served(key.kind)
        was, given = old["metadata"], wanted["metadata"]
        if given.get("resourceVersion") not in (None, "", was["resourceVersion"]):
            raise conflict(key, "the object has been modified")
        if given.get("uid") not in (None, "", was["uid"]):
            raise invalid(key, "metadata.uid", "field is immutable")
        if Key.of(wanted) != key:
            raise refusal(400, "BadRequest", f"the object {Key.of(wanted)} is not {key}")
        new = schema.as_stored(_writable(wanted, old, served, manager.subresource), served)
        for name in SERVER_FIELDS:
            new["metadata"].pop(name, None)
        new["metadata"] |= {name: was[name] for name in SERVER_FIELDS if name in was}
        schema.validate(new, old, served)
        managed = merging.managed_fields(old, new, Shape.of(served), manager, applied)
        if new == old and (applied is None or managed == was.get("managedFields", [])):
            return old
        new["metadata"]["managedFields"] = managed
        if served.has_generation and _desired(new, served) != _desired(old, served):
            new["metadata"]["generation"] += 1
        released = was.get("finalizers") and not new["metadata"].get("finalizers")
        self._commit(Change(key, old, None if released and is_terminating(new) else new))
        return new

    def delete(
        self, key: Key, uid: str = "", propagation: str = "Background", version: str = ""
    ) -> Object | None:
        """Returns the object if finalizers keep it."""
        if propagation not in _FINALIZERS:
            raise invalid(key, "propagationPolicy", f"unsupported value {propagation!r}")
        old = self.get(key)
        metadata = dict(old["metadata"])
        if uid not in ("", metadata["uid"]):
            raise conflict(key, f"the UID in the precondition ({uid}) is not the object's")
        if version not in ("", metadata["resourceVersion"]):
            raise conflict(key, f"the resourceVersion in the precondition ({version}) is old")
        if is_terminating(old) and metadata.get("finalizers"):
            return old
        if finalizer := _FINALIZERS[propagation]:
            metadata["finalizers"] = [*metadata.get("finalizers", ()), finalizer]
        metadata["deletionTimestamp"] = times.format_time(self._clock())
        metadata["deletionGracePeriodSeconds"] = 0
        if "generation" in metadata:
            metadata["generation"] += 1
        kept = {**old, "metadata": metadata} if metadata.get("finalizers") else None
        self._commit(Change(key, old, kept))
        return kept

    def _numbered(self, name: str) -> str:
        self._created[name] += 1
        return f"{name}#{self._created[name]}"

    def _new_metadata(self, obj: Object) -> Object:
        key = Key.of(obj)
        return {
            "uid": str(uuid.uuid5(uuid.NAMESPACE_URL, self._numbered(str(key)))),
            "creationTimestamp": times.format_time(self._clock()),
            **({"generation": 1} if self.served(key.kind).has_generation else {}),
        }

    def _commit(self, change: Change, version: int | None = None) -> None:
        self.version = max(self.version + 1, version or 0)
        if change.new:
            change.new["metadata"]["resourceVersion"] = str(version or self.version)
            self.objects[change.key] = change.new
            if change.key.kind == kinds.CRD:
                served = kinds.from_crd(change.new)
                self.kinds[served.resource.kind] = served
        else:
            self.deleted_uids.add(self.objects.pop(change.key)["metadata"]["uid"])
        for listener in self.listeners:
            listener(change)


def _writable(wanted: Object, old: Object, served: Served, subresource: str) -> Object:
    """A write to `status` changes only that, and any other write all but that."""
    if not served.has_status:
        return wanted
    rest, status = (old, wanted) if subresource == "status" else (wanted, old)
    result = {name: value for name, value in rest.items() if name != "status"}
    return result | ({"status": status["status"]} if "status" in status else {})


def _desired(obj: Object, served: Served) -> Object:
    """What a new generation is a change of."""
    ignored = ("metadata", "status") if served.has_status else ("metadata",)
    desired = {name: value for name, value in obj.items() if name not in ignored}
    return desired | ({"metadata": annotations(obj)} if Kind.of(obj) == DEPLOYMENT else {})
