"""The caller's objects: checked, and laid over the snapshot."""

import contextlib
import dataclasses
import uuid
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import msgspec

from oarlock import limits, times
from oarlock.errors import InvalidInput, NotServed, describe, one_line
from oarlock.keys import SECRET, Key, Kind, Object
from oarlock.kube import ApiError, Invalid, Unreadable, decoding
from oarlock.offline import kinds, schema
from oarlock.offline.actions import unguarded
from oarlock.offline.kinds import Served
from oarlock.offline.merging import Manager, Shape, merged
from oarlock.offline.store import Store
from oarlock.util.time_slices import TimeSlice
from oarlock.v1 import plan_pb2 as pb
from oarlock_gateway.cache.cache import CacheReadError
from oarlock_gateway.cache.change import Change
from oarlock_gateway.plan import remarks
from oarlock_gateway.plan.objects.overlay import Overlay, in_thread_if_large
from oarlock_gateway.plan.objects.writes import UNFORESEEABLE


class _Name(msgspec.Struct, rename="camel"):
    name: str | None = None
    generate_name: str | None = None
    namespace: str | None = None


class _Identity(msgspec.Struct, rename="camel"):
    api_version: str
    kind: str
    metadata: _Name


class _Owner(msgspec.Struct):
    uid: str


class _Metadata(msgspec.Struct, rename="camel"):
    """The types that the gateway relies on."""

    uid: str | None = None
    generation: int | None = None
    labels: dict[str, str | None] | None = None
    annotations: dict[str, str | None] | None = None
    finalizers: list[str] | None = None
    owner_references: list[_Owner] | None = None


@dataclass
class Input:
    index: int
    key: Key
    text: str
    delete: bool
    defines: Kind | None = None
    """The kind that it adds, if it is a new CRD."""


async def parse(request: pb.PlanRequest) -> list[Input]:
    """Raises InvalidInput for one that names no object. Namespaces are as they were written."""
    if (count := len(request.inputs)) > limits.PLAN_INPUTS:
        raise InvalidInput(f"{count:,} inputs are over a plan's limit of {limits.PLAN_INPUTS:,}")
    inputs, time_slice = [], TimeSlice()
    for index, message in enumerate(request.inputs):
        text = message.object.removeprefix("\ufeff")
        try:
            inputs.append(Input(index, _key_of(text, index), text, message.delete))
        except (*decoding.FAILURES, msgspec.MsgspecError) as error:
            problem = f"inputs[{index}] is not the JSON of a Kubernetes object: {error}"
            raise InvalidInput(one_line(problem)) from None
        if time_slice.is_over():
            await time_slice.give_way()
    return inputs


def _key_of(text: str, index: int) -> Key:
    identity = msgspec.json.decode(text, type=_Identity)
    kind = Kind.of({"apiVersion": identity.api_version, "kind": identity.kind})
    name, prefix = identity.metadata.name, identity.metadata.generate_name
    if not (name or prefix):
        raise InvalidInput("it has no metadata.name")
    name = name or f"{(prefix or '')[:58]}{index:05}"
    # Without the caller's version: at one that is not served, anyone may read any kind.
    return Key.parse(f"{identity.metadata.namespace or ''}/{kind}/{name}")


async def place(inputs: Sequence[Input], overlay: Overlay, default_namespace: str) -> None:
    """Learn the kinds that the inputs define, then give each input the namespace of its scope."""
    for given in inputs:
        if given.key.kind == kinds.CRD and not given.delete:
            with contextlib.suppress(Unreadable, *UNFORESEEABLE):
                served = kinds.from_crd(decoding.decode(given.text.encode()))
                kind = Kind.parse(str(served.resource.kind))
                if not await overlay.snapshot.served(kind):
                    # Without the schema, since its objects are planned as they are written.
                    overlay.new_kinds[kind] = dataclasses.replace(served, schema={})
                    given.defines = kind
    for given in inputs:
        with contextlib.suppress(NotServed):
            namespaced = (await overlay.served(given.key.kind)).resource.namespaced
            namespace = (given.key.namespace or default_namespace) if namespaced else ""
            given.key = given.key._replace(namespace=namespace)


async def lay(
    given: Input, overlay: Overlay, *, is_followed: bool, covers: Callable[[str], bool]
) -> tuple[pb.PlanInputResult, list[Change]]:
    """`is_followed`: a change to its kind can wake a key. One bad input stops no other."""
    key, changes = given.key, []
    result = pb.PlanInputResult(index=given.index, object=str(key), effect=pb.PLAN_EFFECT_LEFT_OUT)
    if key.kind == SECRET:
        result.remarks.append(remarks.end(key, "a plan never looks at a Secret"))
    elif not covers(key.namespace):
        message = f"the namespace {key.namespace} is outside the gateway's setting `namespaces`"
        result.remarks.append(remarks.end(key, message))
    else:
        try:
            changes = await _lay(given, overlay, is_followed, result)
        except Invalid as error:
            result.remarks.append(remarks.refusal_by_server(key, error))
        except msgspec.ValidationError as error:
            result.remarks.append(remarks.refusal(key, "metadata", f"metadata: {error}"))
        except NotServed as error:
            result.remarks.append(remarks.refusal(key, "kind", describe(error)))
        except (ApiError, CacheReadError, Unreadable, *UNFORESEEABLE) as error:
            result.remarks.append(remarks.end(key, f"a plan cannot take it: {describe(error)}"))
            if is_followed:
                overlay.snapshot.gaps.add(f"the plan had to leave out {key}")
    return result, changes


async def _lay(
    given: Input, overlay: Overlay, is_followed: bool, result: pb.PlanInputResult
) -> list[Change]:
    key, served = given.key, await overlay.served(given.key.kind)
    size = len(given.text)
    obj = await in_thread_if_large(size, lambda: _decoded(given))
    exists = None  # while it is not known
    if is_followed or key in overlay:
        with contextlib.suppress(CacheReadError):
            exists = bool(await overlay.get(key))

    changes = []
    if given.delete:
        if exists is None:
            await overlay.add(key, await in_thread_if_large(size, lambda: _new(key, obj, served)))
        if exists is not False:
            changes = await overlay.edit([key], lambda server: server.delete(key))
        effect = pb.PLAN_EFFECT_DELETED
    elif exists:
        changes = await overlay.edit([key], lambda server: _update(server, key, obj), size=size)
        effect = pb.PLAN_EFFECT_CHANGED
    else:
        new = await in_thread_if_large(size, lambda: _new(key, obj, served))
        if is_followed and not obj["metadata"].get("uid"):
            await in_thread_if_large(size, lambda: schema.validate(new, None, served))
        changes = [await overlay.add(key, new)]
        effect = pb.PLAN_EFFECT_CREATED

    if exists is None and not is_followed:
        effect = pb.PLAN_EFFECT_NOT_WATCHED
    result.effect = effect if changes else pb.PLAN_EFFECT_UNCHANGED
    result.remarks.extend(remarks.ends_at_pods(changes))
    if is_followed and not given.delete and obj["apiVersion"] != served.resource.api_version:
        message = (
            f"the controllers read it as {served.resource.api_version}, and a plan does not "
            f"convert it from {obj['apiVersion']}"
        )
        result.remarks.append(remarks.assumption(key, message))
    return changes


def _decoded(given: Input) -> Object:
    obj = decoding.decode(given.text.encode())
    msgspec.convert(obj["metadata"], _Metadata)
    obj["metadata"] |= {"name": given.key.name, "namespace": given.key.namespace}
    obj["metadata"].pop("managedFields", None)
    return obj


def _update(server: Store, key: Key, obj: Object) -> None:
    """What has a UID is the API server's answer to a dry run, and so is the whole object."""
    if not obj["metadata"].get("uid"):
        obj = merged(server.get(key), obj, Shape.of(server.served(key.kind)))
    server.update(key, unguarded(obj), Manager("plan"))


def _new(key: Key, obj: Object, served: Served) -> Object:
    new = schema.as_stored(obj, served)
    metadata = new["metadata"]
    if served.has_status and "uid" not in metadata:
        new.pop("status", None)
    for name in ("labels", "annotations"):
        if name in metadata:
            metadata[name] = {k: value or "" for k, value in metadata[name].items()}
    metadata.setdefault("uid", str(uuid.uuid5(uuid.NAMESPACE_URL, str(key))))
    metadata.setdefault("creationTimestamp", times.format_time(times.now()))
    if served.has_generation:
        metadata.setdefault("generation", 1)
    return new
