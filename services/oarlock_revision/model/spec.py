"""What a Revision asks for, checked and with its defaults applied."""

import enum
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

from oarlock import Object
from oarlock.objects import annotations, labels
from oarlock.times import parse_duration
from oarlock_revision.decide import log_sidecar
from oarlock_revision.model import names
from oarlock_revision.model.builds import Build, read_build
from oarlock_revision.model.errors import InvalidAnnotation, InvalidSpec, quoted
from oarlock_revision.model.privileges import check_privileges
from oarlock_revision.model.scaling import Scaling, read_scaling
from oarlock_revision.model.validation import validate
from oarlock_revision.model.workload import Workload, read_workload
from oarlock_revision.settings import RevisionSettings, whole_seconds


class State(enum.StrEnum):
    ACTIVE = "Active"
    RESERVE = "Reserve"
    RETIRED = "Retired"


@dataclass(frozen=True)
class Intent:
    state: State
    spec_hash: str
    workload: Workload
    scaling: Scaling
    deadline: timedelta
    build: Build | None
    collect_logs: bool


def is_retired(revision: Object) -> bool:
    """Asked before any check, so that even an invalid Revision can be taken down."""
    return annotations(revision).get(names.SERVING_STATE) == State.RETIRED


def read_intent(revision: Object, recorded_hash: str, settings: RevisionSettings) -> Intent:
    """Raises InvalidSpec."""
    spec_hash = names.fingerprint(_without_crd_defaults(revision.get("spec")))
    if recorded_hash not in ("", spec_hash):
        raise InvalidSpec("spec", "is immutable, and was edited: undo that, or make a new Revision")
    validate(revision, settings.max_timeout_seconds)
    check_privileges(revision, settings.allowed_privileges)
    given, namespace = annotations(revision), revision["metadata"]["namespace"]
    build = given.get(names.BUILD_REF)
    return Intent(
        state=_state(revision),
        spec_hash=spec_hash,
        workload=read_workload(revision),
        scaling=read_scaling(given, settings.default_max_scale),
        deadline=_deadline(given.get(names.PROGRESS_DEADLINE)) or settings.progress_deadline,
        build=None if build is None else read_build(build, namespace, settings.build_kinds),
        collect_logs=settings.log_collection and log_sidecar.is_accepted(revision),
    )


def _state(revision: Object) -> State:
    given = annotations(revision).get(names.SERVING_STATE)
    if given is None:
        parked = labels(revision).get(names.ROUTING_STATE_LABEL) == "reserve"
        return State.RESERVE if parked else State.ACTIVE
    try:
        return State(given)
    except ValueError:
        problem = f"must be Active, Reserve or Retired, not {quoted(given)}"
        raise InvalidAnnotation(names.SERVING_STATE, problem) from None


def _deadline(text: str | None) -> timedelta | None:
    try:
        return None if text is None else whole_seconds(parse_duration(text))
    except ValueError as error:
        raise InvalidAnnotation(names.PROGRESS_DEADLINE, str(error)) from None


def _without_crd_defaults(value: Any) -> Any:
    """A CRD fills in its defaults on reading. Replacing the CRD must not look like an edit."""
    if isinstance(value, list):
        return [_without_crd_defaults(item) for item in value]
    if isinstance(value, dict):
        defaults = (("name", ""), ("service", ""), ("protocol", "TCP"))
        return {k: _without_crd_defaults(v) for k, v in value.items() if (k, v) not in defaults}
    return value
