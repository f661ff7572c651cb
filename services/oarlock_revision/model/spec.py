"""What a Revision asks for, checked and with its defaults applied."""

import enum
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

from oarlock.keys import Object
from oarlock.objects import annotations, fingerprint, labels
from oarlock.times import parse_duration
from oarlock_revision.model import names
from oarlock_revision.model.builds import Build, parse_build_ref
from oarlock_revision.model.containers import containers_of
from oarlock_revision.model.errors import InvalidAnnotation, InvalidSpec, quoted
from oarlock_revision.model.options import LogSidecar, SpecOptions, whole_seconds
from oarlock_revision.model.privileges import check_privileges
from oarlock_revision.model.scaling import Scaling, parse_scaling
from oarlock_revision.model.validation import validate
from oarlock_revision.model.workload import Workload, parse_workload


class ServingState(enum.StrEnum):
    ACTIVE = "Active"
    RESERVE = "Reserve"
    RETIRED = "Retired"


@dataclass(frozen=True)
class ParsedSpec:
    """Covers the annotations too, which may change, unlike the spec itself."""

    state: ServingState
    spec_hash: str
    workload: Workload
    scaling: Scaling
    progress_deadline: timedelta
    build: Build | None
    log_sidecar: LogSidecar | None
    """None if log collection is off, or the Revision declines it."""


def is_retired(revision: Object) -> bool:
    """Asked before any check, so that even an invalid Revision can be taken down."""
    return annotations(revision).get(names.SERVING_STATE) == ServingState.RETIRED


def parse_spec(revision: Object, accepted_hash: str, options: SpecOptions) -> ParsedSpec:
    """Raises InvalidSpec. `accepted_hash` is empty until a spec has been accepted."""
    spec_hash = fingerprint(without_crd_defaults(revision.get("spec")))
    if accepted_hash not in ("", spec_hash):
        raise InvalidSpec("spec", "is immutable, and was edited: undo that, or make a new Revision")
    validate(revision, options.max_timeout_seconds)
    check_privileges(revision, options.allowed_privileges)
    return ParsedSpec(
        state=_serving_state(revision),
        spec_hash=spec_hash,
        workload=parse_workload(revision),
        scaling=parse_scaling(annotations(revision), options.default_max_scale),
        progress_deadline=progress_deadline(revision, options),
        build=_build(revision, options),
        log_sidecar=_log_sidecar(revision, options),
    )


def _serving_state(revision: Object) -> ServingState:
    given = annotations(revision).get(names.SERVING_STATE)
    if given is None:
        in_reserve = labels(revision).get(names.ROUTING_STATE_LABEL) == names.RESERVE_STATE
        return ServingState.RESERVE if in_reserve else ServingState.ACTIVE
    try:
        return ServingState(given)
    except ValueError:
        problem = f"must be Active, Reserve or Retired, not {quoted(given)}"
        raise InvalidAnnotation(names.SERVING_STATE, problem) from None


def progress_deadline(revision: Object, options: SpecOptions) -> timedelta:
    given = annotations(revision).get(names.PROGRESS_DEADLINE)
    if given is None:
        return options.progress_deadline
    try:
        return whole_seconds(parse_duration(given))
    except ValueError as error:
        raise InvalidAnnotation(names.PROGRESS_DEADLINE, str(error)) from None


def _build(revision: Object, options: SpecOptions) -> Build | None:
    given = annotations(revision).get(names.BUILD_REF)
    if given is None:
        return None
    return parse_build_ref(given, revision["metadata"]["namespace"], options.build_kinds)


def _log_sidecar(revision: Object, options: SpecOptions) -> LogSidecar | None:
    if not options.log_sidecar:
        return None
    given = annotations(revision).get(names.COLLECT_LOGS, "true")
    if given not in ("true", "false"):
        raise InvalidAnnotation(names.COLLECT_LOGS, f"must be true or false, not {quoted(given)}")
    if given == "false":
        return None
    _check_sidecar_names_are_free(revision["spec"])
    return options.log_sidecar


def _check_sidecar_names_are_free(spec: Object) -> None:
    problem = f'is reserved for log collection, unless {names.COLLECT_LOGS} is "false"'
    for field, container in containers_of(spec):
        if container.get("name") == names.LOG_SIDECAR:
            raise InvalidSpec(f"{field}.name", problem)
    for index, volume in enumerate(spec.get("volumes") or ()):
        if volume["name"] in (names.LOG_VOLUME, names.LOG_CONFIG_VOLUME):
            raise InvalidSpec(f"spec.volumes[{index}].name", problem)


def without_crd_defaults(value: Any) -> Any:
    """A CRD fills in its defaults on reading. Replacing the CRD must not look like an edit."""
    if isinstance(value, list):
        return [without_crd_defaults(item) for item in value]
    if isinstance(value, dict):
        defaults = (("name", ""), ("service", ""), ("protocol", "TCP"))
        return {k: without_crd_defaults(v) for k, v in value.items() if (k, v) not in defaults}
    return value
