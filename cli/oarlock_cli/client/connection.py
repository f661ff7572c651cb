"""The two ways to Oarlock's servers: straight, or through the cluster's API server."""

import contextlib
import json
import os
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from urllib.parse import urlsplit

import grpc

from oarlock.errors import InvalidInput, OarlockError
from oarlock.fields import dig
from oarlock.host.installation import CA_NAME
from oarlock.keys import CONFIG_MAP, ENDPOINT_SLICE, Key, Kind, Object
from oarlock.kube import Forbidden, Kube, NotFound
from oarlock.objects import annotations, labels
from oarlock.rpc import options
from oarlock.rpc.access import AUDIENCE
from oarlock.settings import is_loopback, join_address, split_address
from oarlock_cli.client.port_forward import Tunnel
from oarlock_cli.commands.up import DEFAULT_DIR
from oarlock_cli.errors import NoAnswer, Refused
from oarlock_cli.options import ClientOptions

_GATEWAY = "oarlock-gateway"
"""Its Service, and its Lease."""
_VIEWER, _OPERATOR = "oarlock-viewer", "oarlock-operator"
_TOKEN_SECONDS = 3600
_LEASE = Kind("Lease", "coordination.k8s.io", "v1")
_SERVICE_LABEL = "kubernetes.io/service-name"
# gRPC takes this for the time that a connection may take, which is 20 s otherwise.
_CHANNEL = [*options.CLIENT, ("grpc.min_reconnect_backoff_ms", 10_000)]


@dataclass(frozen=True)
class Server:
    address: str
    pod: str = ""
    service: str = ""


@dataclass(frozen=True)
class Link:
    channel: grpc.aio.Channel
    failure: Callable[[], OarlockError | None] = lambda: None
    """Why the channel is down, where more is known than gRPC says."""


class Direct:
    """In plaintext, so with no token."""

    def __init__(self, addresses: Iterable[str], source: str) -> None:
        self.gateways = [Server(address) for address in addresses]
        self.remedy = f"check {source}, or start a sandbox with `oarlock up`"
        try:
            for server in self.gateways:
                split_address(server.address)
        except ValueError as error:
            raise InvalidInput(f"{error}: correct {source}") from None

    def gateway_at(self, address: str) -> Server | None:
        return Server(address)

    async def open(self, server: Server, cleanup: contextlib.AsyncExitStack) -> Link:
        channel = grpc.aio.insecure_channel(server.address, _CHANNEL)
        return Link(await cleanup.enter_async_context(channel))

    async def metadata(self, *, writes: bool) -> tuple[tuple[str, str], ...]:
        return ()


class Forwarded:
    """Through port-forwards, with TLS and a Kubernetes token."""

    def __init__(self, kube: Kube, namespace: str, slices: list[Object], ca: str) -> None:
        self.gateways = _servers(slices, _SERVICE_LABEL, _GATEWAY)
        self.remedy = f"see `kubectl get pods -n {namespace}`"
        self._kube = kube
        self._namespace = namespace
        self._slices = slices
        self._trust = grpc.ssl_channel_credentials(ca.encode())
        self._minted: dict[bool, str] = {}

    def gateway_at(self, address: str) -> Server | None:
        return next((server for server in self.gateways if server.address == address), None)

    def replicas(self, controller: str) -> list[Server]:
        return _servers(self._slices, "oarlock.dev/controller", controller)

    async def open(self, server: Server, cleanup: contextlib.AsyncExitStack) -> Link:
        credentials, port = self._kube.transport.credentials, split_address(server.address)[1]
        tunnel = Tunnel(credentials, self._namespace, server.pod, port)
        target = await cleanup.enter_async_context(tunnel.listening())
        name = f"{server.service}.{self._namespace}.svc"
        named = [("grpc.ssl_target_name_override", name), ("grpc.default_authority", name)]
        channel = grpc.aio.secure_channel(target, self._trust, [*_CHANNEL, *named])
        return Link(await cleanup.enter_async_context(channel), lambda: tunnel.failure)

    async def metadata(self, *, writes: bool) -> tuple[tuple[str, str], ...]:
        credentials = self._kube.transport.credentials
        own = credentials.authorization or ""
        # Under `as`, the token would bring more rights than were asked for.
        if own.lower().startswith("bearer ") and not credentials.impersonation:
            return (("authorization", own),)
        if writes not in self._minted:
            self._minted[writes] = await self._mint([_OPERATOR] if writes else [_VIEWER, _OPERATOR])
        return (("authorization", f"Bearer {self._minted[writes]}"),)

    async def _mint(self, accounts: list[str]) -> str:
        """Oarlock takes only tokens, so any other user borrows an account."""
        spec = {"audiences": [AUDIENCE], "expirationSeconds": _TOKEN_SECONDS}
        for account in accounts:
            with contextlib.suppress(Forbidden, NotFound):
                answer = await self._kube.transport.request(
                    "POST",
                    f"/api/v1/namespaces/{self._namespace}/serviceaccounts/{account}/token",
                    body=json.dumps({"spec": spec}).encode(),
                    headers={"Content-Type": "application/json"},
                )
                return str(json.loads(answer)["status"]["token"])
        raise Refused(
            "your kubeconfig has no token for the user that it acts as, and none could be made for "
            f"the ServiceAccount {accounts[0]}: ask for `create` on its serviceaccounts/token in "
            f"{self._namespace}"
        )


Route = Direct | Forwarded


def given_route(given: ClientOptions) -> Direct | None:
    """A flag that names a cluster overrides the variable, which is about some other."""
    if given.gateway:
        return Direct(given.gateway.split(","), "--gateway")
    if (addresses := os.getenv("OARLOCK_GATEWAY")) and not (given.kubeconfig or given.context):
        return Direct(addresses.split(","), "$OARLOCK_GATEWAY")
    return None


async def find_route(kube: Kube, namespace: str) -> Route:
    slices = await kube.list(ENDPOINT_SLICE, namespace)
    if _servers(slices, _SERVICE_LABEL, _GATEWAY):
        if ca := dig(await kube.get(Key(namespace, CONFIG_MAP, CA_NAME)), "data", "ca.crt"):
            return Forwarded(kube, namespace, slices, ca)
        raise NoAnswer(
            f"the gateway cannot be trusted, as the ConfigMap {namespace}/{CA_NAME} has no ca.crt: "
            "put the certificate of its issuer there"
        )
    if any(labels(each).get(_SERVICE_LABEL) == _GATEWAY for each in slices):
        raise NoAnswer(f"no gateway pod is ready: see `kubectl get pods -n {namespace}`")
    server = kube.transport.credentials.server
    # A sandbox has no pods to forward to. Its loopback is ours, which is true of no other cluster.
    if _is_local(urlsplit(server).netloc):
        lease = await kube.get(Key(namespace, _LEASE, _GATEWAY))
        if _is_local(address := annotations(lease).get("oarlock.dev/leader-address", "")):
            return Direct([address], "that the gateway runs")
    raise NoAnswer(
        f"there is no gateway in the namespace {namespace} at {server}: "
        f"check --context and --system-namespace, or {sandbox_hint()}"
    )


def sandbox_hint() -> str:
    env = DEFAULT_DIR / "env"
    return f"run `. {env}` to use the sandbox" if env.exists() else "try Oarlock with `oarlock up`"


def _is_local(address: str) -> bool:
    try:
        return is_loopback(address)
    except ValueError:
        return False


def _servers(slices: list[Object], label: str, value: str) -> list[Server]:
    """The ready pods behind the Services with this label."""
    return [
        Server(join_address(endpoint["addresses"][0], port["port"]), pod, service)
        for each in slices
        if labels(each).get(label) == value and (service := labels(each).get(_SERVICE_LABEL))
        for port in each.get("ports") or ()
        if port.get("port") and (port.get("name") == "grpc" or len(each["ports"]) == 1)
        for endpoint in each.get("endpoints") or ()
        if dig(endpoint, "conditions", "ready", default=True)
        and (pod := dig(endpoint, "targetRef", "name"))
    ]
