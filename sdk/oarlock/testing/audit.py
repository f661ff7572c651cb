"""What ServiceAccounts asked of the API server, from its audit log."""

import threading
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import msgspec

from oarlock.fields import dig
from oarlock.keys import Object
from oarlock.times import parse_time

_WRITES = ("create", "update", "patch", "delete", "deletecollection")
_REVIEW_GROUPS = ("authentication.k8s.io", "authorization.k8s.io")


@dataclass(frozen=True, slots=True)
class Request:
    account: str
    """The ServiceAccount's name, such as `oarlock-gateway`."""
    verb: str
    group: str
    resource: str
    subresource: str
    namespace: str
    name: str
    code: int
    uri: str
    time: float
    """When it arrived, as `time.time()` would say."""


class Audit:
    """Queries take any fields of a Request as filters, and `since`, a `time.time()`.

    A request is logged just after it is answered, so wait for an expected one with `eventually`.
    """

    def __init__(self, path: Path, server_started: Callable[[], float]) -> None:
        self._path = path
        self._server_started = server_started
        self._position = (0, 0)
        self._requests: dict[str, Request] = {}
        self._open: dict[str, Request] = {}
        self._lock = threading.Lock()

    def requests(self, since: float = 0, **fields: object) -> list[Request]:
        return self._select(self._requests, since, fields)

    def writes(self, since: float = 0, **fields: object) -> list[Request]:
        """Attempts included. Token and access reviews store nothing, so they do not count."""
        return [
            request
            for request in self.requests(since, **fields)
            if request.verb in _WRITES and request.group not in _REVIEW_GROUPS
        ]

    def open_watches(self, **fields: object) -> list[Request]:
        # An API server that was killed never logged the end of its watches.
        return self._select(self._open, self._server_started(), fields)

    def _select(self, among: dict[str, Request], since: float, fields: Object) -> list[Request]:
        if unknown := fields.keys() - Request.__annotations__.keys():
            raise TypeError(f"an audited request has no field {', '.join(unknown)}")
        with self._lock:
            self._read_on()
            return [
                request
                for request in among.values()
                if request.time >= since
                and all(getattr(request, name) == value for name, value in fields.items())
            ]

    def _read_on(self) -> None:
        inode = self._path.stat().st_ino
        offset = self._position[1] if inode == self._position[0] else 0
        with self._path.open("rb") as log:
            log.seek(offset)
            for line in log:
                if not line.endswith(b"\n"):
                    break
                offset += len(line)
                self._take(line)
        self._position = (inode, offset)

    def _take(self, line: bytes) -> None:
        try:
            entry = msgspec.json.decode(line)
        except msgspec.DecodeError:  # cut short by a kill
            return
        target = entry.get("objectRef", {})
        request = Request(
            account=entry["user"]["username"].rpartition(":")[2],
            verb=entry["verb"],
            group=target.get("apiGroup", ""),
            resource=target.get("resource", ""),
            subresource=target.get("subresource", ""),
            namespace=target.get("namespace", ""),
            name=target.get("name", ""),
            code=dig(entry, "responseStatus", "code", default=0),
            uri=entry["requestURI"],
            time=parse_time(entry["requestReceivedTimestamp"]).timestamp(),
        )
        self._requests[entry["auditID"]] = request
        if entry["stage"] == "ResponseStarted" and request.verb == "watch":
            self._open[entry["auditID"]] = request
        else:
            self._open.pop(entry["auditID"], None)
