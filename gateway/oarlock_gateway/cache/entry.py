"""Objects as the cache keeps them: compact JSON, beside the few fields that lookups need."""

import zlib
from collections.abc import Callable, Collection, Mapping
from functools import lru_cache
from typing import Any, TypedDict

import msgspec

from oarlock import pause
from oarlock.fields import IDENTITY, Path, project
from oarlock.keys import Object
from oarlock.kube import Resource

LABELS: Path = ("metadata", "labels")

_SHARED_LABELS_BYTES = 4096
"""Shared labels outlive their objects, so large ones are not shared."""


class Entry(msgspec.Struct, gc=False):
    namespace: str
    name: str
    uid: str
    version: str
    labels: Mapping[str, str]
    paused: str | None
    """Its pause annotation."""
    json: bytes
    unreadable: str = ""
    """Why the object cannot be decoded. `json` is then only its outline."""
    packed_owners: bytes = b""
    """Its `managedFields`, compressed, while a feed asks for them."""

    def managed_fields(self) -> str:
        return zlib.decompress(self.packed_owners).decode() if self.packed_owners else ""

    def decode(self) -> Object:
        return _decode(self.json)

    def json_of(self, fields: tuple[Path, ...]) -> bytes:
        """Only these fields and the object's identity; with no fields, all of it."""
        return _encode(project(self.decode_for(fields), fields)) if fields else self.json

    def decode_for(self, fields: tuple[Path, ...]) -> Object:
        """At least these fields and the identity. Skipping the rest is several times quicker."""
        return _decoder_for(fields)(self.json)


class _Annotations(msgspec.Struct):
    paused: str | None = msgspec.field(default=None, name=pause.ANNOTATION)


class _Metadata(msgspec.Struct):
    name: str
    namespace: str = ""
    uid: str = ""
    version: str = msgspec.field(default="", name="resourceVersion")
    labels: msgspec.Raw = msgspec.Raw(b"null")
    annotations: _Annotations | None = None


class _Managed(msgspec.Struct):
    manager: str = ""
    subresource: str = ""


_decode = msgspec.json.Decoder(dict).decode
_encode = msgspec.json.Encoder().encode
_split = msgspec.json.Decoder(dict[str, msgspec.Raw]).decode
_split_list = msgspec.json.Decoder(list[msgspec.Raw]).decode
_metadata = msgspec.json.Decoder(_Metadata).decode
_managed = msgspec.json.Decoder(_Managed).decode


@lru_cache(maxsize=256)
def _decoder_for(fields: tuple[Path, ...]) -> Callable[[bytes], Object]:
    names = {path[0] for path in (*IDENTITY, *fields)}
    if not all(name.isidentifier() for name in names):  # such as a prefix, `x*`
        return _decode
    top: Any = TypedDict("top", dict.fromkeys(names, Any), total=False)  # type: ignore[misc]
    decoder: msgspec.json.Decoder[Any] = msgspec.json.Decoder(top)
    return decoder.decode


def _labels(text: bytes) -> Mapping[str, str]:
    return msgspec.json.decode(text, type=dict[str, str] | None) or {}


_shared_labels = lru_cache(maxsize=1024)(_labels)
"""The replicas of a workload have the same labels, and are listed side by side."""


def _pack_owners(managed: msgspec.Raw) -> bytes:
    entries = [entry for entry in _split_list(managed) if _managed(entry).subresource != "status"]
    return zlib.compress(_encode(entries), level=1)


def parse_entry(
    raw: bytes | msgspec.Raw, resource: Resource, managers: Collection[str], owners: bool = False
) -> Entry:
    """Drops the `managedFields` of all but `managers`. With `owners`, all are kept apart.

    Only the top of the object is decoded: `spec` and `status` are copied as bytes.
    """
    top = _split(raw)
    metadata = _metadata(top["metadata"])
    fields: dict[str, object] = dict(_split(top["metadata"]))
    managed = fields.pop("managedFields", None)
    if managers and isinstance(managed, msgspec.Raw):
        fields["managedFields"] = [
            m for m in _split_list(managed) if _managed(m).manager in managers
        ]
    identity = {"apiVersion": resource.api_version, "kind": resource.kind.name}
    # The identity comes first in the text, and replaces that of a metadata-only object.
    encoded = _encode({**identity, **top, **identity, "metadata": fields})
    labels = bytes(metadata.labels)
    return Entry(
        metadata.namespace,
        metadata.name,
        metadata.uid,
        metadata.version,
        _shared_labels(labels) if len(labels) <= _SHARED_LABELS_BYTES else _labels(labels),
        metadata.annotations.paused if metadata.annotations else None,
        # A copy, since the encoder's result keeps up to half as much again in spare room.
        bytes(memoryview(encoded)),
        packed_owners=_pack_owners(managed) if owners and isinstance(managed, msgspec.Raw) else b"",
    )
