"""Waking and parking, also on a cache that is behind."""

import pytest

from oarlock.objects import annotations
from oarlock_revision.model.names import (
    CONFIGURATION_UID_LABEL,
    KNATIVE_SERVICE,
    REVISION,
    ROUTE,
    SERVICE_LABEL,
)
from tests.support.revision.builders import STATE, revision
from tests.support.revision.configurations import (
    KEY,
    Bench,
    OnlyConfigurations,
    configuration,
    route,
)

R1, R2, R3 = (f"web-0000{number}" for number in range(1, 4))


@pytest.fixture
def bench():
    bench = Bench(route())
    bench.release(1)
    bench.serve(R1)
    return bench


def test_the_old_revision_runs_until_the_route_has_moved_and_it_has_drained(bench):
    bench.release(2)
    assert bench.active() == [R1, R2]
    bench.serve(R2, draining=R1)
    bench.h.advance("1h")
    bench.serve(R2, draining=f"{R1}=2026-01-01T01:00:30Z")
    bench.h.advance("29s")
    assert (bench.active(), bench.routes_of(R1)) == ([R1, R2], "web")
    bench.h.advance("1s")
    assert (bench.active(), bench.routes_of(R1)) == ([R2], None)
    modified = annotations(bench.get(R1))["serving.knative.dev/routingStateModified"]
    assert modified == "2026-01-01T01:00:30Z"
    bench.h.check()


def test_every_route_counts_even_at_zero_percent(bench):
    bench.release(2)
    bench.serve(R2)
    tagged = route(R2, name="other")
    tagged["spec"]["traffic"].append({"revisionName": R1, "tag": "old"})
    bench.apply(tagged)
    assert (bench.routes_of(R1), bench.routes_of(R2)) == ("other", "other,web")
    assert bench.active() == [R1, R2]
    bench.patch(ROUTE, "other", {"metadata": {"labels": {SERVICE_LABEL: "another"}}})
    assert bench.active() == [R1, R2]
    bench.delete(ROUTE, "other")
    assert (bench.active(), bench.routes_of(R2)) == ([R2], "web")


def test_a_new_template_proves_itself_while_traffic_is_pinned(bench):
    bench.apply(route(R1))
    bench.edit(2)
    assert bench.active() == [R1, R2]
    bench.report(R2, "True")
    assert (bench.active(), bench.ready()) == ([R1], "True")


def test_with_no_route_nothing_keeps_its_pods():
    bench = Bench()
    bench.release(1)
    assert (bench.states(), bench.ready()) == ({R1: "reserve"}, "True")


def test_a_superseded_revision_is_parked_as_soon_as_it_fails_and_stays_so(bench):
    bench.edit(2)
    bench.edit(3)
    bench.report(R2, "False", "ExitCode1")
    assert bench.active() == [R1, R3]
    bench.report(R2, "Unknown", "Inactive")
    assert bench.active() == [R1, R3]


def test_a_revision_that_was_just_parked_is_woken_only_once_its_pods_have_stopped(bench):
    bench.report(R1, "True", pods=2)
    bench.release(2)
    bench.serve(R2)
    bench.apply(route(R1))
    bench.h.advance("1h")
    assert bench.active() == [R2]
    bench.report(R1, "True", pods=0)
    assert (bench.active(), bench.routes_of(R1)) == ([R1, R2], "web")


def test_pods_that_do_not_stop_hold_up_a_rollback_only_for_a_while(bench):
    """As when a freeze refuses their deletion, or another autoscaler keeps them."""
    bench.report(R1, "True", pods=2)
    bench.release(2)
    bench.serve(R2)
    bench.apply(route(R1))
    bench.h.advance("1h")  # the Revision's own reconciler is late
    scaled_down = {
        "type": "Active",
        "status": "False",
        "reason": "NoTraffic",
        "lastTransitionTime": "2026-01-01T01:00:00Z",
    }
    conditions = [*bench.get(R1)["status"]["conditions"], scaled_down]
    bench.patch(REVISION, R1, {"status": {"conditions": conditions}})
    bench.h.advance("29s")
    assert bench.active() == [R2]
    bench.h.advance("1s")
    assert bench.active() == [R1, R2]


def test_one_that_is_held_active_by_its_annotation_is_woken_at_once(bench):
    bench.report(R1, "True", pods=2)
    bench.patch(REVISION, R1, {"metadata": {"annotations": {STATE: "Active"}}})
    bench.release(2)
    bench.serve(R2)
    bench.apply(route(R1))
    assert bench.active() == [R1, R2]


def test_a_hand_written_revision_is_not_touched_whatever_its_labels(bench):
    bench.apply(revision("mine", labels={CONFIGURATION_UID_LABEL: bench.get()["metadata"]["uid"]}))
    assert bench.states()["mine"] is None


def test_another_services_route_does_not_run_the_key():
    bench = Bench(route(labels={SERVICE_LABEL: "web"}))
    bench.apply(configuration(labels={SERVICE_LABEL: "web"}))
    assert bench.routes_of(R1) == "web"
    assert not bench.apply(route(name="other", labels={SERVICE_LABEL: "other"}))


class Behind(OnlyConfigurations):
    """Its cached lists and gets of a kind return what the test has frozen."""

    frozen = None

    async def reconcile(self, ctx):
        kind, objects = self.frozen or (None, [])
        list_, get = ctx.list, ctx.get

        async def stale_list(asked, **options):
            current = await list_(asked, **options)
            return objects if asked == kind and not options.get("live") else current

        async def stale_get(asked, name, **options):
            current = await get(asked, name, **options)
            old = next((obj for obj in objects if obj["metadata"]["name"] == name), None)
            return old if asked == kind and not options.get("live") else current

        ctx.list, ctx.get = stale_list, stale_get
        return await super().reconcile(ctx)


def freeze(bench, kind):
    bench.h.controller.frozen = kind, bench.h.list(kind)


def test_a_rollback_that_the_cache_lacks_stops_the_parking():
    bench = Bench(route(), controller=Behind)
    bench.release(1)
    bench.serve(R1)
    bench.release(2)
    bench.h.patch(ROUTE, "web", "default", {"status": {"traffic": [{"revisionName": R2}]}})
    freeze(bench, ROUTE)
    bench.h.apply(route(R1))
    run = bench.h.reconcile(KEY)
    assert (run.outcome, bench.active()) == ("retry", [R1, R2])
    assert bench.routes_of(R1) is None, "a Route must not trust it before the Routes are read"
    bench.h.controller.frozen = None
    bench.h.converge()
    assert bench.routes_of(R1) == "web"


@pytest.mark.parametrize(
    ("kind", "change"),
    [
        (ROUTE, route(R1)),
        (ROUTE, route() | {"status": {"traffic": [{"revisionName": R1}]}}),
        (REVISION, revision(R1, annotations={"serving.knative.dev/no-gc": "true"})),
        (KNATIVE_SERVICE, route(R1) | {"kind": "Service"}),
    ],
    ids=["a Route's spec", "a Route's status", "no-gc", "the Service"],
)
def test_nothing_is_collected_on_old_data(kind, change):
    bench = Bench(route(), controller=Behind, min_non_active_revisions=0)
    bench.release(1)
    bench.release(2)
    bench.give_to_a_service()
    freeze(bench, kind)
    bench.h.apply(change)
    runs = bench.h.advance("49h", failing_ok=True)
    assert runs[-1].outcome == "retry"
    assert bench.get(R1)


def test_a_generation_gets_one_revision_though_the_cache_lacks_it():
    bench = Bench(controller=Behind)
    freeze(bench, REVISION)
    bench.edit(1)
    assert bench.h.reconcile(KEY).outcome == "done"
    assert (list(bench.states()), bench.latest()) == ([R1], (R1, None))
    assert bench.events() == ["Created"]
