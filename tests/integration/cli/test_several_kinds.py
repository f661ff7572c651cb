"""Controllers with several kinds, of which a cluster may serve only some. Two are named Service."""

import functools

import pytest

from oarlock.objects import condition
from oarlock.testing import eventually
from tests.support.cli.user import User

pytestmark = pytest.mark.slow

KSVC = "Service.serving.knative.dev"
CRD = "CustomResourceDefinition"
COMPONENTS = ("revision", "transition-rule")


@pytest.fixture(scope="module")
def sandbox(module_sandbox_factory):
    return module_sandbox_factory(services=[*COMPONENTS, "observer"], tracing=False)


def run_service(sandbox, namespace):
    spec = {"template": {"spec": {"containers": [{"image": "registry.example/web:1"}]}}}
    head = {"apiVersion": "serving.knative.dev/v1", "kind": "Service"}
    sandbox.api.create(head | {"metadata": {"name": "web"}, "spec": spec}, namespace)
    eventually(lambda: is_true(sandbox.api.get(KSVC, "web", namespace), "Ready"))


def create_policy(sandbox, namespace):
    rule = {"name": "one", "availablePolicy": {"maxUnavailableValue": 1}}
    spec = {"selector": {}, "guard": "None", "rules": [rule]}
    head = {"apiVersion": "oarlock.dev/v1alpha1", "kind": "DisruptionPolicy"}
    policy = head | {"metadata": {"name": "web"}, "spec": spec}
    eventually(lambda: sandbox.api.create(policy, namespace))
    eventually(lambda: sandbox.api.get("DisruptionPolicy", "web", namespace).get("status"))


def is_true(obj, type_):
    return (condition(obj, type_) or {}).get("status") == "True"


def findings(user, check):
    found = user.json("doctor")["findings"]
    return [(each["level"], each["message"]) for each in found if each["check"] == check]


def assert_all_is_well(user):
    shown = user.json("status")
    assert not shown["problems"]
    for each in shown["controllers"]:
        assert (each["problem"], each["failing"], each["unchecked"]) == ("", 0, 0), each["name"]


def test_optional_kinds_can_come_and_go_while_all_runs(sandbox_factory):
    sandbox = sandbox_factory(services=COMPONENTS, optional_crds=False, tracing=False)
    user, namespace = User.of(sandbox), sandbox.create_namespace()
    eventually(lambda: "Nothing needs attention" in user.sees("status"))
    eventually(lambda: {each["level"] for each in user.json("doctor")["findings"]} == {"ok"})
    assert "not installed: Configuration, Route" in findings(user, "crds")[0][1]
    assert "does not exist" in user.sees("reconcile", "revision", f"{namespace}/{KSVC}/web")
    assert "no kind 'ksvc'" in user.is_told(5, "why", "ksvc/web")
    assert "would be made" in user.run("cleanup", "transition-rule", "--dry-run").stdout

    for component in COMPONENTS:
        sandbox.install_optional_crds(component)
    run_service(sandbox, namespace)
    create_policy(sandbox, namespace)
    eventually(lambda: {each["level"] for each in user.json("doctor")["findings"]} == {"ok"})

    # Of transition-rule's kinds only the policies remain, and of revision's all but the Services.
    for name in ("podtransitionrules.apps.kusionstack.io", "services.serving.knative.dev"):
        sandbox.api.delete(CRD, name)
    eventually(lambda: "PodTransitionRule" in user.sees("status").partition("Not served")[2])
    create_policy(sandbox, sandbox.create_namespace())
    eventually(functools.partial(assert_all_is_well, user))
    (_, some), (_, others) = found = findings(user, "crds")
    assert {level for level, _ in found} == {"warning"}
    assert "lacks services.serving.knative.dev" in some
    assert "transition-rule has only its other kinds" in others


def test_a_kind_that_the_gateway_may_not_list_yet_stops_no_other(sandbox, user, namespace):
    role = ("ClusterRole", "oarlock-gateway-for-transition-rule", "")
    rules = sandbox.api.get(*role)["rules"]
    released = [rule for rule in rules if "oarlock.dev" not in rule["apiGroups"]]
    sandbox.api.patch(*role, {"rules": released})
    try:
        sandbox.restart("gateway")
        run_service(sandbox, namespace)
        broken = "The watch of DisruptionPolicy.oarlock.dev is broken"
        eventually(lambda: broken in user.sees("status", code=1))
        assert "may not list disruption" in findings(user, "permissions")[0][1]
    finally:
        sandbox.api.patch(*role, {"rules": rules})
    create_policy(sandbox, namespace)
    eventually(lambda: user.sees("status"))


def test_each_command_means_the_kind_that_kubectl_would(sandbox, user, namespace, tmp_path):
    run_service(sandbox, namespace)
    create_policy(sandbox, namespace)
    here = ("-n", namespace)
    for kind, spellings in {
        "Service": ("svc", "service", "Service"),
        KSVC: ("ksvc", "kservice", "services.serving.knative.dev"),
        "Route.serving.knative.dev": ("rt",),
        "DisruptionPolicy.oarlock.dev": ("dpol",),
    }.items():
        for spelling in spellings:
            assert user.json("why", f"{spelling}/web", *here)["object"] == f"{namespace}/{kind}/web"
    assert f" {KSVC}=" in user.sees("status")

    def kinds_in_story(spelling):
        records = user.json("timeline", f"{spelling}/web", *here)["records"]
        return {(each["object"]["apiVersion"], each["object"]["kind"]) for each in records}

    both = {("serving.knative.dev/v1", "Service"), ("v1", "Service"), ("v1", "Pod")}
    eventually(lambda: kinds_in_story("ksvc") > both)
    assert kinds_in_story("svc") == {("v1", "Service")}
    eventually(lambda: ("oarlock.dev/v1alpha1", "DisruptionPolicy") in kinds_in_story("dpol"))

    for controller, spelling in (
        *(("revision", each) for each in ("ksvc", "cfg", "rt")),
        ("transition-rule", "dpol"),
    ):
        file = tmp_path / f"{spelling}.json"
        user.json("reconcile", controller, f"{spelling}/web", *here, "--record", file)
        assert user.run("replay", file).returncode == 0
    for controller in COMPONENTS:
        refused = user.run("reconcile", controller, "svc/web", *here)
        assert "has no Service keys" in " ".join((refused.stdout + refused.stderr).split())

    paused = user.sees("pause", "ksvc/web", *here)
    for child in ("Configuration", "Route"):
        assert f"oarlock pause {namespace}/{child}.serving.knative.dev/web" in paused
    assert f"oarlock resume {KSVC.lower()}/web" in paused
    assert "no pause on Service " in user.sees("resume", "svc/web", *here)
    assert f"Resumed {KSVC} " in user.sees("resume", f"{KSVC.lower()}/web", *here)
