"""The URLs of the API server in memory, so that the real client and its discovery run on it."""

import asyncio
import re
from collections.abc import Mapping
from typing import Any, NoReturn
from urllib.parse import unquote

import msgspec

from oarlock.fields import dig
from oarlock.keys import Key, Object
from oarlock.kube.transport import REQUEST_SECONDS, Transport
from oarlock.objects import labels, merge
from oarlock.offline import discovery, patches
from oarlock.offline.kinds import Served
from oarlock.offline.merging import Manager
from oarlock.offline.refusals import NotImitated, refusal
from oarlock.offline.store import Store
from oarlock.selectors import Selector
from oarlock.util.planned_run import end_if_planned

_PATH = re.compile(
    r"/(?:api|apis/(?P<group>[^/]+))/(?P<version>[^/]+)"
    r"(?:/namespaces/(?P<namespace>[^/]+)(?=/(?!status$)))?"
    r"/(?P<plural>[^/]+)(?:/(?P<name>[^/]+)(?:/(?P<subresource>[^/]+))?)?"
)


class MemoryTransport(Transport):
    def __init__(self, store: Store) -> None:  # it has no connection for the base to open
        self.not_imitated: NotImitated | None = None
        """The last such refusal, which a test should see even if a controller catches it."""
        self._store = store

    async def close(self) -> None:
        pass

    def stream(
        self, path: str, params: Mapping[str, str], headers: Mapping[str, str], silence: float
    ) -> NoReturn:
        self.not_imitated = NotImitated(f"a watch of {path}")
        raise self.not_imitated

    async def request(
        self,
        method: str,
        path: str,
        *,
        params: Mapping[str, str] | None = None,
        body: bytes | None = None,
        headers: Mapping[str, str] | None = None,
        seconds: float = REQUEST_SECONDS,
        warnings: list[str] | None = None,
    ) -> bytes:
        end_if_planned("ask the API server")
        await asyncio.sleep(0)  # other tasks run during a request
        content = msgspec.json.decode(body) if body else None
        content_type = (headers or {}).get("Content-Type", "")
        try:
            answer = self._answer(method, path, params or {}, content, content_type)
        except NotImitated as error:
            self.not_imitated = error
            raise
        return msgspec.json.encode(answer)

    def _answer(
        self, method: str, path: str, params: Mapping[str, str], body: Any, content_type: str
    ) -> Object:
        store = self._store
        if not (url := _PATH.fullmatch(path)):
            return discovery.document([served.resource for served in store.kinds.values()], path)
        served = self._served(url["group"] or "", url["version"], url["plural"])
        key = Key(url["namespace"] or "", served.resource.kind, unquote(url["name"] or ""))
        subresource = url["subresource"] or ""
        manager = Manager(params.get("fieldManager", ""), "Update", subresource)
        if "dryRun" in params or subresource not in ("", "status", "scale", "resize"):
            raise NotImitated(f"{method} {path}{'?dryRun' * ('dryRun' in params)}")
        if subresource and subresource not in served.resource.subresources:
            raise refusal(404, "NotFound", f"{key.kind} has no subresource {subresource}")
        if method != "GET" and served.resource.namespaced and not key.namespace:
            raise refusal(405, "MethodNotAllowed", f"a {key.kind} needs metadata.namespace")
        if isinstance(body, dict) and (method in ("POST", "PUT") or "apply" in content_type):
            body = merge(body, {"metadata": {"namespace": key.namespace or None}})
        match method, content_type.removeprefix("application/").partition("-patch")[0]:
            case "GET", _ if not key.name:
                return self._list(key, params)
            case "GET", _ if subresource == "scale":
                return patches.scale_of(store.get(key), served)
            case "GET", _:
                return store.get(key)
            case "POST", _:
                return store.create(body, manager)
            case "PUT", _ if subresource != "scale":
                return store.update(key, body, manager)
            case "PATCH", "merge" | "strategic-merge" | "apply" as how:
                return patches.patch(store, key, body, how, manager)
            case "DELETE", _ if key.name:
                uid = dig(body, "preconditions", "uid", default="")
                propagation = dig(body, "propagationPolicy", default="Background")
                version = dig(body, "preconditions", "resourceVersion", default="")
                kept = store.delete(key, uid, propagation, version)
                return kept or {"apiVersion": "v1", "kind": "Status", "status": "Success"}
        raise NotImitated(f"{method} {path} with {content_type}")

    def _served(self, group: str, version: str, plural: str) -> Served:
        for served in self._store.kinds.values():
            kind = served.resource.kind
            if (served.resource.plural, kind.group, kind.version) == (plural, group, version):
                return served
        raise refusal(404, "", "404 page not found")

    def _list(self, scope: Key, params: Mapping[str, str]) -> Object:
        selector = Selector.parse(params.get("labelSelector", ""))
        terms = re.findall(r"([^,!=]+)(!?)==?([^,]*)", params.get("fieldSelector", ""))
        items = [
            obj
            for obj in self._store.of_kind(scope.kind)
            if scope.namespace in ("", obj["metadata"].get("namespace"))
            and selector.matches(labels(obj))
            and all(
                (dig(obj, *field.split("."), default="") == value) != bool(negated)
                for field, negated, value in terms
            )
        ]
        return {"metadata": {"resourceVersion": str(self._store.version)}, "items": items}
