"""The two routes to Oarlock's servers: direct, or port-forwarded by the cluster's API server."""

import contextlib
import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from urllib.parse import urlsplit

import grpc

from oarlock.errors import InvalidInput
from oarlock.fields import dig
from oarlock.host.installation import CA_NAME, CONTROLLER_LABEL, LEADER_ADDRESS_ANNOTATION
from oarlock.keys import CONFIG_MAP, ENDPOINT_SLICE, Key, Kind, Object
from oarlock.kube import Kube
from oarlock.objects import annotations, labels
from oarlock.rpc import options as rpc_options
from oarlock.util.addresses import is_loopback, join_address, split_address
from oarlock_cli.client import hints
from oarlock_cli.client.port_forward import PortForward
from oarlock_cli.client.remedies import sandbox_hint
from oarlock_cli.client.tokens import Tokens
from oarlock_cli.errors import NoAnswer
from oarlock_cli.options import ClientOptions

_GATEWAY = "oarlock-gateway"
"""The name of its Service, and of its Lease."""
_LEASE = Kind("Lease", "coordination.k8s.io", "v1")
_SERVICE_LABEL = "kubernetes.io/service-name"
# gRPC takes this for the time that a connection may take, which is 20 s otherwise.
_CHANNEL_OPTIONS = [*rpc_options.CLIENT, ("grpc.min_reconnect_backoff_ms", 10_000)]


@dataclass(frozen=True)
class Server:
    """A gateway, or a replica of a service. On a direct route, only its address is known."""

    address: str
    pod: str = ""
    service: str = ""


@dataclass(frozen=True)
class Connection:
    channel: grpc.aio.Channel
    port_forward: PortForward | None = None


class DirectRoute:
    """In plaintext, so with no token."""

    def __init__(self, addresses: Iterable[str], source: str) -> None:
        """`source` is what an error asks the user to check, such as `--gateway`."""
        self.gateways = [Server(address) for address in addresses]
        self.remedy = f"check {source}, or start a sandbox with `oarlock up`"
        try:
            for server in self.gateways:
                split_address(server.address)
        except ValueError as error:
            raise InvalidInput(f"{error}: correct {source}") from None

    def gateway_at(self, address: str) -> Server | None:
        return Server(address)

    async def connect(self, server: Server, stack: contextlib.AsyncExitStack) -> Connection:
        channel = grpc.aio.insecure_channel(server.address, _CHANNEL_OPTIONS)
        return Connection(await stack.enter_async_context(channel))

    async def metadata(self, *, writes: bool) -> tuple[tuple[str, str], ...]:
        return ()

    def forget_tokens(self) -> None:
        pass


class ForwardedRoute:
    """Through port-forwards, with TLS and a Kubernetes token."""

    def __init__(
        self, kube: Kube, options: ClientOptions, slices: list[Object], ca: str, tokens: Tokens
    ) -> None:
        self.gateways = _ready_servers(slices, _SERVICE_LABEL, _GATEWAY)
        self.remedy = f"see `{hints.system_pods(options)}`"
        self._kube = kube
        self._options = options
        self._namespace = options.system_namespace
        self._slices = slices
        self._tls = grpc.ssl_channel_credentials(ca.encode())
        self._tokens = tokens

    def gateway_at(self, address: str) -> Server | None:
        return next((server for server in self.gateways if server.address == address), None)

    def replicas(self, controller: str) -> list[Server]:
        return _ready_servers(self._slices, CONTROLLER_LABEL, controller)

    async def connect(self, server: Server, stack: contextlib.AsyncExitStack) -> Connection:
        _, port = split_address(server.address)
        forward = PortForward(self._kube.transport, self._options, server.pod, port)
        target = await stack.enter_async_context(forward.listening())
        certified_name = f"{server.service}.{self._namespace}.svc"
        options = [
            *_CHANNEL_OPTIONS,
            ("grpc.ssl_target_name_override", certified_name),
            ("grpc.default_authority", certified_name),
        ]
        channel = grpc.aio.secure_channel(target, self._tls, options)
        return Connection(await stack.enter_async_context(channel), forward)

    async def metadata(self, *, writes: bool) -> tuple[tuple[str, str], ...]:
        return (("authorization", await self._tokens.authorization(self._kube, writes=writes)),)

    def forget_tokens(self) -> None:
        self._tokens.forget()


Route = DirectRoute | ForwardedRoute


def explicit_route(options: ClientOptions) -> DirectRoute | None:
    """To the addresses that the user gave, if any."""
    if options.gateway:
        return DirectRoute(options.gateway.split(","), "--gateway")
    addresses = os.getenv("OARLOCK_GATEWAY")
    # A flag that names a cluster overrides the variable, which is about some other cluster.
    if addresses and not (options.kubeconfig or options.context):
        return DirectRoute(addresses.split(","), "$OARLOCK_GATEWAY")
    return None


async def discover_route(kube: Kube, options: ClientOptions, tokens: Tokens) -> Route:
    """To the gateway that the cluster has in the system namespace."""
    namespace = options.system_namespace
    slices = await kube.list(ENDPOINT_SLICE, namespace)
    if _ready_servers(slices, _SERVICE_LABEL, _GATEWAY):
        if ca := dig(await kube.get(Key(namespace, CONFIG_MAP, CA_NAME)), "data", "ca.crt"):
            return ForwardedRoute(kube, options, slices, ca, tokens)
        raise NoAnswer(
            f"the gateway cannot be trusted, as the ConfigMap {namespace}/{CA_NAME} has no ca.crt: "
            "put the certificate of its issuer there"
        )
    if any(labels(each).get(_SERVICE_LABEL) == _GATEWAY for each in slices):
        raise NoAnswer(f"no gateway pod is ready: see `{hints.system_pods(options)}`")
    api_server = kube.transport.credentials.server
    # A sandbox has no pods to forward to, so the Lease gives the address. A loopback address means
    # this machine only if the API server is on this machine too.
    if _is_local(urlsplit(api_server).netloc):
        lease = await kube.get(Key(namespace, _LEASE, _GATEWAY))
        address = annotations(lease).get(LEADER_ADDRESS_ANNOTATION, "")
        if _is_local(address):
            return DirectRoute([address], "that the gateway runs")
    raise NoAnswer(
        f"there is no gateway in the namespace {namespace} at {api_server}: "
        f"check --context and --system-namespace, or {sandbox_hint()}"
    )


def _is_local(address: str) -> bool:
    try:
        return is_loopback(address)
    except ValueError:
        return False


def _ready_servers(slices: list[Object], label: str, value: str) -> list[Server]:
    """The ready pods behind the Services with this label."""
    labelled = [each for each in slices if labels(each).get(label) == value]
    return [server for each in labelled for server in _ready_servers_in(each)]


def _ready_servers_in(endpoint_slice: Object) -> Iterator[Server]:
    service = labels(endpoint_slice).get(_SERVICE_LABEL)
    if not service:
        return
    ports = endpoint_slice.get("ports") or ()
    for port in ports:
        is_grpc = port.get("name") == "grpc" or len(ports) == 1
        if not (is_grpc and port.get("port")):
            continue
        for endpoint in endpoint_slice.get("endpoints") or ():
            pod = dig(endpoint, "targetRef", "name")
            if pod and dig(endpoint, "conditions", "ready", default=True):
                yield Server(join_address(endpoint["addresses"][0], port["port"]), pod, service)
