"""A Service through releases, mistakes and deletions, beside what else a real cluster runs."""

import time

import pytest

from oarlock.objects import annotations, controller_of, labels
from oarlock.testing import consistently, eventually
from tests.support.cli.user import User
from tests.support.faults.admission_neighbours import mutating_webhook
from tests.support.revision.builders import conditions_of, container, on_node
from tests.support.revision.configurations import configuration, template
from tests.support.revision.routes import KSVC, ROUTE, latest, to, traffic_of
from tests.support.revision.services import (
    CONDITIONS,
    ServiceSpace,
    argo_health,
    is_current,
    service,
)
from tests.support.revision.space import NAME

pytestmark = pytest.mark.slow

CONFIGURATION = "Configuration"
CRASHING = on_node(crash_loop="1", back_off="1s")


@pytest.fixture(scope="module")
def sandbox(module_sandbox_factory):
    return module_sandbox_factory(services=[NAME], settings={NAME: {"drain-period": "1s"}})


@pytest.fixture
def space(sandbox, namespace):
    return ServiceSpace(sandbox, namespace)


def attention(space):
    (status,) = (each for each in space.sandbox.overview().controllers if each.name == NAME)
    items = (item for item in status.attention if item.object.startswith(f"{space.name}/"))
    return {item.object: item.problem for item in items}


def assert_ready_only_on(states, traffic):
    """Of one edit that succeeds: no failure is shown, and no success before the traffic moved."""
    current = [state for state in states if is_current(state)]
    assert current
    for state in current:
        assert conditions_of(state).keys() == CONDITIONS
        assert argo_health(state) != "Degraded", state["status"]
        assert argo_health(state) == "Progressing" or traffic_of(state) == traffic


def edit_until_ready(space, traffic, *args):
    with space.every_state() as states:
        space.apply(*args)
        space.kubectl("wait", "ksvc/web", "--for=condition=Ready", "--timeout=2m")
        assert traffic_of(space.get(KSVC)) == traffic
    assert_ready_only_on(states, traffic)


def test_a_release_a_failed_release_its_repair_and_a_rollback(space):
    edit_until_ready(space, ["web-00001=100"], template(1))
    url = f"http://web.{space.name}.svc.cluster.local"
    row = space.kubectl("get", "ksvc", "--no-headers").split()
    assert row[:5] == ["web", url, "web-00001", "web-00001", "True"]
    edit_until_ready(space, ["web-00002=100"], template(2))
    assert space.selected() == "web-00002"

    space.apply(template(3, annotations=CRASHING))
    failed = space.wait_route("False/RevisionFailed", ["web-00002=100"], saying="ExitCode1")
    assert (conditions_of(failed)["RoutesReady"], argo_health(failed)) == ("True", "Degraded")
    eventually(lambda: list(attention(space)) == [space.service_key()])
    assert attention(space)[space.service_key()].endswith("; the traffic stays on web-00002")
    user = User.of(space.sandbox)
    seen = user.sees("why", "ksvc/web", "-n", space.name)
    assert "Now web is not Ready: the Revision web-00003 has failed" in seen
    assert "web-00002 serves 100% of the traffic, with 1 ready pod" in seen
    assert "it waits for web-00003, which has failed" in seen
    assert "web-00002 is active" in user.sees("why", "cfg/web", "-n", space.name)
    assert "sends 100% to web-00002" in user.sees("why", "rt/web", "-n", space.name)

    edit_until_ready(space, ["web-00004=100"], template(4))
    eventually(lambda: attention(space) == {})
    space.wait_parked("web-00001")
    edit_until_ready(space, ["web-00001=100"], template(4), to("web-00001"))
    assert space.selected() == "web-00001"
    assert "web-00001 serves 100% of the traffic, with 1 ready pod" in space.why()
    assert len(space.revision_names()) == 4


def test_the_repair_of_a_first_release_shows_no_failure(space):
    space.apply(template(1, annotations=CRASHING))
    eventually(lambda: conditions_of(space.get(KSVC))["RoutesReady"] == "False/RevisionMissing")
    edit_until_ready(space, ["web-00002=100"], template(2))


def test_one_edit_names_a_new_revision_and_sends_it_the_traffic(space):
    edit_until_ready(space, ["web-a=100"], template(1, name="web-a"), to("web-a"))
    edit_until_ready(space, ["web-b=100"], template(2, name="web-b"), to("web-b"))
    edit_until_ready(space, ["web-00003=100"], template(3), to("web-00003"))

    route = space.get(ROUTE)["spec"]
    space.apply(template(4, name="web-a"), latest())
    taken = space.wait_route("False/RevisionFailed", ["web-00003=100"], saying="web-a")
    assert conditions_of(taken)["RoutesReady"] == "False/RevisionNameTaken"
    assert space.get(ROUTE)["spec"] == route

    edit_until_ready(space, ["web-a=100"], template(1, name="web-a"), latest())
    assert space.revision_names() == ["web-00003", "web-a", "web-b"]


def test_a_refused_edit_names_its_field_and_leaves_the_last_revision_serving(space):
    space.apply()
    space.wait_route(traffic=["web-00001=100"])
    space.apply(template(containers=[container(env=[{"name": "PORT", "value": "1"}])]))
    field = "spec.template.spec.containers[0].env[0].name"
    space.wait_route("False/InvalidSpec", ["web-00001=100"], saying=f"{field}: PORT is reserved")
    eventually(lambda: field in attention(space)[space.service_key()])

    space.apply(template(2), latest(90))
    space.wait_route("False/InvalidSpec", ["web-00001=100"], saying="spec.traffic: the percents")

    edit_until_ready(space, ["web-00001=100"], template())
    assert (space.revision_names(), space.selected()) == (["web-00001"], "web-00001")


@pytest.mark.parametrize("cascade", ["background", "foreground"])
def test_a_service_that_is_deleted_and_made_again_shows_no_failure(space, cascade):
    edit_until_ready(space, ["web-00001=100"], template(1), to("web-00001"))
    space.kubectl("delete", "ksvc/web", f"--cascade={cascade}", "--timeout=2m")
    edit_until_ready(space, ["web-00001=100"], template(2), to("web-00001"))
    assert space.get(name="web-00001")["spec"]["containers"][0]["image"].endswith(":2")

    space.kubectl("delete", "ksvc/web", f"--cascade={cascade}", "--timeout=2m")
    eventually(lambda: not space.kubectl("get", "cfg,rt,rev,deploy,svc,pods", "-o", "name"))


def test_a_taken_name_is_never_adopted_and_is_used_once_it_is_free(space):
    theirs = space.create(configuration())
    space.apply()
    space.wait_route("False/NotOwned", saying="the Configuration web exists")
    assert space.api.find(ROUTE, "web", space.name) is None
    assert controller_of(space.get(CONFIGURATION)) is None

    space.delete(CONFIGURATION, "web")
    space.wait_route(traffic=["web-00001=100"])
    assert space.get(CONFIGURATION)["metadata"]["uid"] != theirs["metadata"]["uid"]


def test_a_policy_engine_that_labels_and_rewrites_the_children_causes_no_loop(space):
    mirrored = "mirror.example/web:1"
    patch = [
        {"op": "add", "path": "/metadata/labels/team", "value": "policy"},
        {"op": "add", "path": "/metadata/labels/audited", "value": "yes"},
        {"op": "replace", "path": "/spec/template/spec/containers/0/image", "value": mirrored},
    ]
    rule = {"apiGroups": ["serving.knative.dev"], "apiVersions": ["v1"]}
    rule |= {"resources": ["configurations"], "operations": ["CREATE", "UPDATE"]}
    probe = configuration(labels={"a": "b"})
    with mutating_webhook(space.sandbox, space.name, rule, lambda _: patch):
        eventually(lambda: "audited" in labels(space.api.create(probe, space.name, dry_run=True)))
        space.apply(labels={"team": "shop"})
        space.wait_route(traffic=["web-00001=100"])
        space.wait_service_quiet()
        child = space.get(CONFIGURATION)
    assert labels(child).items() >= {"team": "policy", "audited": "yes"}.items()
    assert annotations(child)["oarlock.dev/removed-once"] == "labels:audited"
    assert space.revision_names() == ["web-00001"]


def test_a_child_that_admission_refuses_is_named_and_tried_again(space):
    space.limit({"count/routes.serving.knative.dev": "0"})
    space.apply()
    space.wait_route("False/FailedCreate", saying="cannot create the Route web")
    assert "exceeded quota" in space.why()[0]
    space.delete("ResourceQuota", "limit")
    space.sandbox.trigger(NAME, space.service_key())
    space.wait_route(traffic=["web-00001=100"])


def test_a_converged_service_writes_nothing_through_a_resync_and_a_restart(space):
    tracked = {"argocd.argoproj.io/tracking-id": "shop:serving.knative.dev/Service:shop/web"}
    metadata = {"labels": {"app.kubernetes.io/instance": "shop"}, "annotations": tracked}
    space.create(service(**metadata))
    space.wait_route()
    space.patch(KSVC, "web", {"spec": service(template(2))["spec"]})
    space.wait_route(traffic=["web-00002=100"])
    space.send(latest(60), latest(40), latest(0, tag="next"))
    space.wait_route(traffic=["web-00002=100", "next:web-00002=0"])
    space.wait_parked("web-00001")
    kinds = (KSVC, "Configuration.serving.knative.dev", ROUTE)
    keys = [f"{space.name}/{kind}/web" for kind in kinds]
    keys += [space.key(name) for name in space.revision_names()]
    eventually(lambda: "draining" not in str(space.get(ROUTE)["status"]))
    eventually(lambda: not any(space.sandbox.trigger(NAME, key).actions for key in keys))

    def resynced(key):
        runs = space.sandbox.inspect(NAME, key).runs
        return any("resync" in run.cause and run.start_time.seconds > since for run in runs)

    since = time.time()
    with space.sandbox.changed(NAME, settings={"resync-period": "2s"}):
        eventually(lambda: all(map(resynced, keys)))
        space.sandbox.restart("gateway")
        eventually(lambda: all(map(resynced, keys)))
        consistently(lambda: [w for w in space.writes(since) if w.resource != "events"] == [])
