"""The gateway's settings."""

from datetime import timedelta
from typing import Annotated

from pydantic import AfterValidator, Field

from oarlock.selectors import is_label_value
from oarlock.settings import Address, Commas, Duration, Settings, split_address


def _replica(text: str) -> str:
    name, equals, address = text.partition("=")
    if not (name and equals and is_label_value(name)):
        raise ValueError(f"{text!r} is not NAME=HOST:PORT")
    split_address(address)
    return text


class GatewaySettings(Settings):
    controllers: Annotated[tuple[Annotated[str, AfterValidator(_replica)], ...], Commas] = ()
    """Controllers to dispatch to, each as NAME=HOST:PORT. Repeat a name for each replica."""
    discover_controllers: bool | None = None
    """Also find controllers from the Services labelled oarlock.dev/controller in the system
    namespace. Unset means only when `controllers` is empty."""
    leader_election: bool = True
    """Dispatch only while holding the Lease. Without it the gateway writes nothing."""
    lease_name: str = Field(default="oarlock-gateway", pattern=r"^[a-z0-9][a-z0-9.-]*$")
    """The Lease, in the system namespace."""
    lease_duration: Duration = Field(default=timedelta(seconds=15), ge=timedelta(seconds=2))
    """How long a standby waits before it replaces a leader that has not renewed the Lease. A leader
    that cannot renew stops leading after two thirds of this time."""
    advertise_address: Address | None = None
    """Where a standby tells callers to find this gateway when it leads. Unset means `address`."""
    watch_timeout: Duration = Field(default=timedelta(seconds=60), ge=timedelta(seconds=1))
    """How often a watch is renewed. A watch that is silent for 5 s longer than this is treated as
    broken."""
    feed_buffer_bytes: int = Field(default=16 << 20, ge=0)
    """How many bytes of recent changes to keep for each followed kind, so that a `Watch` call can
    resume without the API server."""
    breaker_burst: int = Field(default=100, ge=0)
    """A key may rewrite the object that woke it once a second. After this many extra rewrites, the
    gateway slows the key down as a hot loop. 0 turns this protection off."""
    breaker_interval: Duration = timedelta(seconds=10)
    """The time between event-driven runs of a key in a hot loop."""

    def static_replicas(self) -> dict[str, list[str]]:
        replicas: dict[str, list[str]] = {}
        for entry in self.controllers:
            name, _, address = entry.partition("=")
            replicas.setdefault(name, []).append(address)
        return replicas
