"""A sandbox, with every way that a test may want to talk to it."""

import contextlib
import functools
import json
import secrets
import subprocess
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeVar

import grpc
import msgspec

from oarlock.keys import Object
from oarlock.rpc.options import CLIENT
from oarlock.sandbox import tools
from oarlock.sandbox.api import Api
from oarlock.sandbox.manifests import grant, service_account
from oarlock.sandbox.options import GATEWAY, Options
from oarlock.sandbox.processes import environment
from oarlock.sandbox.readiness import http
from oarlock.sandbox.stack import RECEIVER
from oarlock.testing.audit import Audit
from oarlock.testing.control import ControlledStack
from oarlock.testing.telemetry import Metrics, Span
from oarlock.v1 import controller_pb2, controller_pb2_grpc, gateway_pb2, gateway_pb2_grpc

Stub = TypeVar("Stub")

CALL_SECONDS = 90


class Sandbox(ControlledStack):
    """`with Sandbox(directory, services=["revision"]) as sandbox:` takes any of the Options."""

    def __init__(self, directory: Path, **options: Any) -> None:
        super().__init__(directory, Options(**options))
        self._channels: dict[tuple[str, int | None], grpc.Channel] = {}

    @property
    def api(self) -> Api:
        """The API server, as its administrator."""
        return self.cluster.api

    @functools.cached_property
    def audit(self) -> Audit:
        server = self.process("kube-apiserver")
        return Audit(self.cluster.control_plane.audit_log, lambda: server.started_at)

    def create_namespace(self, prefix: str = "test") -> str:
        """A fresh one, ready for pods."""
        name = f"{prefix}-{secrets.token_hex(3)}"
        self.cluster.create_namespace(name)
        return name

    def token(
        self,
        account: str,
        namespace: str = "default",
        *,
        rules: Sequence[Object] = (),
        only_in: str = "",
        audiences: Sequence[str] = (),
    ) -> str:
        """A token of a ServiceAccount, which is created if need be and granted any RBAC rules."""
        self.api.apply(service_account(account, namespace))
        if rules:
            role = f"test-{namespace}-{account}"
            self.cluster.apply_all(grant(role, list(rules), account, namespace, only_in))
        return self.cluster.token(account, namespace, audiences)

    def kubeconfig_for(self, token: str, address: str = "") -> Path:
        """A kubeconfig with this token, for the API server or a proxy in front of it."""
        plane = self.cluster.control_plane
        path = plane.pki / f"user-{secrets.token_hex(4)}.kubeconfig"
        return plane.write_kubeconfig(path, {"token": token}, address)

    def kubectl(
        self, *arguments: str, input: str | None = None, check: bool = True
    ) -> subprocess.CompletedProcess[str]:
        cache = f"--cache-dir={self.dir / 'kubectl-cache'}"
        return self._execute("kubectl", [cache, *arguments], input, check)

    def grpcurl(
        self, name: str, *arguments: str, data: Object | None = None, check: bool = True
    ) -> subprocess.CompletedProcess[str]:
        """`grpcurl -plaintext [-d DATA] ADDRESS ARGUMENTS`, at the process of this name."""
        body = [] if data is None else ["-d", json.dumps(data)]
        flags = ["-plaintext", f"-connect-timeout={CALL_SECONDS}", *body]
        return self._execute("grpcurl", [*flags, self.address(name), *arguments], None, check)

    def address(self, name: str) -> str:
        return self.process(name).address

    def channel(self, name: str) -> grpc.Channel:
        """A new one for each run of the process, so no call meets a reconnection back-off."""
        key = (self.address(name), self.process(name).pid)
        if key not in self._channels:
            self._channels[key] = grpc.insecure_channel(key[0], CLIENT)
            self._cleanup.callback(self._channels[key].close)
        return self._channels[key]

    def stub(self, name: str, stub_type: Callable[[grpc.Channel], Stub]) -> Stub:
        return stub_type(self.channel(name))

    def gateway(self, name: str = GATEWAY) -> gateway_pb2_grpc.GatewayServiceStub:
        return gateway_pb2_grpc.GatewayServiceStub(self.channel(name))

    def controller(self, name: str) -> controller_pb2_grpc.ControllerServiceStub:
        return controller_pb2_grpc.ControllerServiceStub(self.channel(name))

    def leader(self) -> str:
        """The gateway that leads or, if none says so, the first."""
        running = [gateway.name for gateway in self.replicas(GATEWAY) if gateway.pid]
        if len(running) == 1:
            return running[0]
        for name in running:
            with contextlib.suppress(grpc.RpcError):
                if self.gateway(name).Overview(gateway_pb2.OverviewRequest(), timeout=5).leading:
                    return name
        return GATEWAY

    def trigger(
        self, controller: str, key: object, dry_run: bool = False
    ) -> controller_pb2.ReconcileResponse:
        """Run a key through the leader's queue."""
        request = gateway_pb2.TriggerRequest(controller=controller, key=str(key), dry_run=dry_run)
        return self.gateway(self.leader()).Trigger(request, timeout=CALL_SECONDS).result

    def reconcile(
        self, name: str, key: object, dry_run: bool = False
    ) -> controller_pb2.ReconcileResponse:
        """Call a service directly."""
        request = controller_pb2.ReconcileRequest(key=str(key), dry_run=dry_run)
        return self.controller(name).Reconcile(request, timeout=CALL_SECONDS)

    def status(self, name: str, key: object = "") -> controller_pb2.StatusResponse:
        request = controller_pb2.StatusRequest(key=str(key))
        return self.controller(name).Status(request, timeout=CALL_SECONDS)

    def inspect(self, controller: str, key: object) -> gateway_pb2.InspectResponse:
        request = gateway_pb2.InspectRequest(controller=controller, key=str(key))
        return self.gateway(self.leader()).Inspect(request, timeout=CALL_SECONDS)

    def overview(self, name: str | None = None) -> gateway_pb2.OverviewResponse:
        """From this gateway, or else from the leader."""
        request = gateway_pb2.OverviewRequest()
        return self.gateway(name or self.leader()).Overview(request, timeout=CALL_SECONDS)

    def metrics(self, name: str) -> Metrics:
        return Metrics(self._fetch(name, "/metrics").decode())

    def spans(
        self,
        trace_id: str = "",
        *,
        name: str = "",
        service: str = "",
        attributes: Mapping[str, object] | None = None,
    ) -> list[Span]:
        """Those exported so far that match every filter, in order of their start."""
        query = [("trace_id", trace_id), ("name", name), ("service", service)]
        query += [
            ("attribute", f"{key}={value if isinstance(value, str) else json.dumps(value)}")
            for key, value in (attributes or {}).items()
        ]
        answer = self._fetch(RECEIVER, "/spans", query)
        return msgspec.json.decode(answer, type=dict[str, list[Span]])["spans"]

    def logs(self, name: str, /, **fields: object) -> list[Object]:
        """The log lines, of every run, that have these fields. Plain text is `{"msg": text}`."""
        entries = map(_log_entry, self.log_path(name).read_bytes().splitlines())
        return [entry for entry in entries if all(entry.get(k) == v for k, v in fields.items())]

    def _fetch(self, name: str, path: str, query: Sequence[tuple[str, str]] = ()) -> bytes:
        url = f"http://{self.process(name).settings['probe-address']}{path}"
        return http.request("GET", url, fields=query).data

    def _execute(
        self, program: str, arguments: Sequence[str], input: str | None, check: bool
    ) -> subprocess.CompletedProcess[str]:
        result = subprocess.run(
            [tools.ensure(program), *arguments],
            input=input or "",
            env=environment({"KUBECONFIG": str(self.kubeconfig)}),
            capture_output=True,
            text=True,
            timeout=2 * CALL_SECONDS,
        )
        if check and result.returncode:
            raise AssertionError(f"{program} {' '.join(arguments)} failed: {result.stderr.strip()}")
        return result


def _log_entry(line: bytes) -> Object:
    try:
        return msgspec.json.decode(line, type=dict)
    except (msgspec.DecodeError, UnicodeDecodeError):
        return {"msg": line.decode(errors="replace")}
