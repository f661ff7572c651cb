"""Which parked Revisions are deleted, and when."""

from datetime import timedelta

import pytest

from oarlock.times import format_time
from oarlock_revision.decide.configuration.collection import plan_collection
from oarlock_revision.decide.configuration.record import ConfigurationRecord, OwnedRevision
from oarlock_revision.model.names import KNATIVE_SERVICE
from oarlock_revision.settings import RevisionSettings
from tests.support.revision.builders import NOW, ROUTING_STATE, STATE, revision
from tests.support.revision.configurations import Bench, route

HOUR = timedelta(hours=1)
RECORD = ConfigurationRecord(latest_created="created", latest_ready="ready")
NO_AGE = {"retain_since_create_time": "disabled", "retain_since_last_active_time": "disabled"}


def parked(name, age=100, idle=50, state="reserve", annotations=None, ours=True):
    """`age` and `idle` are in hours."""
    modified = {"serving.knative.dev/routingStateModified": format_time(NOW - idle * HOUR)}
    modified |= {"oarlock.dev/template-spec-hash": "1"} if ours else {}
    obj = revision(name, labels={ROUTING_STATE: state}, annotations=modified | (annotations or {}))
    obj["metadata"]["creationTimestamp"] = format_time(NOW - age * HOUR)
    return OwnedRevision(obj)


PROTECTED = [
    parked("created"),
    parked("ready"),
    parked("active", state="active"),
    parked("kept", annotations={"serving.knative.dev/no-gc": "true"}),
    parked("knatives", ours=False),
    parked("forced", annotations={STATE: "Active"}),
    parked("paused", annotations={"oarlock.dev/paused": ""}),
]
YOUNG = [parked("a", 3, 1), parked("b", 3, 3), parked("c", 3, 2)]
CASES = {
    "old and idle": ([parked("a", 48, 15)], {}, "a", None),
    "too young": ([parked("a", 47, 40)], {}, "", 1),
    "too recently active": ([parked("a", 100, 13)], {}, "", 2),
    "the protected": (PROTECTED, {"max_non_active_revisions": 0}, "", None),
    "the minimum stays, and needs no timer": (
        [parked("a", idle=20), parked("b", idle=30), parked("c", idle=1)],
        {"min_non_active_revisions": 2},
        "b",
        None,
    ),
    "the protected do not fill the minimum": (
        [*PROTECTED, parked("a")],
        {"min_non_active_revisions": 1},
        "",
        None,
    ),
    "age does not protect beyond the maximum": (YOUNG, {"max_non_active_revisions": 1}, "bc", 45),
    "the expired count towards the maximum": (
        [*YOUNG, parked("d")],
        {"max_non_active_revisions": 3},
        "d",
        45,
    ),
    "no maximum": (YOUNG, {"max_non_active_revisions": "disabled"}, "", 45),
    "idleness alone": ([parked("a", 16, 16)], {"retain_since_create_time": "disabled"}, "a", None),
    "age alone": ([parked("a", 48, 0)], {"retain_since_last_active_time": "disabled"}, "a", None),
    "neither": ([parked("a")], NO_AGE, "", None),
    "neither, but a maximum": (YOUNG, NO_AGE | {"max_non_active_revisions": "2"}, "b", None),
    "an unreadable time is that of creation": (
        [parked("a", 48, annotations={"serving.knative.dev/routingStateModified": "x"})],
        {},
        "a",
        None,
    ),
}


@pytest.mark.parametrize("case", CASES)
def test_the_plan(case):
    revisions, settings, due, next_in = CASES[case]
    retention = RevisionSettings(**{"min_non_active_revisions": 0} | settings).retention()
    plan = plan_collection(revisions, RECORD, retention, NOW)
    assert "".join(each.name for each in plan.due) == due
    assert plan.next_at == (next_in and NOW + next_in * HOUR)


def test_a_timer_collects_revisions_that_failed_or_were_never_routed():
    bench = Bench(route("web-00001"), min_non_active_revisions=0)
    bench.release(1)
    bench.release(2)
    bench.edit(3)
    bench.report("web-00003", "False", "ExitCode1")
    bench.release(4)
    bench.h.advance("47h59m")
    assert len(bench.states()) == 4
    bench.h.advance("1m")
    assert bench.states() == {"web-00001": "active", "web-00004": "reserve"}
    bench.h.check()


@pytest.mark.parametrize(
    "rollback",
    [
        {"traffic": [{"revisionName": "web-00001", "percent": 100}]},
        {"template": {"metadata": {"name": "web-00001"}}},
    ],
    ids=["by traffic", "by name"],
)
def test_a_rollback_that_the_service_has_yet_to_pass_on_keeps_its_revision(rollback):
    bench = Bench(route(), min_non_active_revisions=0)
    for version in range(3):
        bench.release(version)
    bench.give_to_a_service()
    bench.patch(KNATIVE_SERVICE, "web", {"spec": rollback})
    bench.h.advance("49h")
    assert list(bench.states()) == ["web-00001", "web-00003"]
    bench.patch(KNATIVE_SERVICE, "web", {"spec": {"traffic": None, "template": {"metadata": None}}})
    assert list(bench.states()) == ["web-00003"]


def test_a_backlog_goes_in_several_runs():
    bench = Bench(min_non_active_revisions=1)
    for version in range(24):
        bench.release(version)
    runs = bench.h.advance("48h")
    assert [len(run.writes) for run in runs if run.writes] == [20, 2]
    assert list(bench.states()) == ["web-00023", "web-00024"]
