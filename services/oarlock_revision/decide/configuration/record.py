"""What a Configuration's status remembers, and what it needs to know of each Revision."""

import contextlib
from dataclasses import dataclass
from datetime import datetime

from oarlock.errors import InvalidInput
from oarlock.fields import dig
from oarlock.keys import Object
from oarlock.objects import annotations, condition, controller_of, is_true, labels
from oarlock.times import parse_time
from oarlock_revision.model import names
from oarlock_revision.model.conditions import ACTIVE, NO_TRAFFIC, READY, Condition, stored_condition
from oarlock_revision.model.persisted_status import PersistedStatus

_TEMPLATE_HASH = names.OARLOCK + "template-hash"
_READY_GENERATION = names.OARLOCK + "ready-generation"
_NAME_TAKEN = names.OARLOCK + "name-taken"


@dataclass(frozen=True)
class ConfigurationRecord:
    latest_created: str = ""
    template_hash: str = ""
    """Of the template that `latest_created` stands for."""
    latest_ready: str = ""
    ready_generation: int = 0
    """Only a later generation's Revision may succeed `latest_ready`. After a rollback by name,
    this is above the generation that made it."""
    name_taken: bool = False
    """The present template has no Revision, because another has its name."""

    @classmethod
    def of(cls, configuration: Object) -> "ConfigurationRecord":
        status = configuration.get("status") or {}
        stored = status.get("annotations") or {}
        return cls(
            latest_created=status.get("latestCreatedRevisionName", ""),
            template_hash=stored.get(_TEMPLATE_HASH, ""),
            latest_ready=status.get("latestReadyRevisionName", ""),
            ready_generation=_number(stored.get(_READY_GENERATION, "")),
            name_taken=_NAME_TAKEN in stored,
        )

    def status_fields(self) -> Object:
        stored = {
            _TEMPLATE_HASH: self.template_hash,
            _READY_GENERATION: str(self.ready_generation or ""),
            _NAME_TAKEN: "true" if self.name_taken else "",
        }
        return {
            "latestCreatedRevisionName": self.latest_created,
            "latestReadyRevisionName": self.latest_ready,
            "annotations": {name: value for name, value in stored.items() if value},
        }


@dataclass(frozen=True)
class OwnedRevision:
    """A Revision that the Configuration controls."""

    object: Object

    @property
    def name(self) -> str:
        name: str = self.object["metadata"]["name"]
        return name

    @property
    def generation(self) -> int:
        """That of the Configuration when it made this Revision."""
        return _number(labels(self.object).get(names.GENERATION_LABEL, ""))

    @property
    def ready(self) -> Condition:
        return stored_condition(self.object)

    @property
    def has_failed(self) -> bool:
        return self.ready.status == "False"

    @property
    def was_ready(self) -> bool:
        return is_true(self.object, READY) or PersistedStatus.of(self.object).was_ready

    @property
    def ready_pods(self) -> int:
        count: int = dig(self.object, "status", "actualReplicas", default=0)
        return count

    @property
    def routing_state(self) -> str:
        return labels(self.object).get(names.ROUTING_STATE_LABEL, "")

    @property
    def is_parked(self) -> bool:
        return self.routing_state == names.RESERVE_STATE

    @property
    def routes(self) -> frozenset[str]:
        """The Routes that may send it traffic."""
        return frozenset(annotations(self.object).get(names.ROUTES, "").split(",")) - {""}

    @property
    def created(self) -> datetime:
        return parse_time(self.object["metadata"]["creationTimestamp"])

    @property
    def state_changed(self) -> datetime:
        with contextlib.suppress(InvalidInput):
            return parse_time(annotations(self.object).get(names.ROUTING_STATE_MODIFIED, ""))
        return self.created

    @property
    def scaled_down(self) -> datetime | None:
        """When its own reconciler put it in reserve; None if that has yet to happen."""
        active = condition(self.object, ACTIVE) or {}
        if active.get("reason") == NO_TRAFFIC:
            with contextlib.suppress(InvalidInput):
                return max(self.state_changed, parse_time(active.get("lastTransitionTime", "")))
        return None


def service_of(configuration: Object) -> str:
    """The name of the Service that controls it; empty if none does."""
    owner = controller_of(configuration)
    return owner["name"] if owner and owner["kind"] == names.KNATIVE_SERVICE.name else ""


def _number(text: str) -> int:
    return int(text) if text.isascii() and text.isdigit() and len(text) < 20 else 0
