"""`oarlock plan -f` and `--all`, as a user runs them."""

import base64
import json
import re

import pytest

from oarlock.sandbox.manifests import EXAMPLES
from oarlock.testing import eventually
from tests.support.cli.manifest_files import saved
from tests.support.cli.user import User

pytestmark = pytest.mark.slow

SERVICE = EXAMPLES / "revision.yaml"
SCALED = EXAMPLES / "hpa-marker.yaml"
REGISTRY = "127.0.0.1:1"
"""The sandbox resolves the tags only of a registry that it is given. A plan never dials it."""
SECRET = "apiVersion: v1\nkind: Secret\nmetadata: {{name: {name}}}\n{rest}\n"


@pytest.fixture(scope="module")
def cluster(module_sandbox_factory):
    sandbox = module_sandbox_factory(
        services=["revision", "hpa-marker", "cpu-boost"],
        gateways=2,
        settings={"revision": {"allowed-registries": REGISTRY}},
    )
    leader = sandbox.address(sandbox.leader())
    # No plan is complete until the leader's watches have loaded.
    User(KUBECONFIG=sandbox.kubeconfig, OARLOCK_GATEWAY=leader).plans("--all")
    return sandbox


@pytest.fixture
def user(cluster):
    """Who dials the standby, which sends the plan on to the leader."""
    standby = next(name for name in ("gateway", "gateway-2") if name != cluster.leader())
    return User(KUBECONFIG=cluster.kubeconfig, OARLOCK_GATEWAY=cluster.address(standby))


@pytest.fixture
def shop(cluster):
    return cluster.create_namespace("shop")


def test_a_service_shows_all_that_follows_in_each_form_and_nothing_is_made(cluster, user, shop):
    text = SERVICE.read_text().replace("registry.example", REGISTRY)
    plan = (
        "plan",
        "-f",
        saved(cluster.dir / "service.yaml", text),
        "-f",
        EXAMPLES / "cpu-boost.yaml",
        "-n",
        shop,
    )
    page = " ".join(user.sees(*plan).replace("│", "").split())
    in_order = [
        "revision creates Revision hello-00001",
        "revision creates Deployment hello-00001-deployment",
        "hpa-marker changes Deployment hello-00001-deployment",
        "Where the forecast ends",
        "Assumed",
        "The plan passes.",
    ]
    assert re.search(".*".join(in_order), page), page
    assert "from 100m" in page
    written = {write["object"] for step in user.json(*plan)["steps"] for write in step["writes"]}
    assert f"{shop}/HorizontalPodAutoscaler.autoscaling/hello-00001-autoscaler" in written
    assert "```diff" in user.run(*plan, "-o", "markdown").stdout
    assert cluster.api.list("Service.serving.knative.dev", shop) == []


def test_a_refusal_names_its_field_and_the_rest_is_planned(user, shop, tmp_path):
    saved(tmp_path / "a.yaml", SERVICE.read_text().replace('"5"', '"many"'))
    saved(tmp_path / "b" / "b.yaml", SCALED.read_text())
    saved(tmp_path / "c.yaml", "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: c}\ndate: {}")
    result = user.run("plan", "-Rf", tmp_path, "-n", shop, "-o", "json")
    plan = json.loads(result.stdout)
    assert (result.returncode, plan["exitCode"]) == (1, 1)
    assert {(each["controller"], each["field"]) for each in plan["refusals"]} == {
        ("", "date"),
        ("revision", "spec.template.metadata.annotations[autoscaling.knative.dev/max-scale]"),
    }
    assert any(step["controller"] == "hpa-marker" and step["writes"] for step in plan["steps"])


def test_a_new_namespace_is_no_refusal_and_a_conflicting_one_is_an_error(user, shop, tmp_path):
    inside = SERVICE.read_text().replace("  name: hello\n", "  name: hello\n  namespace: new\n")
    file = saved(
        tmp_path / "a.yaml",
        f"apiVersion: v1\nkind: Namespace\nmetadata: {{name: new}}\n---\n{inside}",
    )
    page = user.sees("plan", "-f", file)
    assert "it depends on Namespace new, which is in this input" in page
    assert "revision creates Deployment" in page
    assert "document 2, line 7: " in user.is_told(2, "plan", "-f", file, "-n", shop)


def test_no_form_shows_a_secret(cluster, user, shop, tmp_path):
    there = [SECRET.format(name=name, rest="stringData: {k: old-hunter2}") for name in "abc"]
    cluster.kubectl("apply", "-n", shop, "-f", "-", input="---\n".join(there))
    edits = {
        "a": "",
        "b": "\nstringDate: {}",
        "c": "\ntype: other",
        "d": "",
        "e": "\ndata: {k: hunter2!}",
    }
    texts = [SECRET.format(name=n, rest=f"stringData: {{k: hunter2}}{e}") for n, e in edits.items()]
    plan = ("plan", "-f", saved(tmp_path / "a.yaml", "---\n".join(texts)), "-n", shop, "--full")
    actions = [each["action"] for each in user.json(*plan)["inputs"]]
    assert actions == ["update", "refused", "refused", "create", "refused"]
    for flags in (["-otext"], ["-ojson"], ["-omarkdown"], ["-ojson", "--delete"]):
        result = user.run(*plan, *flags)
        for value in ("hunter2", "old-hunter2"):
            assert value not in result.stdout + result.stderr
            assert base64.b64encode(value.encode()).decode() not in result.stdout + result.stderr


def test_a_deletion_and_everything_under_observe_only(cluster, user, shop):
    def has_taken_effect():
        return "hpa-marker" in user.sees("plan", "--delete", "-f", hpa, "-n", shop)

    hpa = saved(cluster.dir / "hpa.yaml", SCALED.read_text().partition("---")[2])
    with cluster.changed("hpa-marker", settings={"observe-only": True}):
        cluster.kubectl("apply", "-n", shop, "-f", str(SCALED))

        def everything():
            result = user.run("plan", "--all", "-n", shop)
            assert result.returncode == 0
            assert "hpa-marker  only observes" in result.stdout
            assert f"{shop}/web" in result.stdout
            assert result.stderr.startswith("Planning: ")

        eventually(everything)
    eventually(lambda: cluster.api.get("Deployment", "web", shop)["metadata"]["labels"])
    eventually(has_taken_effect)
    assert cluster.api.get("HorizontalPodAutoscaler", "web", shop)


def test_a_controller_or_a_gateway_that_is_down_never_passes(cluster, user, shop):
    plan = ("plan", "-f", SCALED, "-n", shop)
    with cluster.stopped("hpa-marker"):
        result = user.run(*plan)
        assert result.returncode == 3
        assert "hpa-marker is down" in result.stderr
    result = user.run(*plan, "--gateway", cluster.address("revision"))
    assert result.returncode == 3
    assert "Create Deployment" in result.stdout
    assert "older release" in result.stderr
    eventually(lambda: user.run(*plan).returncode == 0)
