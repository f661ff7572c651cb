"""Which records the user asks for."""

from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from oarlock.keys import POD, Key
from oarlock.v1.observer_pb2 import Record
from oarlock_cli.client.kinds import NODE

CONTAINER_REASONS = ("container_terminated", "container_waiting")


@dataclass(frozen=True)
class Criteria:
    since: datetime
    until: datetime | None = None
    namespace: str = ""
    """Empty for all."""
    subject: Key | None = None
    warnings: bool = False
    reason: str = ""
    limit: int = 200

    @property
    def workload(self) -> Key | None:
        """The subject, if records about what it owns or runs count too."""
        return self.subject if self.subject and self.subject.kind != POD else None

    def as_filter(self) -> dict[str, Any]:
        """The fields of a Query or a Follow. They let through more than `matches` does."""
        fields: dict[str, Any] = {"namespace": self.namespace, "since": self.since}
        if self.until:
            fields["until"] = self.until
        if self.warnings:
            fields["type"] = "Warning"
        if self.subject and not self.workload:
            fields |= {"kind": POD.name, "name": self.subject.name}
        return fields

    def matches(self, record: Record) -> bool:
        """Whether it is a wanted pod transition or Event. Who owns its object is not checked."""
        # A workload's story also has Events about its pods' nodes, which it does not own.
        if self.workload and self.namespace and record.object.kind == NODE.name:
            return False
        return (
            record.source in ("pod", "event")
            and (record.type == "Warning" or not self.warnings)
            and self.reason in ("", record.reason, kubernetes_reason(record))
        )

    def is_hidden_by(self, record: Record) -> bool:
        """Whether this is a gap in which a matching record may have been lost."""
        about, subject = record.object, self.subject
        if record.source != "gap" or record.observed_time.ToDatetime(UTC) < self.since:
            return False
        return not (about.name and subject and subject.kind == POD) or about.name == subject.name


def kubernetes_reason(record: Record) -> str:
    """What kubectl calls the state of a container, such as `OOMKilled`, which people search for."""
    return record.details.get("reason", "") if record.reason in CONTAINER_REASONS else ""
