"""What a recording holds. This is a stored format: a change needs a new VERSION and a migration."""

from datetime import datetime
from typing import Annotated, Any, Literal, Self

import msgspec

from oarlock.keys import Key, Kind, Object
from oarlock.queries import Query
from oarlock.selectors import Selector

VERSION = 1

Time = Annotated[datetime, msgspec.Meta(tz=True)]
FieldPath = Annotated[tuple[str, ...], msgspec.Meta(min_length=1)]


# An unknown field is refused, since a misspelt `selector` would widen a query unnoticed.
class _Part(msgspec.Struct, rename="camel", omit_defaults=True, forbid_unknown_fields=True):
    pass


class Failure(_Part):
    """An error that a read or an input ended in."""

    type: str
    message: str
    code: int = 0
    """Of an answer from the API server, which `reason` also belongs to."""
    reason: str = ""


class RecordedQuery(_Part):
    kind: str
    version: str = ""
    namespace: str = ""
    name: str = ""
    selector: str = ""
    where: tuple[FieldPath, str] | None = None
    fields: tuple[FieldPath, ...] = ()

    def __post_init__(self) -> None:
        self.parsed()

    @classmethod
    def of(cls, query: Query) -> Self:
        kind, namespace, name, selector, where, fields = query
        return cls(str(kind), kind.version, namespace, name, str(selector), where, fields)

    def parsed(self) -> Query:
        kind, selector = _at(Kind.parse(self.kind), self.version), Selector.parse(self.selector)
        return Query(kind, self.namespace, self.name, selector, self.where, self.fields)


class Read(_Part):
    """A query, with exactly one of `objects`, `error` and `left_out`."""

    query: RecordedQuery
    objects: list[Object] | None = None
    """Empty means that nothing matched."""
    error: Failure | None = None
    left_out: str = ""
    """Why the answer is not here."""

    def __post_init__(self) -> None:
        if [self.objects is not None, bool(self.error), bool(self.left_out)].count(True) != 1:
            raise ValueError("a read needs exactly one of `objects`, `error` and `leftOut`")
        for obj in self.objects or ():
            metadata = obj.get("metadata")
            name = metadata.get("name") if isinstance(metadata, dict) else None
            if not all(isinstance(v, str) for v in (obj.get("apiVersion"), obj.get("kind"), name)):
                raise ValueError("an object needs `apiVersion`, `kind` and `metadata.name`")


class Input(_Part):
    """What `ctx.input` gave, with exactly one of `value`, `error` and `left_out`."""

    name: str
    value: Any = msgspec.UNSET
    error: Failure | None = None
    left_out: str = ""

    def __post_init__(self) -> None:
        given = [self.value is not msgspec.UNSET, bool(self.error), bool(self.left_out)]
        if given.count(True) != 1:
            raise ValueError("an input needs exactly one of `value`, `error` and `leftOut`")


class RecordedWrite(_Part):
    verb: Literal["create", "patch", "apply", "delete"]
    object: str
    """Its key. The name is empty under `generateName`, and in a write that is left out."""
    subresource: str = ""
    reason: str = ""
    options: dict[str, str] = {}
    """`patchType` and `propagation`, where they are not the defaults."""
    body: Object = {}
    left_out: str = ""
    """Why its name, reason and body are not here."""


class Result(_Part):
    outcome: Literal["done", "retry", "terminal", "stopped"]
    """`stopped` means that the run needed something that the recording lacks."""
    summary: str
    writes: list[RecordedWrite]
    requeue_after: str = ""
    converged: bool = False


class Source(_Part):
    """The controller that ran."""

    name: str
    version: str
    target: str = msgspec.field(name="class")
    """As `module:Class`."""


class Recording(_Part, kw_only=True):
    format_version: int = msgspec.field(name="oarlockRecording")
    controller: Source
    key_text: str = msgspec.field(name="key")
    key_version: str = ""
    """The API version of the key's kind."""
    time: Time
    """`ctx.now`."""
    later_times: list[Time] = []
    """What `ctx.clock()` gave, in order."""
    paused: str = ""
    dry_run_reason: str = ""
    left_out: list[str] = []
    """All that is not here, in words."""
    settings: dict[str, Any] = {}
    """By flag name."""
    result: Result
    inputs: list[Input] = []
    reads: list[Read] = []

    def __post_init__(self) -> None:
        Key.parse(self.key_text)

    @property
    def key(self) -> Key:
        key = Key.parse(self.key_text)
        return key._replace(kind=_at(key.kind, self.key_version))

    def objects(self) -> list[Object]:
        """Each object that was read, as it first was, with every field that any read asked for."""
        found: dict[Key, Object] = {}
        for obj in (obj for read in self.reads for obj in read.objects or ()):
            found[Key.of(obj)] = _filled(found.get(Key.of(obj), {}), obj)
        return list(found.values())


def _at(kind: Kind, version: str) -> Kind:
    return Kind(kind.name, kind.group, version)


def _filled(first: Any, later: Any) -> Any:
    if not (isinstance(first, dict) and isinstance(later, dict)):
        return first
    return later | {name: _filled(value, later.get(name)) for name, value in first.items()}
