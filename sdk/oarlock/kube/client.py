"""Reading and writing objects."""

import builtins
import contextlib
from collections.abc import AsyncGenerator, Mapping
from pathlib import Path
from typing import Any, Literal, NamedTuple, Self

import msgspec

from oarlock.errors import InvalidInput
from oarlock.keys import Key, Kind, Object
from oarlock.kube import decoding
from oarlock.kube.credentials import load_credentials
from oarlock.kube.decoding import Unreadable
from oarlock.kube.discovery import Discovery, Resource
from oarlock.kube.errors import NotFound, Unreachable
from oarlock.kube.transport import REQUEST_SECONDS, Transport

PatchType = Literal["merge", "strategic", "json", "apply"]

_CONTENT_TYPES = {
    "merge": "application/merge-patch+json",
    "strategic": "application/strategic-merge-patch+json",
    "json": "application/json-patch+json",
    "apply": "application/apply-patch+yaml",
}
_PAGE_SIZE = 500


class _PageMetadata(msgspec.Struct):
    version: str = msgspec.field(default="", name="resourceVersion")
    token: str = msgspec.field(default="", name="continue")


class Page(msgspec.Struct):
    """Part of a list, with its items still undecoded."""

    metadata: _PageMetadata
    items: list[msgspec.Raw] | None = None


class Listed(NamedTuple):
    """An item of a list."""

    object: Object
    unreadable: str = ""
    """Why it cannot be decoded. `object` is then only its outline."""

    def whole(self) -> Object:
        if self.unreadable:
            raise Unreadable.of(Key.of(self.object), self.unreadable)
        return self.object


def accept(metadata_only: bool, *, many: bool = False) -> dict[str, str]:
    """The Accept header for `Kube.transport`, for one object or, with `many`, a list."""
    form = "PartialObjectMetadataList" if many else "PartialObjectMetadata"
    partial = f"application/json;as={form};g=meta.k8s.io;v=v1," if metadata_only else ""
    return {"Accept": partial + "application/json"}


def typed(obj: Object, resource: Resource) -> Object:
    """List items lack their kind, and metadata-only ones bear another."""
    obj["apiVersion"], obj["kind"] = resource.api_version, resource.kind.name
    return obj


class Kube:
    """The API server, live. A reconcile writes through its Context instead, which honours dry runs.

    Every method raises Unreachable or an ApiError, NotServed for an unknown kind, and Unreadable
    for an object that cannot be decoded.
    """

    def __init__(self, transport: Transport, manager: str) -> None:
        self.transport = transport
        self.discovery = Discovery(transport)
        self.manager = manager

    @classmethod
    async def connect(
        cls, kubeconfig: Path | None = None, context: str | None = None, *, manager: str = "oarlock"
    ) -> Self:
        """`manager` is the field manager of every write, and the user agent."""
        credentials = await load_credentials(kubeconfig, context)
        return cls(Transport(credentials, kubeconfig, context, manager), manager)

    async def close(self) -> None:
        await self.transport.close()

    async def version(self) -> Object:
        """The server's `/version`."""
        return _decode(await self.transport.request("GET", "/version", seconds=10), "/version")

    async def get(self, key: Key, *, seconds: float = REQUEST_SECONDS) -> Object | None:
        resource = await self.discovery.resolve(key.kind)
        if resource.namespaced != bool(key.namespace):
            return None
        try:
            return await self._call("GET", key, seconds=seconds)
        except NotFound:
            return None

    async def list(
        self, kind: Kind, namespace: str = "", *, labels: str = "", fields: str = ""
    ) -> builtins.list[Object]:
        """A consistent list, narrowed by a label selector and a field selector."""
        found = await self.list_leniently(kind, namespace, labels=labels, fields=fields)
        return [listed.whole() for listed in found]

    async def list_leniently(
        self, kind: Kind, namespace: str = "", *, labels: str = "", fields: str = ""
    ) -> builtins.list[Listed]:
        """Like `list`, but an object that cannot be decoded comes as an outline."""
        resource = await self.discovery.resolve(kind)
        params = {"labelSelector": labels, "fieldSelector": fields}
        return [
            decode_item(item, resource)
            async for page in self.pages(resource, namespace, params)
            for item in page.items or ()
        ]

    async def pages(
        self,
        resource: Resource,
        namespace: str,
        params: Mapping[str, str],
        *,
        metadata_only: bool = False,
    ) -> AsyncGenerator[Page, None]:
        """The pages of one snapshot. Raises Expired if it outlives its token."""
        params = {"limit": str(_PAGE_SIZE)} | {
            name: value for name, value in params.items() if value
        }
        headers = accept(metadata_only, many=True)
        while True:
            try:
                body = await self.transport.request(
                    "GET", resource.path(namespace), params=params, headers=headers, seconds=65
                )
            except NotFound:
                self.discovery.forget(resource.kind)
                self.discovery.forget(Kind(resource.kind.name, resource.kind.group))
                raise
            page = _page(body)
            yield page
            if not page.metadata.token:
                return
            params["continue"] = page.metadata.token

    async def create(self, obj: Object, *, seconds: float = REQUEST_SECONDS) -> Object:
        return await self._call("POST", Key.of(obj), body=obj, seconds=seconds)

    async def replace(self, obj: Object, *, seconds: float = REQUEST_SECONDS) -> Object:
        """Conditional on the resourceVersion that `obj` carries."""
        return await self._call("PUT", Key.of(obj), body=obj, seconds=seconds)

    async def patch(
        self, key: Key, patch: Any, *, type: PatchType = "merge", subresource: str = ""
    ) -> Object:
        """An `apply` is forced: it takes the fields it names from any other manager."""
        return await self._call("PATCH", key, subresource, body=patch, patch_type=type)

    async def delete(
        self,
        key: Key,
        *,
        uid: str = "",
        resource_version: str = "",
        propagation: str = "Background",
    ) -> Object:
        """Returns the object or a Status, as the kind has it."""
        given = {"uid": uid, "resourceVersion": resource_version}
        preconditions = {name: value for name, value in given.items() if value}
        options = {"propagationPolicy": propagation, "preconditions": preconditions}
        return await self._call("DELETE", key, body=options)

    async def _call(
        self,
        method: str,
        key: Key,
        subresource: str = "",
        *,
        body: Any = None,
        patch_type: PatchType | None = None,
        seconds: float = REQUEST_SECONDS,
    ) -> Object:
        resource = await self.discovery.resolve(key.kind)
        if not key.name and method != "POST":  # the URL would be the whole collection's
            raise InvalidInput(f"a {key.kind} needs a name")
        params = {"fieldManager": self.manager} if method in ("POST", "PUT", "PATCH") else {}
        if patch_type == "apply":
            params["force"] = "true"
        try:
            answer = await self.transport.request(
                method,
                resource.path(key.namespace, "" if method == "POST" else key.name, subresource),
                params=params,
                body=None if body is None else msgspec.json.encode(body),
                headers={"Content-Type": _CONTENT_TYPES.get(patch_type or "", "application/json")},
                seconds=seconds,
            )
        except NotFound as error:
            # With no Status, either the kind has gone or a proxy has answered.
            if not error.reason and await self.discovery.serves(key.kind):
                raise Unreachable(f"the 404 for {key} is not the API server's") from None
            raise
        return _decode(answer, key)


def _decode(body: bytes, what: object) -> Object:
    try:
        return decoding.decode(body)
    except Unreadable as error:
        raise Unreadable.of(what, str(error)) from None


def decode_item(item: msgspec.Raw, resource: Resource) -> Listed:
    """One raw item of a list's page. If it cannot be decoded, its outline and the reason."""
    try:
        return Listed(typed(decoding.decode(item), resource))
    except Unreadable as error:
        return Listed(typed(decoding.outline(item), resource), str(error))


def _page(body: bytes) -> Page:
    with contextlib.suppress(*decoding.FAILURES):
        return msgspec.json.decode(body, type=Page)
    frame, items = decoding.cut(body, 2)
    try:
        metadata = msgspec.json.decode(frame, type=Page).metadata
    except ValueError as error:
        raise Unreachable(f"the answer is not a list of objects: {error}") from None
    return Page(metadata, [msgspec.Raw(item) for item in items])
