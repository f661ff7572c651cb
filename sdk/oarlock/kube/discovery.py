"""Which URL serves a kind. Only the groups in use are asked, so a broken one harms no other."""

import asyncio
import contextlib
from dataclasses import dataclass
from urllib.parse import quote, unquote

import msgspec

from oarlock.errors import InvalidInput, NotServed, OarlockError
from oarlock.keys import Kind, Object, is_name
from oarlock.kube.errors import NotFound, Unreachable
from oarlock.kube.transport import Transport
from oarlock.util.planned_run import end_if_planned

_RECHECK_SECONDS = 1.0
"""How long "not served" is believed."""
_AGGREGATED = "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList"


@dataclass(frozen=True)
class Resource:
    """One served version of a kind."""

    kind: Kind
    plural: str
    namespaced: bool
    subresources: frozenset[str] = frozenset()
    verbs: frozenset[str] = frozenset()
    short_names: tuple[str, ...] = ()

    @property
    def api_version(self) -> str:
        return f"{self.kind.group}/{self.kind.version}".removeprefix("/")

    def path(self, namespace: str = "", name: str = "", subresource: str = "") -> str:
        parts = ["namespaces", namespace] if namespace and self.namespaced else []
        parts += [self.plural, *filter(None, (name, subresource))]
        for part in parts:
            if not is_name(part):
                raise InvalidInput(f"{part[:80]!r} cannot be the name of a Kubernetes object")
        return _base(self.kind) + "".join(f"/{quote(part, safe=':')}" for part in parts)


class Discovery:
    def __init__(self, transport: Transport) -> None:
        self._transport = transport
        self._served: dict[tuple[Kind, str], Resource] = {}
        self._documents: dict[str, tuple[float, asyncio.Task[Object]]] = {}

    async def resolve(self, kind: Kind) -> Resource:
        """Raises NotServed if the server has no such kind, and other errors if it cannot say."""
        if known := self._served.get((kind, kind.version)):
            return known
        for version in [kind.version] if kind.version else await self._versions(kind.group):
            exact = Kind(kind.name, kind.group, version)
            listed = (await self._document(_base(exact))).get("resources") or []
            for entry in listed:
                if entry["kind"] == kind.name and "/" not in entry["name"]:
                    prefix = entry["name"] + "/"
                    names = [other["name"] for other in listed if other["name"].startswith(prefix)]
                    subresources = [name.removeprefix(prefix) for name in names]
                    found = _resource(
                        exact, entry["name"], entry["namespaced"], subresources, entry
                    )
                    self._served[kind, kind.version] = found
                    return found
        at = f" at version {kind.version}" if kind.version else ""
        raise NotServed(f"the API server does not serve {kind}{at}")

    async def serves(self, kind: Kind) -> bool:
        """Whether the kind is served now, whatever was true before."""
        self.forget(kind)
        try:
            await self.resolve(kind)
        except NotServed:
            return False
        return True

    async def serves_group(self, group: str) -> bool:
        return bool(await self._versions(group))

    def forget(self, kind: Kind) -> None:
        self._served.pop((kind, kind.version), None)

    async def everything(self) -> list[Resource]:
        """Each served kind at its preferred version, in two requests that no broken API fails."""
        found: dict[Kind, Resource] = {}
        for path in ("/api", "/apis"):
            body = await self._transport.request("GET", path, headers={"Accept": _AGGREGATED})
            groups = msgspec.json.decode(body).get("items")
            if groups is None:
                raise OarlockError("the API server lacks aggregated discovery (Kubernetes 1.30)")
            for group in groups:
                for version in group.get("versions") or ():
                    for entry in version.get("resources") or ():
                        if name := (entry.get("responseKind") or {}).get("kind"):
                            kind = Kind(name, group["metadata"].get("name", ""), version["version"])
                            subs = [sub["subresource"] for sub in entry.get("subresources") or ()]
                            namespaced = entry["scope"] == "Namespaced"
                            resource = _resource(kind, entry["resource"], namespaced, subs, entry)
                            found.setdefault(kind, resource)
        return list(found.values())

    async def _versions(self, group: str) -> list[str]:
        """Most preferred first."""
        if not group:
            return ["v1"]
        document = await self._document(f"/apis/{quote(group, safe='')}")
        return [entry["version"] for entry in document.get("versions") or ()]

    async def _document(self, path: str) -> Object:
        """Shared by all who ask at about the same time. Empty if there is no such document."""
        end_if_planned("ask the API server")  # here, or real runs would share the refusal
        now = asyncio.get_running_loop().time()
        self._documents = {
            known: (asked, fetch)
            for known, (asked, fetch) in self._documents.items()
            if now - asked < _RECHECK_SECONDS
        }
        if path not in self._documents:
            fetch = asyncio.create_task(self._fetch(path))
            # All who asked may be gone by the time it fails.
            fetch.add_done_callback(lambda done: done.cancelled() or done.exception())
            self._documents[path] = (now, fetch)
        return await asyncio.shield(self._documents[path][1])

    async def _fetch(self, path: str) -> Object:
        try:
            return await self._read(path)
        except NotFound:
            # The API server's 404 here is plain text, like that of a proxy with no backend.
            if await self._is_listed(path):
                raise Unreachable(f"{path} answered 404, though the API server lists it") from None
            return {}

    async def _is_listed(self, path: str) -> bool:
        """Whether the API server's index of its groups has this group or version."""
        if not path.startswith("/apis/"):
            return path == "/api/v1"
        try:
            groups = (await self._read("/apis")).get("groups") or ()
        except NotFound:
            raise Unreachable("/apis answered 404, which no API server does") from None
        wanted = unquote(path.removeprefix("/apis/"))
        return any(
            wanted in (group["name"], version["groupVersion"])
            for group in groups
            for version in group["versions"]
        )

    async def _read(self, path: str) -> Object:
        body = await self._transport.request("GET", path)
        with contextlib.suppress(ValueError):
            document = msgspec.json.decode(body, type=dict)
            if document.keys() & {"groups", "versions", "resources"}:
                return document
        raise Unreachable(f"the answer to {path} is not the API server's")


def _base(kind: Kind) -> str:
    version = quote(kind.version, safe="")
    return f"/apis/{quote(kind.group, safe='')}/{version}" if kind.group else f"/api/{version}"


def _resource(
    kind: Kind, plural: str, namespaced: bool, subresources: list[str], entry: Object
) -> Resource:
    verbs, short_names = frozenset(entry.get("verbs") or ()), tuple(entry.get("shortNames") or ())
    return Resource(kind, plural, namespaced, frozenset(subresources), verbs, short_names)
