"""From a build's status to a condition."""

import pytest

from oarlock_revision.decide.builds import build_condition
from tests.support.revision.builders import (
    build_ref,
    parsed,
    revision,
)


@pytest.mark.parametrize(
    ("kind", "conditions", "expected"),
    [
        ("Job", None, ("Unknown", "Building")),
        ("Job", [{"type": "SuccessCriteriaMet", "status": "True"}], ("Unknown", "Building")),
        ("Job", [{"type": "Complete", "status": "True"}], ("True", "")),
        ("Job", [{"type": "Failed", "status": "True", "reason": "Late"}], ("False", "Late")),
        ("TaskRun", [{"type": "Succeeded", "status": "Unknown"}], ("Unknown", "Building")),
        ("TaskRun", [{"state": "Succeeded", "status": "True"}], ("True", "")),
        ("TaskRun", [{"type": "Succeeded", "status": "False"}], ("False", "BuildFailed")),
        ("TaskRun", ["nonsense", {"type": []}], ("Unknown", "Building")),
    ],
)
def test_a_builds_outcome(kind, conditions, expected):
    api_version = "batch/v1" if kind == "Job" else "tekton.dev/v1"
    build = parsed(revision(annotations=build_ref("b", kind, api_version))).build
    outcome = build_condition(build, {"status": {"conditions": conditions}})
    assert (outcome.status, outcome.reason) == expected
