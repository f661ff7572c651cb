"""Controllers that are none of the five, installed through `extraControllers`."""

import json

import pytest
import yaml

from oarlock.objects import condition
from oarlock.sandbox.api import ApiError
from oarlock.sandbox.options import SERVICES
from oarlock.testing import eventually
from tests.node.rig import images
from tests.node.site import PATIENCE, run, values
from tests.support.deploy import keeper
from tests.support.deploy.chart import CHART, SYSTEM, helm


def oarlock(*arguments):
    return json.loads(run("oarlock", *arguments, "--output=json"))


def findings():
    return {each["check"]: each for each in oarlock("doctor")["findings"]}


def working():
    return {each["name"] for each in oarlock("status")["controllers"] if not each["problem"]}


@pytest.fixture(scope="module")
def greeting(suite):
    """The project that `oarlock new` wrote, added to the release as its README says."""
    running = suite.incarnations("")
    crd = run("oarlock", "crd", "greeting.controller:Greeting", cwd=images.PROJECT)
    run("kubectl", "apply", "-f", "-", input=crd)
    helm(
        *("upgrade", "oarlock", CHART, f"--namespace={SYSTEM}", "--reuse-values"),
        *(f"--values={images.PROJECT / 'values.yaml'}", "--wait", f"--timeout={PATIENCE}s"),
    )
    eventually(lambda: "greeting" in working())
    assert suite.incarnations("") == running | dict.fromkeys(suite.incarnations("greeting"), 0)
    yield
    suite.install("oarlock", values())
    eventually(lambda: not suite.pods("greeting") and working() == set(SERVICES), PATIENCE)


@pytest.fixture
def example(suite, greeting, namespace):
    """The project's example, once it is Ready."""
    run("kubectl", "apply", "-n", namespace, "-f", images.PROJECT / "example.yaml")

    def ready():
        found = suite.api.get("Greeting", "hello", namespace)
        return (condition(found, "Ready") or {}).get("status") == "True" and found

    return eventually(ready)


def test_the_example_gets_its_child_and_why_explains_both(suite, example, namespace):
    child = suite.api.get("ConfigMap", "hello", namespace)
    assert child["data"] == {"message": "Hello, world"}
    assert [owner["uid"] for owner in child["metadata"]["ownerReferences"]] == [
        example["metadata"]["uid"]
    ]
    for kind, verb in (("greeting", "reconciles"), ("configmap", "wrote")):
        shown = run("oarlock", "why", f"{kind}/hello", "-n", namespace)
        assert f"greeting {verb} it" in shown
        assert "the ConfigMap hello has the message" in shown

    suite.api.delete("ConfigMap", "hello", namespace)
    eventually(lambda: suite.api.get("ConfigMap", "hello", namespace)["data"] == child["data"])


def test_it_is_paused_previewed_and_resumed(suite, example, namespace):
    def reconcile():
        return oarlock("reconcile", "greeting", f"{namespace}/hello")

    def message():
        return suite.api.get("ConfigMap", "hello", namespace)["data"]["message"]

    run("oarlock", "pause", "greeting")
    try:
        eventually(lambda: reconcile()["dryRun"])
        suite.api.patch("Greeting", "hello", namespace, {"spec": {"message": "Later"}})
        eventually(lambda: any("Later" in each["patch"] for each in reconcile()["actions"]))
        assert message() == "Hello, world"
    finally:
        run("oarlock", "resume", "greeting")
    eventually(lambda: message() == "Later")


def test_doctor_finds_nothing_wrong_with_it(example):
    found = findings()
    assert {each["level"] for each in found.values()} == {"ok"}, found
    assert "greeting" in found["controllers"]["message"]
    assert "Greeting" in found["crds"]["message"]


def keeper_values(api):
    """In Oarlock's own image, with its code and its entry point from a ConfigMap."""
    files = {
        "keeper.py": (keeper.DIRECTORY / "controller.py").read_text(),
        "keeper-1.dist-info/METADATA": "Name: keeper\nVersion: 1\n",
        "keeper-1.dist-info/entry_points.txt": "[oarlock.controllers]\nkeeper = keeper:Keeper\n",
    }
    keys = {path: path.rpartition("/")[2] for path in files}
    code = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "keeper"}}
    api.apply(code | {"data": {keys[path]: text for path, text in files.items()}}, SYSTEM)
    items = [{"key": key, "path": path} for path, key in keys.items()]
    own = {
        **yaml.safe_load((keeper.DIRECTORY / "rbac.yaml").read_text()),
        "webhooks": yaml.safe_load((keeper.DIRECTORY / "webhooks.yaml").read_text()),
        "image": {"repository": images.REPOSITORY, "tag": images.CURRENT},
        "settings": {"finalizer": "example.com/chosen"},
        "env": [{"name": "PYTHONPATH", "value": "/code"}],
        "volumes": [{"name": "code", "configMap": {"name": "keeper", "items": items}}],
        "volumeMounts": [{"name": "code", "mountPath": "/code"}],
    }
    return {"components": [], "extraControllers": {"keeper": own}}


def test_a_release_of_its_own_has_its_webhook_its_setting_and_its_clean_up(suite, namespace):
    def finalizers():
        return suite.api.get("ConfigMap", "one", namespace)["metadata"].get("finalizers", [])

    suite.install("keeper", keeper_values(suite.api))
    with pytest.raises(ApiError, match="there is nothing to keep"):
        suite.api.create(keeper.kept("empty"), namespace)
    suite.api.create(keeper.kept("one", a="b"), namespace)
    eventually(lambda: finalizers() == ["example.com/chosen"])
    assert "keeper" in findings()["webhooks"]["message"]

    suite.uninstall("keeper")

    assert finalizers() == []
    suite.api.create(keeper.kept("empty"), namespace)
    eventually(lambda: not suite.pods("keeper") and "keeper" not in working(), PATIENCE)
