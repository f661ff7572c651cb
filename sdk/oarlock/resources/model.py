"""The base classes of a typed kind and of its parts."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import partial
from typing import Annotated, Any, ClassVar, Self, TypeVar

import msgspec
from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    PlainSerializer,
    PrivateAttr,
    SecretStr,
    ValidationError,
    WithJsonSchema,
)

from oarlock.errors import Terminal, one_line
from oarlock.fields import dig
from oarlock.keys import Key, Kind, Object
from oarlock.times import format_duration, parse_duration

IntOrString = int | str
"""A count or a percentage, or a port's number or name."""

_READ_DURATION = BeforeValidator(lambda v: parse_duration(v) if isinstance(v, str) else v)
_DURATION_SCHEMA = WithJsonSchema(
    {"type": "string", "pattern": r"^(0|([0-9]+(\.[0-9]+)?(ms|s|m|h|d))+)$"}
)

Duration = Annotated[timedelta, _READ_DURATION, PlainSerializer(format_duration), _DURATION_SCHEMA]
"""A `timedelta` that people write as `90s` or `1h30m`."""

_FAULTS_SHOWN = 5


def _json_name(name: str) -> str:
    """pydantic's own `to_camel` would make `k8SName` of `k8s_name`."""
    first, *rest = name.split("_")
    return first + "".join(word[:1].upper() + word[1:] for word in rest)


class Model(BaseModel):
    """A part of an object, such as its spec.

    Fields are snake_case in Python and camelCase in JSON. A field's docstring is its description
    in the CRD. None means absent. Fields that the model does not declare are kept.
    """

    model_config = ConfigDict(
        alias_generator=_json_name,
        validate_by_name=True,
        extra="allow",
        use_attribute_docstrings=True,
        defer_build=True,
    )


class Metadata(Model):
    """The parts of an object's `metadata` that a controller commonly needs."""

    name: str = ""
    namespace: str = ""
    uid: str = ""
    resource_version: str = ""
    generation: int = 0
    labels: dict[str, str] = {}
    annotations: dict[str, str] = {}
    finalizers: list[str] = []
    creation_timestamp: datetime | None = None
    deletion_timestamp: datetime | None = None


@dataclass(frozen=True)
class Column:
    """A column of `kubectl get`. Its type follows from the field's."""

    name: str
    field: str
    """A JSON path with the names that the API uses, such as `spec.maxSize`."""
    wide: bool = False
    """Only shown with `-o wide`."""

    @classmethod
    def condition(cls, type_: str) -> Self:
        """The status of a condition."""
        return cls(type_, f'status.conditions[?(@.type=="{type_}")].status')


class Resource(Model):
    """A kind. Set `KIND`, and declare the fields `spec` and `status`."""

    KIND: ClassVar[Kind]
    """With its group and version."""
    PLURAL: ClassVar[str] = ""
    """Empty means the regular English plural."""
    SHORT_NAMES: ClassVar[Sequence[str]] = ()
    NAMESPACED: ClassVar[bool] = True
    COLUMNS: ClassVar[Sequence[Column]] = ()

    metadata: Metadata = Metadata()

    _stored: bytes = PrivateAttr(b"")

    @classmethod
    def parse(cls, obj: Object) -> Self:
        """Raises Terminal, with the name of the field, if the object does not fit."""
        what = f"the {obj.get('kind')} {dig(obj, 'metadata', 'name')}"
        if "kind" in obj and Kind.of(obj) != cls.KIND:
            raise Terminal(f"{what} is not a {cls.KIND}")
        stored = msgspec.json.encode(obj)
        try:
            resource = cls.model_validate_json(stored, by_name=False)
        except ValidationError as error:
            raise Terminal(f"{what} is invalid: {_faults(obj, error)}") from None
        except TypeError as error:  # as when a bound for numbers meets a string
            raise Terminal(f"{what} does not fit {cls.__name__}: {one_line(error)}") from None
        resource._stored = stored
        return resource

    @property
    def key(self) -> Key:
        """The key that names it."""
        return Key(self.metadata.namespace, self.KIND, self.metadata.name)

    @property
    def terminating(self) -> bool:
        """It is being deleted, and waits only for its finalizers."""
        return self.metadata.deletion_timestamp is not None

    def to_object(self) -> Object:
        """As plain JSON, with any changes that were made to it."""
        metadata = self.metadata.model_dump(mode="json", by_alias=True, exclude_defaults=True)
        api_version = f"{self.KIND.group}/{self.KIND.version}".removeprefix("/")
        return {
            "apiVersion": api_version,
            "kind": self.KIND.name,
            **to_json(self),
            "metadata": metadata,
        }

    def as_stored(self) -> Object:
        """As plain JSON, exactly as it was read. One that was never read is as `to_object`."""
        stored: Object = msgspec.json.decode(self._stored) if self._stored else self.to_object()
        return stored


R = TypeVar("R", bound=Resource)

AnyObject = TypeVar("AnyObject", bound=Object | Resource)
"""A dict or a typed resource. A write returns the same form that it was given."""


def to_json(model: BaseModel) -> Object:
    """As it is written to the API server."""
    dump = partial(model.model_dump, by_alias=True, exclude_none=True, exclude_computed_fields=True)
    written: Object = _mended(dump(mode="json"), dump())
    return written


def _mended(written: Any, value: Any) -> Any:
    """pydantic writes a set in an order that differs between processes, and a secret as stars."""
    if isinstance(value, set | frozenset) and isinstance(written, list):
        return sorted(written, key=str)
    if isinstance(value, SecretStr):
        return value.get_secret_value()
    if isinstance(value, dict) and isinstance(written, dict) and len(value) == len(written):
        return dict(zip(written, map(_mended, written.values(), value.values()), strict=True))
    if isinstance(value, list | tuple) and isinstance(written, list) and len(value) == len(written):
        return list(map(_mended, written, value))
    return written


def kind_of(given: Kind | type[Resource]) -> Kind:
    return given if isinstance(given, Kind) else given.KIND


def stored_form(obj: Object | Resource) -> Object:
    return obj if isinstance(obj, dict) else obj.as_stored()


def wanted_form(obj: Object | Resource) -> Object:
    return obj if isinstance(obj, dict) else obj.to_object()


def in_form_of(given: AnyObject, obj: Object) -> AnyObject:
    result: Any = given.parse(obj) if isinstance(given, Resource) else obj
    same_form: AnyObject = result
    return same_form


def _faults(obj: Object, error: ValidationError) -> str:
    """Without the values, which may be a Secret's."""
    by_field: dict[str, str] = {}
    for fault in error.errors():
        field = _field_at(obj, fault["loc"], missing=fault["type"] == "missing")
        by_field.setdefault(field, fault["msg"])
    faults = [f"{field}: {text}" if field else text for field, text in by_field.items()]
    if len(faults) > _FAULTS_SHOWN:
        faults[_FAULTS_SHOWN:] = [f"and {len(faults) - _FAULTS_SHOWN} more"]
    return one_line("; ".join(faults))


def _field_at(value: Any, location: Sequence[int | str], *, missing: bool) -> str:
    """pydantic's location also names the members of a union, which are no part of the object."""
    field = ""
    for depth, step in enumerate(location, start=1):
        if isinstance(value, list) and isinstance(step, int) and step < len(value):
            field, value = f"{field}[{step}]", value[step]
        elif isinstance(value, dict) and (step in value or (missing and depth == len(location))):
            field, value = f"{field}.{step}", value.get(step)
    return field.removeprefix(".")
