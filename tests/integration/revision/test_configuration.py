"""Configurations on a real API server, beside admission, quotas and the garbage collector."""

import functools

import pytest

from oarlock.objects import annotations, labels
from oarlock.testing import eventually
from tests.support.faults.admission_neighbours import mutating_webhook, validating_policy
from tests.support.revision.builders import ROUTING_STATE, container, revision, scale
from tests.support.revision.configurations import ROUTES, configuration, route, template
from tests.support.revision.routes import ROUTE, RouteSpace
from tests.support.revision.space import HPA, NAME, served_kind

pytestmark = pytest.mark.slow

CONFIGURATION = "Configuration.serving.knative.dev"
KEY = f"{CONFIGURATION}/web"
REVISION_CREATION = {
    "apiGroups": ["serving.knative.dev"],
    "apiVersions": ["v1"],
    "resources": ["revisions"],
    "operations": ["CREATE"],
}
R1, R2, R3 = (f"web-0000{number}" for number in range(1, 4))
SETTINGS = {
    "drain-period": "1s",
    "retain-since-create-time": "disabled",
    "retain-since-last-active-time": "3s",
    "min-non-active-revisions": "1",
    "max-non-active-revisions": "disabled",
}


class ConfigurationSpace(RouteSpace):
    def __init__(self, sandbox):
        super().__init__(sandbox, sandbox.create_namespace(), CONFIGURATION)

    def apply(self, obj):
        return self.api.apply(obj, self.name)

    def edit(self, *args, **fields):
        return self.apply(configuration(template(*args, **fields)))

    def wait_serving(self, name):
        eventually(lambda: self.selected() == name)

    def revisions(self):
        return [obj["metadata"]["name"] for obj in self.api.list("Revision", self.name)]

    def pod_uids(self, name):
        return {pod["metadata"]["uid"] for pod in self.pods(f"serving.knative.dev/revision={name}")}

    def reasons(self):
        found = self.api.list("Event", self.name, fields="involvedObject.kind=Configuration")
        return {event["reason"] for event in found}


@pytest.fixture(scope="module")
def own_sandbox(module_sandbox_factory):
    return module_sandbox_factory(services=[NAME], settings={NAME: SETTINGS}, tracing=False)


@pytest.fixture
def space(own_sandbox):
    return ConfigurationSpace(own_sandbox)


def test_a_rollback_gets_its_floor_under_an_hpa_while_new_revisions_are_refused(space):
    space.edit(1, annotations=scale(min_scale=3, max_scale=5))
    space.create(route())
    space.wait_serving(R1)
    pods, pod_template = space.pod_uids(R1), space.deployment(R1)["spec"]["template"]
    space.create(route(R1, name="other"))
    eventually(lambda: annotations(space.get(name=R1))[ROUTES] == "other,web")
    space.wait_quiet(R1)
    assert space.pod_uids(R1) == pods
    space.delete(ROUTE, "other")

    space.edit(2)
    space.wait_parked(R1)
    assert HPA not in space.children(R1)
    with validating_policy(space.sandbox, space.name, REVISION_CREATION, "false", "frozen"):
        space.wait_refused(revision("probe"))
        space.edit(3)
        space.wait_route("False/RevisionFailed", saying="frozen")
        assert "frozen" in space.explain(KEY)

        space.apply(route(R1))
        space.wait_serving(R1)
        assert len(space.pod_uids(R1)) == 3
        assert space.children(R1)[HPA]["spec"]["minReplicas"] == 3
        assert space.deployment(R1)["spec"]["template"] == pod_template
        space.wait_parked(R2)

    space.wait_quiet(KEY)  # which does not wait for the back-off
    assert space.wait_route()["status"]["latestReadyRevisionName"] == R3
    wanted = {"Created", "ConfigurationReady", "LatestReadyUpdate", "CreationFailed"}
    eventually(lambda: space.reasons() == wanted)


def test_a_revision_that_a_webhook_changed_still_stands_for_its_template(space):
    mirrored = [{"op": "replace", "path": "/spec/containers/0/image", "value": "mirror.example/a"}]

    def is_mirrored(obj):
        return obj["spec"]["containers"] == [container(image="mirror.example/a")]

    with mutating_webhook(space.sandbox, space.name, REVISION_CREATION, lambda _: mirrored):
        eventually(lambda: is_mirrored(space.api.create(revision(), space.name, dry_run=True)))
        for name, version in (("web-blue", 1), ("web-green", 2), ("web-blue", 1)):
            space.edit(version, name=name)
            assert space.wait_route()["status"]["latestReadyRevisionName"] == name
    assert is_mirrored(space.get(name="web-blue"))
    space.wait_quiet(KEY)


def test_a_configuration_that_is_made_again_starts_afresh_and_never_fails(space):
    space.edit(1)
    space.wait_route()
    space.delete(CONFIGURATION, "web")
    space.edit(2)
    space.wait_route()
    assert space.get(name=R1)["spec"] == template(2)["spec"]
    assert "CreationFailed" not in space.reasons()


def test_old_revisions_go_by_the_timer_with_their_children(space):
    space.create(route(R1))
    for version in range(1, 5):
        space.edit(version)
        space.wait_route()
    eventually(lambda: space.revisions() == [R1, R3, "web-00004"])
    eventually(lambda: not space.children(R2))
    assert labels(space.get(name=R1))[ROUTING_STATE] == "active"
    space.wait_quiet(KEY)


def test_no_kind_is_written_while_knative_is_installed(space):
    sandbox = space.sandbox

    def would_write(key):
        result = sandbox.trigger(NAME, space.key(key))
        assert (result.dry_run, bool(result.actions)) == (True, True)

    service = configuration(name="api") | {"kind": "Service"}
    with served_kind(space.api, "PodAutoscaler", "autoscaling.internal.knative.dev"):
        eventually(lambda: sandbox.status(NAME).observing_reason)
        for obj in (service, configuration(), route(), revision("mine")):
            key = f"{obj['kind']}.serving.knative.dev/{space.create(obj)['metadata']['name']}"
            eventually(functools.partial(would_write, key))
            assert "left alone: Knative Serving is installed" in space.explain(key)
        assert space.writes() == []
    space.wait_serving(R1)


def test_without_the_three_crds_revisions_run_quietly_until_they_appear(sandbox_factory):
    sandbox = sandbox_factory(services=[NAME], optional_crds=False, tracing=False)
    space = ConfigurationSpace(sandbox)
    space.run("mine")
    assert not sandbox.overview().problems
    lines = [line for process in ("gateway", NAME) for line in sandbox.logs(process)]
    about_them = [line for line in lines if "serving.knative.dev" in str(line)]
    assert {line["level"] for line in about_them} <= {"info"}, about_them

    sandbox.install_optional_crds(NAME)
    eventually(lambda: space.apply(configuration() | {"kind": "Service"}))
    space.wait_serving(R1)
