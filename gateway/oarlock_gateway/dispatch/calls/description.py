"""A controller's Describe answer, checked and put in the gateway's terms."""

from dataclasses import dataclass

from oarlock.errors import InvalidInput
from oarlock.keys import SECRET, Kind
from oarlock.roots import PROTOCOL_VERSION, Root
from oarlock.v1.controller_pb2 import DescribeResponse
from oarlock_gateway.cache.shared_watch import WatchOptions

_DEFAULT_TIMEOUT_SECONDS = 30.0


@dataclass(frozen=True)
class Description:
    message: DescribeResponse
    main_kind: Kind
    roots: tuple[Root, ...]
    plan_roots: tuple[Root, ...]
    watch_options: dict[Kind, WatchOptions]
    concurrency: int
    """For each replica."""
    timeout: float
    resync_period: float
    """In seconds, as `timeout` is. 0 means never."""

    @classmethod
    def parse(cls, name: str, message: DescribeResponse) -> "Description":
        """Raises InvalidInput for a controller that this gateway cannot serve."""
        if message.protocol_version != PROTOCOL_VERSION:
            raise InvalidInput(
                f"it speaks protocol version {message.protocol_version}, "
                f"and this gateway speaks {PROTOCOL_VERSION}"
            )
        if message.name != name:
            raise InvalidInput(f"it is the controller {message.name!r}, not {name}")
        roots = tuple(map(Root.from_proto, message.roots))
        if any(root.kind == SECRET for root in roots):
            raise InvalidInput("Secrets are never cached, so they cannot be a root")
        managers = frozenset(message.field_managers)
        options = {root.kind: WatchOptions(whole_objects=True, managers=managers) for root in roots}
        for use in message.reads:
            options[Kind.parse(use.kind)] = WatchOptions(
                not use.metadata_only, managers, use.version
            )
        options.pop(SECRET, None)
        return cls(
            message,
            Kind.parse(message.main_kind),
            roots,
            tuple(map(Root.from_proto, message.plan_roots)),
            options,
            max(1, message.concurrency),
            message.timeout.ToTimedelta().total_seconds() or _DEFAULT_TIMEOUT_SECONDS,
            message.resync_period.ToTimedelta().total_seconds(),
        )
