"""Bounded lists of objects' names and owners, for which the API server sends only metadata."""

import contextlib
from typing import NamedTuple

import msgspec

from oarlock.keys import Key
from oarlock.kube import Kube, Resource

_LARGEST_PAGE = 2000


class _Owner(msgspec.Struct):
    uid: str = ""


class Name(msgspec.Struct, gc=False):
    name: str = ""
    namespace: str = ""
    owners: tuple[_Owner, ...] = msgspec.field(default=(), name="ownerReferences")


class _Item(msgspec.Struct):
    metadata: Name


class NameList(NamedTuple):
    resource: Resource
    names: list[Name]
    is_whole: bool

    def key(self, name: Name) -> Key:
        return Key(name.namespace, self.resource.kind, name.name)


_DECODER = msgspec.json.Decoder(_Item)


async def list_names(
    kube: Kube, resource: Resource, namespace: str, *, most: int, labels: str = "", fields: str = ""
) -> NameList:
    """The first `most`, or up to a page more. An empty namespace means all."""
    limit = str(min(most, _LARGEST_PAGE))
    params = {"labelSelector": labels, "fieldSelector": fields, "limit": limit}
    if fields:  # few match, so let the API server's cache answer and spare etcd a scan
        params["resourceVersion"] = "0"
    names: list[Name] = []
    pages = kube.pages(resource, namespace, params, metadata_only=True)
    async with contextlib.aclosing(pages):
        async for page in pages:
            for item in page.items or ():
                with contextlib.suppress(msgspec.DecodeError, RecursionError):
                    names.append(_DECODER.decode(item).metadata)
            if len(names) >= most and page.metadata.token:
                return NameList(resource, names, is_whole=False)
    return NameList(resource, names, is_whole=True)
