"""The requests that a plan makes of the API server. Every one that could write is a dry run."""

import asyncio
import contextlib
import json
import re
from typing import Any, NamedTuple

from oarlock.errors import NotServed
from oarlock.fields import dig
from oarlock.keys import Key, Kind, Object
from oarlock.kube import ApiError, Conflict, Forbidden, Kube, Resource
from oarlock_cli.plan.checking import patches
from oarlock_cli.plan.checking.patches import Rules

_DRY_RUN = {"dryRun": "All"}
_CLIENT_SIDE_MANAGER = "kubectl-client-side-apply"
_STRATEGIC, _MERGE = "application/strategic-merge-patch+json", "application/merge-patch+json"
_WRONG_SHAPE = re.compile("unrecognized type|cannot (convert|restore)|list element types|merge key")


class Answer(NamedTuple):
    object: Object
    warnings: list[str]


class DryRunServer:
    def __init__(self, kube: Kube) -> None:
        self._kube = kube
        self._documents: dict[str, Object] = {}
        """OpenAPI, by API version."""
        self._documents_lock = asyncio.Lock()

    async def resource(self, kind: Kind) -> Resource | None:
        try:
            return await self._kube.discovery.resolve(kind)
        except NotServed:
            return None

    async def get(self, key: Key) -> Object | None:
        return await self._kube.get(key)

    async def apply(self, resource: Resource, manifest: Object, live: Object | None) -> Answer:
        """As `kubectl apply` does."""
        key = Key.of(manifest)
        wanted = patches.with_last_applied(manifest, live)
        params = {"fieldManager": _CLIENT_SIDE_MANAGER, "fieldValidation": "Strict"}
        if live is None:
            return await self._send("POST", resource.path(key.namespace), params, wanted)
        rules = await self._rules(resource)
        patch = patches.three_way(patches.last_applied(live), wanted, live, rules)
        if not patch:
            return Answer(live, [])
        form = _MERGE if rules is patches.MERGE_PATCH else _STRATEGIC
        path = resource.path(key.namespace, key.name)
        try:
            return await self._send("PATCH", path, params, patch, form)
        except ApiError as error:
            # Only the refusal of a create names the field that has the wrong shape.
            if _WRONG_SHAPE.search(error.message):
                with contextlib.suppress(Conflict, Forbidden):
                    await self._send("POST", resource.path(key.namespace), params, wanted)
            raise

    async def apply_server_side(self, resource: Resource, manifest: Object, manager: str) -> Answer:
        """As `kubectl apply --server-side --force-conflicts` does."""
        key = Key.of(manifest)
        params = {"fieldManager": manager, "fieldValidation": "Strict", "force": "true"}
        path = resource.path(key.namespace, key.name)
        return await self._send("PATCH", path, params, manifest, "application/apply-patch+yaml")

    async def delete(self, resource: Resource, key: Key) -> Answer:
        # The server ignores the URL's options of a deletion that has a body, so it has both.
        options = {"dryRun": ["All"], "propagationPolicy": "Background"}
        return await self._send("DELETE", resource.path(key.namespace, key.name), {}, options)

    async def _send(
        self,
        method: str,
        path: str,
        params: dict[str, str],
        body: Any,
        form: str = "application/json",
    ) -> Answer:
        warnings: list[str] = []
        answer = await self._kube.transport.request(
            method,
            path,
            params=params | _DRY_RUN,
            body=json.dumps(body, ensure_ascii=False).encode(errors="replace"),
            headers={"Content-Type": form},
            warnings=warnings,
        )
        return Answer(json.loads(answer), warnings)

    async def _rules(self, resource: Resource) -> Rules:
        document = await self._openapi(resource)
        path = resource.path("NAMESPACE", "NAME")
        path = path.replace("NAMESPACE", "{namespace}").replace("NAME", "{name}")
        if not dig(document, "paths", path, "patch", "requestBody", "content", _STRATEGIC):
            return patches.MERGE_PATCH
        kind = resource.kind
        wanted = {"group": kind.group, "version": kind.version, "kind": kind.name}
        definitions = dig(document, "components", "schemas", default={})
        for schema in definitions.values():
            if wanted in schema.get("x-kubernetes-group-version-kind", ()):
                return Rules(schema, definitions)
        return patches.MERGE_PATCH

    async def _openapi(self, resource: Resource) -> Object:
        path = f"/openapi/v3/{'apis' if resource.kind.group else 'api'}/{resource.api_version}"
        async with self._documents_lock:
            if path not in self._documents:
                try:
                    document = json.loads(await self._kube.transport.request("GET", path))
                except ApiError as error:
                    if error.code != 404:  # a new CRD is served before it is described
                        raise
                    document = {}
                self._documents[path] = document
        return self._documents[path]
