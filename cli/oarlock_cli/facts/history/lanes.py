"""Which part of the history is looked at, and its pods as lanes."""

from dataclasses import dataclass
from datetime import datetime

from oarlock.keys import Key
from oarlock.v1 import observer_pb2 as pb
from oarlock_cli.client.session import Session
from oarlock_cli.facts.history.records import OBSERVER
from oarlock_cli.facts.story.entries import Entry


@dataclass(frozen=True)
class Selection:
    namespace: str
    subject: Key | None
    """A workload, a node or a pod. None is the whole namespace."""
    name_contains: str = ""
    source: str = ""
    warnings_only: bool = False

    @property
    def is_filtered(self) -> bool:
        return bool(self.name_contains or self.source or self.warnings_only)

    def keeps(self, entry: Entry) -> bool:
        """A gap is always kept, since it may hide what is looked for."""
        return entry.source == "gap" or (
            self.name_contains in entry.about.name
            and self.source in ("", entry.source)
            and (entry.warning or not self.warnings_only)
        )


async def read_lanes(
    session: Session,
    selection: Selection,
    period: tuple[datetime, datetime],
    lanes: range,
    columns: int,
) -> pb.ListLanesResponse:
    request = pb.ListLanesRequest(
        namespace=selection.namespace,
        name_contains=selection.name_contains,
        warnings_only=selection.warnings_only,
        source=selection.source,
        columns=columns,
        offset=lanes.start,
        page_size=len(lanes),
    )
    request.since.FromDatetime(period[0])
    request.until.FromDatetime(period[1])
    if selection.subject:
        request.kind, request.name = str(selection.subject.kind), selection.subject.name
    return await session.ask_service(OBSERVER, request, pb.ListLanesResponse)
