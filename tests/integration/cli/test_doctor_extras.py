"""`oarlock doctor` and a controller that is none of the five."""

import contextlib

import pytest

from oarlock import Controller, Kind, Root
from oarlock.host.installation import WEBHOOK_KINDS
from oarlock.testing import eventually
from tests.support.deploy import keeper

pytestmark = pytest.mark.slow

VALIDATING = WEBHOOK_KINDS["validating"]


class Unserved(Controller):
    name = "unserved"
    main_kind = Kind("Absent", "example.com")
    roots = (Root(main_kind),)

    async def reconcile(self, ctx):
        await ctx.object()


@pytest.fixture(scope="module")
def sandbox(module_sandbox_factory):
    sandbox = module_sandbox_factory(
        services=[],
        controllers={"keeper": keeper.CLASS, "unserved": f"{__name__}:Unserved"},
        manifests={"keeper": keeper.DIRECTORY},
        tracing=False,
    )
    sandbox.api.create(keeper.kept("one", a="b"), "default")
    return sandbox


@contextlib.contextmanager
def edited(sandbox, kind, path, value):
    """The object oarlock-keeper, with another value at the path."""

    def put(new):
        patch = [{"op": "replace", "path": "".join(f"/{each}" for each in path), "value": new}]
        sandbox.api.patch(kind, "oarlock-keeper", "", patch, type="json")

    old = sandbox.api.get(kind, "oarlock-keeper")
    for segment in path:
        old = old[segment]
    put(value)
    try:
        yield
    finally:
        put(old)


def wait_for(user, check, level, words):
    def found():
        (finding,) = (each for each in user.json("doctor")["findings"] if each["check"] == check)
        assert (finding["level"], words in finding["message"]) == (level, True), finding
        return finding

    return eventually(found)


def test_a_missing_crd_is_named(user):
    finding = wait_for(user, "crds", "error", "Absent.example.com is not served, so unserved")
    assert "oarlock crd" in finding["remedy"]


@pytest.mark.parametrize("operation", ["CREATE", "UPDATE"])
def test_its_webhook_is_tried_on_an_object_that_exists(sandbox, user, operation):
    nowhere = f"https://{sandbox.ports.reserve()}/validate"
    with edited(sandbox, VALIDATING, ("webhooks", 0, "rules", 0, "operations"), [operation]):
        wait_for(user, "webhooks", "ok", "the API server reaches keeper")
        with edited(sandbox, VALIDATING, ("webhooks", 0, "clientConfig", "url"), nowhere):
            wait_for(user, "webhooks", "error", "gets no answer from keeper.example.com")
    assert len(sandbox.api.list("ConfigMap", labels="kept")) == 1


def test_a_webhook_that_no_object_meets_is_not_called_reached(sandbox, user):
    selector = {"matchLabels": {"kept": "nowhere"}}
    with edited(sandbox, VALIDATING, ("webhooks", 0, "objectSelector"), selector):
        finding = wait_for(user, "webhooks", "ok", "1 webhook registered")
    assert "reaches" not in finding["message"]


def test_its_webhook_blocks_requests_while_it_is_down(sandbox, user):
    with sandbox.stopped("keeper"):
        wait_for(user, "webhooks", "error", "refuses what matches keeper.example.com")


def test_it_must_be_allowed_to_read_its_kind_unless_it_has_another_account(sandbox, user):
    *common, _ = sandbox.api.get("ClusterRole", "oarlock-keeper")["rules"]
    with edited(sandbox, "ClusterRole", ("rules",), common):
        finding = wait_for(user, "permissions", "warning", "oarlock-keeper may not get configmaps")
        assert "extraControllers.keeper.rules" in finding["remedy"]
        with edited(sandbox, "ClusterRoleBinding", ("subjects", 0, "name"), "another"):
            wait_for(user, "permissions", "ok", "Each ServiceAccount")
