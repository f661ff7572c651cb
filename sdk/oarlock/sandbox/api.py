"""A small synchronous Kubernetes client, for setting a sandbox up and for tests."""

import builtins
import copy
import ssl
import threading
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal, NamedTuple, Self
from urllib.parse import quote, urlencode

import msgspec
import urllib3

from oarlock.errors import NotServed, OarlockError, one_line
from oarlock.keys import Kind, Object
from oarlock.kube.errors import warning_text

_PATCH_TYPES = {
    "merge": "application/merge-patch+json",
    "strategic": "application/strategic-merge-patch+json",
    "json": "application/json-patch+json",
    "apply": "application/apply-patch+yaml",
}
_DISCOVERY = "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList"


class ApiError(OarlockError):
    """The API server refused a request. The code is 0 if it did not answer."""

    def __init__(self, code: int, message: str, reason: str = "") -> None:
        self.code, self.message, self.reason = code, message, reason
        super().__init__(
            one_line(f"the API server answered {code}: {message}" if code else message)
        )


class _Resource(NamedTuple):
    kind: Kind
    plural: str
    namespaced: bool

    @property
    def api_version(self) -> str:
        return f"{self.kind.group}/{self.kind.version}".lstrip("/")


class Api:
    """Objects are dicts. A kind is `Pod`, `Deployment`, `Event.events.k8s.io` or a `Kind`.

    Threads may share one client.
    """

    def __init__(self, server: str, authority: Path, token: str) -> None:
        self.server = server
        self.token = token
        self.tls = ssl.create_default_context(cafile=authority)
        self.tls.verify_flags &= ~ssl.VERIFY_X509_STRICT
        self._pool = urllib3.connection_from_url(
            server, ssl_context=self.tls, maxsize=64, retries=False, timeout=90
        )
        self._resources: list[_Resource] = []
        self._last = threading.local()

    def with_token(self, token: str) -> Self:
        """The same server, as another user."""
        other = copy.copy(self)
        other.token = token
        return other

    def close(self) -> None:
        """End its connections."""
        self._pool.close()

    @property
    def warnings(self) -> builtins.list[str]:
        """Those of this thread's last request."""
        return getattr(self._last, "warnings", [])

    def get(
        self, kind: str | Kind, name: str, namespace: str = "", *, subresource: str = ""
    ) -> Object:
        """Raises ApiError if there is no such object."""
        return self._object("GET", kind, name, namespace, subresource)

    def find(self, kind: str | Kind, name: str, namespace: str = "") -> Object | None:
        """Like `get`, but None if there is no such object."""
        try:
            return self.get(kind, name, namespace)
        except ApiError as error:
            if error.code != 404:
                raise
            return None

    def list(
        self, kind: str | Kind, namespace: str = "", *, labels: str = "", fields: str = ""
    ) -> builtins.list[Object]:
        """No namespace means all. `labels` and `fields` are selectors."""
        resource = self._resolve(kind)
        params = {"labelSelector": labels, "fieldSelector": fields}
        items = self.request("GET", _path(resource, namespace), params=params)["items"]
        return [
            {**item, "apiVersion": resource.api_version, "kind": resource.kind.name}
            for item in items
        ]

    def create(self, obj: Object, namespace: str = "", *, dry_run: bool = False) -> Object:
        """`namespace` is for an object that names none."""
        path = _path(self._resolve(Kind.of(obj)), _namespace(obj, namespace))
        created: Object = self.request("POST", path, obj, params={"dryRun": "All" * dry_run})
        return created

    def apply(self, obj: Object, namespace: str = "", *, manager: str = "sandbox") -> Object:
        """A forced server-side apply."""
        return self._object(
            "PATCH",
            Kind.of(obj),
            obj["metadata"]["name"],
            _namespace(obj, namespace),
            body=obj,
            params={"fieldManager": manager, "force": "true"},
            headers={"Content-Type": _PATCH_TYPES["apply"]},
        )

    def replace(self, obj: Object, *, subresource: str = "") -> Object:
        """A PUT of the whole object."""
        name, namespace = obj["metadata"]["name"], _namespace(obj, "")
        return self._object("PUT", Kind.of(obj), name, namespace, subresource, body=obj)

    def patch(
        self,
        kind: str | Kind,
        name: str,
        namespace: str,
        patch: Any,
        *,
        type: Literal["merge", "strategic", "json"] = "merge",
        subresource: str = "",
    ) -> Object:
        """Returns the object as it is then stored."""
        headers = {"Content-Type": _PATCH_TYPES[type]}
        return self._object(
            "PATCH", kind, name, namespace, subresource, body=patch, headers=headers
        )

    def delete(
        self,
        kind: str | Kind,
        name: str,
        namespace: str = "",
        *,
        grace_seconds: int | None = None,
        propagation: str = "Background",
        missing_ok: bool = False,
    ) -> None:
        """It does not wait for the object to go."""
        options = {"gracePeriodSeconds": grace_seconds, "propagationPolicy": propagation}
        try:
            self._object("DELETE", kind, name, namespace, body=options)
        except ApiError as error:
            if not (missing_ok and error.code == 404):
                raise

    def request(
        self,
        method: str,
        path: str,
        body: Any = None,
        *,
        params: Mapping[str, str] | None = None,
        headers: Mapping[str, str] | None = None,
    ) -> Any:
        """Any request. Returns decoded JSON, or the text of another kind of answer."""
        query = urlencode({name: value for name, value in (params or {}).items() if value})
        try:
            response = self._pool.urlopen(
                method,
                f"{path}?{query}" if query else path,
                body=None if body is None else msgspec.json.encode(body),
                headers={
                    "Authorization": f"Bearer {self.token}",
                    "Content-Type": "application/json",
                    "User-Agent": "sandbox",
                    **(headers or {}),
                },
            )
        except urllib3.exceptions.HTTPError as error:
            raise ApiError(0, f"no answer from the API server at {self.server}: {error}") from None
        self._last.warnings = list(map(warning_text, response.headers.getlist("Warning")))
        is_json = response.headers.get("Content-Type", "").startswith("application/json")
        answer = msgspec.json.decode(response.data) if is_json else response.data.decode()
        if response.status >= 400:
            status: Any = answer if is_json else {"message": answer.strip()}
            raise ApiError(response.status, status.get("message", ""), status.get("reason", ""))
        return answer

    def _object(
        self,
        method: str,
        kind: str | Kind,
        name: str,
        namespace: str,
        subresource: str = "",
        **request: Any,
    ) -> Object:
        resource = self._resolve(kind)
        if not name or (resource.namespaced and not namespace):
            raise ValueError(f"a {kind} needs a {'namespace' if name else 'name'}")
        path = f"{_path(resource, namespace)}/{quote(name, safe='')}/{subresource}".rstrip("/")
        answer: Object = self.request(method, path, **request)
        return answer

    def _resolve(self, kind: str | Kind) -> _Resource:
        wanted = Kind.parse(kind) if isinstance(kind, str) else kind
        any_group = isinstance(kind, str) and not wanted.group
        for fresh in (False, True):
            if fresh:
                self._resources = self._discover()
            for resource in self._resources:
                if (
                    resource.kind.name == wanted.name
                    and (any_group or resource.kind.group == wanted.group)
                    and wanted.version in ("", resource.kind.version)
                ):
                    return resource
        raise NotServed(f"the API server does not serve {wanted} {wanted.version}".rstrip())

    def _discover(self) -> builtins.list[_Resource]:
        """In the server's order of preference, core kinds first."""
        return [
            _Resource(
                Kind(
                    entry["responseKind"]["kind"],
                    group["metadata"].get("name", ""),
                    version["version"],
                ),
                entry["resource"],
                entry["scope"] == "Namespaced",
            )
            for root in ("/api", "/apis")
            for group in self.request("GET", root, headers={"Accept": _DISCOVERY})["items"]
            for version in group.get("versions", ())
            for entry in version.get("resources", ())
            if entry.get("responseKind")
        ]


def _path(resource: _Resource, namespace: str) -> str:
    scope = f"/namespaces/{namespace}" if namespace and resource.namespaced else ""
    root = "apis" if resource.kind.group else "api"
    return f"/{root}/{resource.api_version}{scope}/{resource.plural}"


def _namespace(obj: Object, default: str) -> str:
    return str(obj.get("metadata", {}).get("namespace") or default)
