"""What a controller declares: where its keys come from, and how it reads each kind."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import timedelta

from oarlock.errors import InvalidInput
from oarlock.fields import Field, dig, path, paths
from oarlock.keys import Key, Kind, Object
from oarlock.queries import path_from_proto, paths_to_proto
from oarlock.selectors import Selector
from oarlock.v1 import controller_pb2 as pb

PROTOCOL_VERSION = 1


@dataclass(frozen=True)
class KeyFields:
    """The fields of a root object that name its key's object, in the same namespace."""

    api_version: Field
    kind: Field
    name: Field
    default_api_version: str = ""
    default_kind: str = ""


@dataclass(frozen=True)
class Root:
    """A kind whose objects are keys or, with `key`, point at keys."""

    kind: Kind
    selector: str = ""
    """Only objects that match this label selector."""
    fields: Sequence[Field] = ()
    """The fields whose change queues the key. Empty means all."""
    key: KeyFields | None = None
    min_interval: timedelta = timedelta()
    """The least time between event-driven runs of one key."""
    having: Field = ()
    """Only objects in which this field is set, such as an annotation."""

    def key_of(self, obj: Object) -> Key | None:
        """The key that an object of this kind stands for; None if its reference is unusable."""
        own = Key.of(obj)
        if not self.key:
            return own
        api_version = _text(obj, self.key.api_version) or self.key.default_api_version
        name = _text(obj, self.key.kind) or self.key.default_kind
        kind = Kind.of({"apiVersion": api_version, "kind": name})
        try:
            return Key.parse(f"{own.namespace}/{kind}/{_text(obj, self.key.name)}")
        except InvalidInput:
            return None

    def to_proto(self) -> pb.Root:
        message = pb.Root(
            kind=str(self.kind),
            label_selector=self.selector,
            fields=paths_to_proto(paths(self.fields)),
        )
        if self.min_interval:
            message.min_interval.FromTimedelta(self.min_interval)
        if self.having:
            message.having.segments.extend(path(self.having))
        if key := self.key:
            message.key.api_version.segments.extend(path(key.api_version))
            message.key.kind.segments.extend(path(key.kind))
            message.key.name.segments.extend(path(key.name))
            message.key.default_api_version = key.default_api_version
            message.key.default_kind = key.default_kind
        return message

    @classmethod
    def from_proto(cls, message: pb.Root) -> "Root":
        key = None
        if message.HasField("key"):
            key = KeyFields(
                tuple(message.key.api_version.segments),
                tuple(message.key.kind.segments),
                path_from_proto(message.key.name),
                message.key.default_api_version,
                message.key.default_kind,
            )
        return cls(
            Kind.parse(message.kind),
            str(Selector.parse(message.label_selector)),
            tuple(map(path_from_proto, message.fields)),
            key,
            message.min_interval.ToTimedelta(),
            tuple(message.having.segments),
        )


@dataclass(frozen=True)
class Reads:
    """A kind that the controller reads, so that the gateway watches it from the start."""

    kind: Kind
    metadata_only: bool = False


def pointing_root(roots: Sequence[Root], kind: Kind) -> Root | None:
    """The root by which a key of this kind stands for another, as an HPA's for its target."""
    of_kind = [root for root in roots if root.kind == kind]
    return of_kind[0] if of_kind and all(root.key for root in of_kind) else None


def key_kinds(roots: Sequence[Root]) -> set[Kind] | None:
    """The kinds that a key can have; None if a root's objects can point at any."""
    pointers = [root.key for root in roots if root.key]
    if any(key.kind or key.api_version for key in pointers):
        return None
    targets = (
        {"apiVersion": each.default_api_version, "kind": each.default_kind} for each in pointers
    )
    return {*(root.kind for root in roots), *map(Kind.of, targets)}


def _text(obj: Object, field: Field) -> str:
    value = dig(obj, *path(field))
    return value if isinstance(value, str) else ""
