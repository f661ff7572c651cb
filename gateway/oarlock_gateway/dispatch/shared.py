"""What every controller's dispatcher works with."""

from dataclasses import dataclass, field

from oarlock.host.tasks import Tasks
from oarlock.rpc.channels import Dialer
from oarlock_gateway.cache.cache import Cache
from oarlock_gateway.dispatch.calls.open_runs import OpenRuns
from oarlock_gateway.dispatch.calls.reported_writes import ReportedWrites
from oarlock_gateway.dispatch.calls.writes import WriteAuthors, WriteBarrier
from oarlock_gateway.dispatch.keys.pauses import Pauses
from oarlock_gateway.settings import GatewaySettings


@dataclass(frozen=True)
class SharedParts:
    settings: GatewaySettings
    tasks: Tasks
    dialer: Dialer
    cache: Cache
    pauses: Pauses
    open_runs: OpenRuns
    write_barrier: WriteBarrier
    write_authors: WriteAuthors
    reported_writes: ReportedWrites = field(default_factory=ReportedWrites)
