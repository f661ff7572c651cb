"""What a Service writes to its Configuration and its Route. The test plays their reconcilers."""

import pytest

from oarlock import ApiError, Context, Root
from oarlock.objects import annotations, controller_of, labels, merge
from oarlock.testing import Harness
from oarlock_revision.controller import RevisionController
from oarlock_revision.decide.service import children
from oarlock_revision.decide.service.observed import Child
from oarlock_revision.model.names import CONFIGURATION, KNATIVE_SERVICE, REVISION, ROUTE
from tests.support.revision.builders import conditions_of, scale, stored
from tests.support.revision.configurations import template
from tests.support.revision.routes import CLUSTER_LOCAL, latest, to
from tests.support.revision.services import service

KEY = f"default/{KNATIVE_SERVICE}/web"
OURS = {"serving.knative.dev/service": "web"}


class OnlyServices(RevisionController):
    roots = (Root(KNATIVE_SERVICE),)


def start(obj):
    obj = merge(obj, {"metadata": {"namespace": "default"}})
    h = Harness(OnlyServices, objects=[obj], kinds=[CONFIGURATION, ROUTE, REVISION])
    h.converge()
    return h


def edit(h, kind, **patch):
    h.patch(kind, "web", "default", patch)
    h.converge()
    return h.get(kind, "web")


def catch_up(h):
    generation = h.get(CONFIGURATION, "web")["metadata"]["generation"]
    edit(h, CONFIGURATION, status={"observedGeneration": generation})


def test_the_children_get_its_metadata_but_not_what_tools_track_it_by():
    described = {"app.kubernetes.io/instance": "shop", "helm.sh/chart": "shop-1"}
    tracking = ("argocd.argoproj.io/tracking-id", "meta.helm.sh/release-name", "helm.sh/hook")
    tracking += ("kubectl.kubernetes.io/last-applied-configuration",)
    given = described | {"kustomize.toolkit.fluxcd.io/name": "shop"}
    h = start(service(labels=given, annotations=dict.fromkeys((*tracking, "note"), "x")))
    uid = h.get(KNATIVE_SERVICE, "web")["metadata"]["uid"]
    configuration, route = h.get(CONFIGURATION, "web"), h.get(ROUTE, "web")

    assert (labels(route), annotations(route)) == (described | OURS, {"note": "x"})
    assert labels(configuration) == labels(route) | {"serving.knative.dev/serviceUID": uid}
    assert annotations(configuration) == {"note": "x", "serving.knative.dev/routes": "web"}
    assert controller_of(configuration)["uid"] == controller_of(route)["uid"] == uid
    assert configuration["spec"] == service()["spec"]
    assert route["spec"] == {"traffic": [latest(of="web")]}


def test_edits_to_the_children_are_undone_but_a_pause_stays():
    h = start(service(labels={"team": "shop"}))
    wanted = {kind: h.get(kind, "web") for kind in (CONFIGURATION, ROUTE)}
    metadata = {"labels": {"team": None, "extra": "1"}, "annotations": {"oarlock.dev/paused": "x"}}
    specs = {CONFIGURATION: {"template": template(2, dnsPolicy="None")}, ROUTE: {"traffic": []}}
    for kind, before in wanted.items():
        after = edit(h, kind, metadata=metadata, spec=specs[kind])
        assert (after["spec"], labels(after)) == (before["spec"], labels(before))
        assert "oarlock.dev/paused" in annotations(after)

    h.delete(ROUTE, "web")
    h.converge()
    assert h.get(ROUTE, "web")["spec"] == wanted[ROUTE]["spec"]
    h.check(KEY)


def test_a_label_that_keeps_coming_back_stays_unless_it_was_the_services():
    h = start(service())
    added = {"labels": {"audited": "yes"}}
    assert labels(edit(h, ROUTE, metadata=added)) == OURS
    assert "audited" in labels(edit(h, ROUTE, metadata=added))

    for _ in range(2):
        edit(h, KNATIVE_SERVICE, metadata=added)
        assert "audited" in labels(h.get(ROUTE, "web"))
        edit(h, KNATIVE_SERVICE, metadata={"labels": None})
        assert labels(h.get(ROUTE, "web")) == OURS


def test_an_overruled_value_is_tried_again_when_either_side_changes():
    wanted = {"metadata": {"labels": {"team": "a"}, "annotations": {}}, "spec": {"image": "a"}}
    live = merge(wanted, {"metadata": {"labels": {"team": "b"}}, "spec": {"image": "b"}})
    live = merge(live, children.overruled_patch(live, wanted))
    assert children.repair_patch(live, wanted) == children.overruled_patch(live, wanted) == {}
    other = {"spec": {"image": "c"}}
    assert children.repair_patch(live, merge(wanted, other)) == other
    assert children.repair_patch(merge(live, other), wanted) == {"spec": {"image": "a"}}


def test_the_route_gets_a_new_revisions_name_only_once_the_configuration_has_made_it():
    h = start(service())
    found = edit(h, KNATIVE_SERVICE, spec=service(template(2, name="web-b"), to("web-b"))["spec"])
    assert set(conditions_of(found).values()) == {"Unknown/OutOfDate"}
    assert h.get(ROUTE, "web")["spec"]["traffic"] == [latest(of="web")]
    catch_up(h)
    assert h.get(ROUTE, "web")["spec"]["traffic"] == [to("web-b") | {"latestRevision": False}]


def test_a_refused_edit_may_make_the_route_local_and_changes_nothing_else():
    h = start(service(labels=CLUSTER_LOCAL))
    edit(h, KNATIVE_SERVICE, metadata={"labels": None})
    before = [h.get(kind, "web")["spec"] for kind in (CONFIGURATION, ROUTE)]
    metadata = {"labels": CLUSTER_LOCAL, "annotations": scale(min_scale=2)}
    found = edit(h, KNATIVE_SERVICE, metadata=metadata, spec=service(template(2), to("a"))["spec"])
    assert conditions_of(found)["Ready"] == "False/InvalidSpec"
    assert [h.get(kind, "web")["spec"] for kind in (CONFIGURATION, ROUTE)] == before
    assert labels(h.get(ROUTE, "web")) == OURS | CLUSTER_LOCAL

    edit(h, KNATIVE_SERVICE, metadata={"labels": None})
    assert labels(h.get(ROUTE, "web")) == OURS | CLUSTER_LOCAL
    edit(h, KNATIVE_SERVICE, metadata={"annotations": None}, spec={"traffic": None})
    assert labels(h.get(ROUTE, "web")) == OURS


def test_a_service_that_is_being_deleted_makes_no_child():
    h = start(service(finalizers=["example.com/hold"]))
    h.delete(KNATIVE_SERVICE, "web")
    h.delete(ROUTE, "web")
    assert [run.summary for run in h.converge()] == ["web is being deleted"]
    assert h.get(ROUTE, "web") is None


def test_a_stale_copy_of_the_service_changes_no_child(monkeypatch):
    async def newer(_, obj):
        return merge(obj, {"metadata": {"resourceVersion": "999"}})

    h = start(service())
    h.patch(CONFIGURATION, "web", "default", {"spec": {"template": template(2)}})
    monkeypatch.setattr(Context, "confirm", newer)
    run = h.reconcile(KEY)
    assert (run.outcome, list(run.writes)) == ("retry", [])


def owned_by(name, uid, **metadata):
    reference = {"kind": "Service", "name": name, "uid": uid, "controller": True}
    return {"metadata": {"ownerReferences": [reference], **metadata}}


@pytest.mark.parametrize(
    ("found", "ready"),
    [
        pytest.param({"metadata": {}}, "False/NotOwned", id="hand-written"),
        pytest.param(owned_by("other", "1"), "False/NotOwned", id="another Service's"),
        pytest.param(owned_by("web", "1"), "Unknown/OutOfDate", id="a deleted namesake's"),
        pytest.param(
            owned_by("other", "1", deletionTimestamp="2026-01-01T00:00:00Z"),
            "Unknown/OutOfDate",
            id="being deleted",
        ),
    ],
)
def test_a_child_whose_name_is_taken(found, ready):
    child = Child.of(stored(service()), "Route", found)
    assert (child.owned, f"{child.ready.status}/{child.ready.reason}") == (None, ready)


@pytest.mark.parametrize("stale", [CONFIGURATION, ROUTE], ids=str)
def test_a_stale_copy_of_a_child_does_not_make_it_ready(monkeypatch, stale):
    """After an edit and its undoing, the cache may still hold the child as it was before both."""

    async def newer(_, obj):
        is_stale = obj["kind"] == stale.name
        return merge(obj, {"metadata": {"resourceVersion": "999"}}) if is_stale else obj

    h = start(service())
    ready = {"observedGeneration": 1, "conditions": [{"type": "Ready", "status": "True"}]}
    statuses = {
        CONFIGURATION: ready | {"latestReadyRevisionName": "a"},
        ROUTE: ready | {"traffic": [to("a") | {"latestRevision": True}]},
    }
    for kind, status in statuses.items():
        h.patch(kind, "web", "default", {"status": status})
    monkeypatch.setattr(Context, "confirm", newer)
    run = h.reconcile(KEY)
    assert (run.outcome, list(run.writes)) == ("retry", [])

    monkeypatch.undo()
    h.reconcile(KEY)
    assert conditions_of(h.get(KNATIVE_SERVICE, "web"))["Ready"] == "True"


@pytest.mark.parametrize("code", [403, 500])
def test_the_route_turns_local_though_the_rest_of_the_edit_cannot_be_written(monkeypatch, code):
    patch = Context.patch

    async def refusing_specs(ctx, obj, body, **options):
        if "spec" in body:
            raise ApiError(code, {"message": "a webhook says no"})
        return await patch(ctx, obj, body, **options)

    h = start(service())
    monkeypatch.setattr(Context, "patch", refusing_specs)
    spec = service(template(2), latest(tag="next"))["spec"]
    h.patch(
        KNATIVE_SERVICE, "web", "default", {"metadata": {"labels": CLUSTER_LOCAL}, "spec": spec}
    )
    assert h.reconcile(KEY).outcome == "retry"
    assert labels(h.get(ROUTE, "web")) == OURS | CLUSTER_LOCAL
