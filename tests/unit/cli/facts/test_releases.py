"""What the Releases page makes of Services and Revisions."""

from dataclasses import replace

import pytest

from oarlock_cli.console.pages.releases import notable, rollback_target
from oarlock_cli.facts.releases.revisions import Revision
from oarlock_cli.facts.releases.services import Service, Share, State
from tests.support.revision.routes import latest, to
from tests.support.revision.services import service


def condition(text, type_="Ready"):
    status, _, reason = text.partition("/")
    return {"type": type_, "status": status, "reason": reason}


def service_of(
    *wanted, actual=("web-1",), ready="True", routes="True", newest="web-1", observed=2, **metadata
):
    status = {
        "observedGeneration": observed,
        "conditions": [condition(ready), condition(routes, "RoutesReady")],
        "traffic": [to(each) if isinstance(each, str) else each for each in actual],
        "latestCreatedRevisionName": newest,
    }
    manifest = service(None, *wanted, namespace="shop", uid="u", generation=2, **metadata)
    return Service.of(manifest | {"status": status})


def revision_of(name="web-1", ready="True", active="True"):
    status = {"conditions": [condition(ready), condition(active, "Active")]}
    kind = {"apiVersion": "serving.knative.dev/v1", "kind": "Revision"}
    return Revision.of(kind | {"metadata": {"namespace": "shop", "name": name}, "status": status})


@pytest.mark.parametrize(
    ("found", "state", "wanted"),
    [
        (service_of(), State.READY, []),
        (service_of(newest="web-2", ready="Unknown"), State.RELEASING, [("web-2", 100)]),
        (service_of(newest="web-2", ready="False"), State.FAILED, [("web-2", 100)]),
        (service_of(to("web-1"), latest(0, "next"), newest="web-2"), State.READY, []),
        (service_of(to("web-1", 60), latest(40)), State.READY, []),
        (service_of(to("web-0"), observed=1), State.RELEASING, [("web-0", 100)]),
        (service_of(latest(50), ready="False/InvalidSpec"), State.FAILED, []),
        (service_of(actual=(), newest="", ready="Unknown"), State.RELEASING, [("", 100)]),
        (service_of(observed=1, deletionTimestamp="2027-01-11T21:10:00Z"), State.DELETING, []),
    ],
    ids=[
        "settled",
        "releasing",
        "stuck",
        "a tag alone moves nothing",
        "two targets of one Revision",
        "a status of an earlier edit",
        "invalid",
        "new",
        "being deleted",
    ],
)
def test_wanted_traffic_is_shown_only_where_it_differs(found, state, wanted):
    assert (found.state, found.wanted) == (state, [Share(*each) for each in wanted])


@pytest.mark.parametrize(
    ("ready", "active", "expected"),
    [
        ("True", "True", ("ready", False, "")),
        ("True", "False/NoTraffic", ("ready", True, "")),
        ("Unknown/Inactive", "False/NoTraffic", ("starting", True, "")),
        ("True", "Unknown/Updating", ("starting", False, "Updating")),
        ("False/ExitCode1", "Unknown/Deploying", ("failed", False, "ExitCode1")),
    ],
    ids=["active", "parked", "parked before it was ready", "waking", "failed"],
)
def test_a_revisions_state_follows_from_two_conditions(ready, active, expected):
    found = revision_of(ready=ready, active=active)
    assert (found.readiness, found.is_parked, found.message) == expected


@pytest.mark.parametrize(
    ("wanted", "routes", "is_stuck"),
    [(latest(100), "True", True), (to("web-0"), "Unknown", False), (to("web-0"), "False", True)],
    ids=["to the failed one", "a rollback", "a rollback that fails"],
)
def test_a_rollback_from_a_failed_release_is_not_called_stuck(wanted, routes, is_stuck):
    assert service_of(wanted, newest="web-2", ready="False", routes=routes).is_stuck is is_stuck


def test_a_card_keeps_the_revision_that_serves_however_old_it_is():
    revisions = [revision_of(f"web-{number}") for number in range(9, 0, -1)]
    revisions[1] = revision_of("web-8", active="False/NoTraffic")
    shown = notable(service_of(to("web-1"), newest="web-9"), revisions)
    assert [each.key.name for each in shown] == ["web-9", "web-7", "web-6", "web-1"]


@pytest.mark.parametrize(
    ("actual", "wanted"),
    [(["web-4"], "web-2"), (["web-4", "web-2"], "web-2"), (["web-1"], None), ([], None)],
    ids=["past one that was never ready", "a split", "the oldest serves", "none serves"],
)
def test_a_rollback_goes_to_an_earlier_revision_that_has_been_ready(actual, wanted):
    revisions = [replace(revision_of(f"web-{n}"), generation=n) for n in (5, 4, 3, 2, 1)]
    revisions[2] = replace(revisions[2], readiness="starting", is_parked=True)
    found = rollback_target(service_of(actual=actual), revisions)
    assert (found and found.key.name) == wanted
