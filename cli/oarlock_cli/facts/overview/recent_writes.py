"""What the controllers have written lately, as the observer's history has it."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import timedelta

from oarlock import times
from oarlock.keys import CONFIG_MAP
from oarlock.v1 import observer_pb2 as pb
from oarlock_cli.client.session import Session
from oarlock_cli.facts.objects.past_writes import OBSERVER, group_repeats

MOST_READ = 300
_PERIOD = timedelta(hours=1)


@dataclass(frozen=True)
class RecentWrites:
    """Those of the last hour, the newest first."""

    records: Sequence[pb.Record]
    more: bool
    """The hour has earlier ones, which were not read."""

    def latest_of(self, controller: str) -> pb.Record | None:
        return next((each for each in self.records if each.manager == controller), None)

    def notable(self, controller: str, system_namespace: str) -> list[list[pb.Record]]:
        """Each with its repeats. No `controller` means all.

        Routine writes are left out. Those to the ConfigMaps that hold Oarlock's own state are
        shown only for one controller, since they would crowd out the others' writes.
        """
        if controller:
            return group_repeats([each for each in self.records if each.manager == controller])
        own = (system_namespace, CONFIG_MAP.name)
        return group_repeats(
            [r for r in self.records if (r.object.namespace, r.object.kind) != own]
        )


async def read_recent_writes(session: Session) -> RecentWrites:
    request = pb.QueryRequest(
        namespace=session.options.namespace or "",
        source="write",
        newest_first=True,
        page_size=MOST_READ,
    )
    request.since.FromDatetime(times.now() - _PERIOD)
    page = await session.ask_service(OBSERVER, request, pb.QueryResponse)
    records = [each for each in page.records if each.source == "write"]  # a damaged one is a gap
    records.sort(key=lambda each: each.time.ToNanoseconds(), reverse=True)
    return RecentWrites(records, more=bool(page.next_page_token))
