"""What a test hands to the harness, checked, and put into the store."""

import os
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import msgspec
import yaml
from pydantic import ValidationError

from oarlock import times
from oarlock.controller import Controller
from oarlock.errors import InvalidInput, NotServed, describe, one_line, suggestion
from oarlock.fields import dig
from oarlock.keys import Key, Kind, Object
from oarlock.offline import kinds
from oarlock.offline.merging import Manager
from oarlock.offline.store import SERVER_FIELDS, Store
from oarlock.recording.format import Recording
from oarlock.resources import Resource
from oarlock.resources.crd import crd_of
from oarlock.resources.model import kind_of
from oarlock.settings import ServiceSettings, flag_name
from oarlock.testing.harness.observed import without

Given = Object | Resource | os.PathLike[str]
"""An object, or a YAML or JSON file of objects."""
AnyKind = Kind | str | type[Resource]

MANAGER = "test"


class _Metadata(msgspec.Struct, rename="camel"):
    """The types that a real server would insist on, and that YAML makes easy to get wrong."""

    namespace: str | None = None
    uid: str | None = None
    generation: int | None = None
    labels: dict[str, str] | None = None
    annotations: dict[str, str] | None = None
    finalizers: list[str] | None = None
    owner_references: list[Object] | None = None


@dataclass(frozen=True)
class Setup:
    """All that a simulation begins from."""

    controller: type[Controller[Any]]
    settings: ServiceSettings
    now: datetime
    kinds: tuple[kinds.Served, ...]
    objects: tuple[Object, ...]
    start: bool = True
    """Call the controller's `start` and `stop`."""
    recording: Recording | None = None
    """Its objects are stored before `objects`, and only its key runs."""
    complete: tuple[Kind, ...] = ()
    """The kinds of which the store lacks nothing, whatever the recording covers."""


def checked_controller(controller: object) -> None:
    if not (isinstance(controller, type) and issubclass(controller, Controller)):
        raise InvalidInput(f"{controller!r} is not a subclass of oarlock.Controller")


def checked_kinds(given: Iterable[Kind | type[Resource]]) -> Iterator[kinds.Served]:
    for kind in given:
        if isinstance(kind, Kind):
            yield kinds.without_crd(kind, namespaced=True)
        elif isinstance(kind, type) and issubclass(kind, Resource):
            yield kinds.from_crd(crd_of(kind))
        else:
            raise InvalidInput(f"{kind!r} is neither a Kind nor a subclass of Resource")


def checked_time(now: datetime | str) -> datetime:
    if not isinstance(now, datetime):
        return times.parse_time(now)
    if not now.tzinfo:
        raise InvalidInput(f"the time {now} needs a time zone, such as tzinfo=UTC")
    return now.astimezone(UTC)


def checked_settings(
    cls: type[ServiceSettings],
    given: ServiceSettings | Mapping[str, Any],
    base: ServiceSettings | None = None,
) -> ServiceSettings:
    """`base` has the values of those that are not given."""
    if isinstance(given, ServiceSettings):
        if not isinstance(given, cls):
            raise InvalidInput(f"the settings must be a {cls.__name__}")
        return given
    values = {name.replace("-", "_"): value for name, value in given.items()}
    for name in values.keys() - cls.model_fields.keys():
        raise InvalidInput(f"unknown setting {name!r}{suggestion(name, cls.model_fields)}")
    known = base.model_fields_set if base else ()
    try:
        return cls(**({name: getattr(base, name) for name in known} | values))
    except ValidationError as invalid:
        error = invalid.errors()[0]
        what = f"setting {flag_name(str(error['loc'][0]))}" if error["loc"] else "settings"
        raise InvalidInput(f"bad {what}: {error['msg'].removeprefix('Value error, ')}") from None


def checked_objects(given: Given | Iterable[Given]) -> Iterator[Object]:
    """Copies, as plain JSON."""
    for each in [given] if isinstance(given, dict | Resource | os.PathLike | str) else given:
        if isinstance(each, os.PathLike):
            yield from checked_objects(_documents(Path(each)))
        elif isinstance(each, Resource):
            obj = each.to_object()
            if "status" not in each.model_fields_set:  # a default must not replace a real status
                obj.pop("status", None)
            yield from checked_objects(obj)
        elif not isinstance(each, dict):
            raise InvalidInput(f"{one_line(repr(each), 60)} is not a dict, a Resource or a Path")
        elif each.get("kind") == "List":
            yield from checked_objects(each.get("items") or ())
        else:
            yield _checked_object(each)


def _checked_object(obj: Object) -> Object:
    for field in ("apiVersion", "kind", "metadata.name"):
        value = dig(obj, *field.split("."))
        if not (value and isinstance(value, str)):
            raise InvalidInput(f"an object needs {field} as text: {one_line(obj, 200)}")
    try:
        copy = without(obj)
        msgspec.convert(copy["metadata"], _Metadata)
        if Kind.of(copy) == kinds.CRD:
            kinds.from_crd(copy)
    except msgspec.ValidationError as error:
        raise InvalidInput(f"the metadata of {Key.of(obj)} is invalid: {error}") from None
    except LookupError as error:
        raise InvalidInput(f"{Key.of(obj)} is incomplete: {describe(error)}") from None
    except (TypeError, ValueError, msgspec.MsgspecError) as error:
        raise InvalidInput(f"{Key.of(obj)} is not JSON: {error}") from None
    return copy


def _documents(file: Path) -> list[Any]:
    try:
        return [each for each in yaml.safe_load_all(file.read_bytes()) if each is not None]
    except (OSError, yaml.YAMLError) as error:
        raise InvalidInput(f"cannot read {file}: {describe(error)}") from None


def find_kind(store: Store, given: AnyKind) -> kinds.Served:
    """A kind's name is enough, as in `Deployment`."""
    if isinstance(given, Kind) or (isinstance(given, type) and issubclass(given, Resource)):
        return store.served(kind_of(given))
    if not isinstance(given, str):
        raise InvalidInput(f"expected a kind, its name or its model, not {one_line(given, 80)}")
    # A full name first, so that `Service` is the core kind whatever else has that name.
    named = [kind for kind in store.kinds if given == str(kind)]
    if named := named or [kind for kind in store.kinds if given == kind.name]:
        return store.kinds[named[0]]
    hint = suggestion(given, [kind.name for kind in store.kinds])
    raise NotServed(f"the API server does not serve {one_line(given, 80)}{hint}")


def find_key(store: Store, kind: AnyKind, name: str, namespace: str) -> Key:
    resource = find_kind(store, kind).resource
    return Key((namespace or "default") if resource.namespaced else "", resource.kind, name)


def put(store: Store, obj: Object) -> Key:
    """Store a new object as it is, or apply it to the one that exists."""
    kind, metadata = Kind.of(obj), obj["metadata"]
    namespace = metadata.get("namespace") or ""
    store.kinds.setdefault(kind, kinds.without_crd(kind, namespaced=bool(namespace)))
    served = store.kinds[kind]
    key = find_key(store, kind, metadata["name"], namespace)
    if kind.version != key.kind.version:
        raise InvalidInput(f"{key} is {kind.version}, and only {key.kind.version} is served here")
    obj = without({**obj, "metadata": {**metadata, "namespace": key.namespace}})
    if not key.namespace:
        del obj["metadata"]["namespace"]
    if key not in store.objects:
        store.load(obj, MANAGER)
        return key
    store.apply(key, without(obj, *SERVER_FIELDS), Manager(MANAGER, "Apply"))
    if served.has_status and "status" in obj and key in store.objects:
        wanted = {**store.objects[key], "status": obj["status"]}
        store.update(key, wanted, Manager(MANAGER, subresource="status"))
    return key
