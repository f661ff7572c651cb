"""What every controller's lane works with."""

from dataclasses import dataclass

from oarlock.host.tasks import Tasks
from oarlock.rpc.channels import Dialer
from oarlock_gateway.cache.cache import Cache
from oarlock_gateway.dispatch.calls.open_runs import Runs
from oarlock_gateway.dispatch.calls.writes import Writes
from oarlock_gateway.dispatch.keys.pauses import Pauses
from oarlock_gateway.settings import GatewaySettings


@dataclass(frozen=True)
class Shared:
    settings: GatewaySettings
    tasks: Tasks
    dialer: Dialer
    cache: Cache
    pauses: Pauses
    runs: Runs
    writes: Writes
