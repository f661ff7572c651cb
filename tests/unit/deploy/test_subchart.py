"""The chart as a dependency of another."""

import json
import shutil

import pytest

from tests.support.deploy import chart
from tests.support.deploy.chart import AS_IN_A_CLUSTER, CHART, of_kind, pod_of, render

DIGEST = f"sha256:{'0' * 64}"


def parent_chart(directory, *dependencies):
    """It has a ServiceAccount of its own, with a name that ours must not take."""
    declared = [{"name": "oarlock", "version": "*"} | each for each in dependencies]
    head = {"apiVersion": "v2", "name": "platform", "version": "7.0.0", "appVersion": "7.0.0"}
    (directory / "Chart.yaml").write_text(json.dumps(head | {"dependencies": declared}))
    (directory / "templates").mkdir()
    account = "{apiVersion: v1, kind: ServiceAccount, metadata: {name: oarlock-cleanup}}"
    (directory / "templates/own.yaml").write_text(account)
    shutil.copytree(CHART, directory / "charts/oarlock")
    return directory


@pytest.fixture(scope="module", params=["oarlock", "myControllers"], ids=["by name", "aliased"])
def as_subchart(request, tmp_path_factory):
    """Renders the parent with values for the subchart, and gives the subchart's objects."""
    key = request.param
    dependency = {"condition": f"{key}.enabled"} | ({"alias": key} if key != "oarlock" else {})
    parent = parent_chart(tmp_path_factory.mktemp("parent"), dependency)

    def objects(values, shared=None):
        everything = render({key: values, "global": shared or {}}, AS_IN_A_CLUSTER, chart=parent)
        own = [obj for obj in everything if obj["metadata"]["name"] == "oarlock-cleanup"]
        assert len(own) == 1
        return [obj for obj in everything if obj not in own]

    return objects


def templates(objects):
    return [each["spec"]["template"] for each in of_kind(objects, "Deployment", "Job")]


def test_a_subchart_installs_what_the_chart_does(as_subchart):
    objects = as_subchart({"enabled": True}, {"anything": {"of": "the parent's"}})
    lasting = [o for o in objects if "helm.sh/hook" not in o["metadata"].get("annotations", {})]
    assert lasting == render()
    assert of_kind(objects, "Job")


def test_a_disabled_chart_installs_nothing_even_with_no_condition(as_subchart):
    assert as_subchart({"enabled": False}) == []
    assert render({"enabled": False}, AS_IN_A_CLUSTER) == []


def test_every_pod_takes_the_parent_s_registry_and_pull_secrets(as_subchart):
    shared = {"imageRegistry": "mirror.test:5000/", "imagePullSecrets": ["a", {"name": "b"}]}
    objects = as_subchart({"defaults": {"image": {"pullSecrets": ["own", "a"]}}}, shared)
    pods = [template["spec"] for template in templates(objects)]
    assert len(pods) == 8
    for pod in pods:
        assert {each["image"] for each in pod["containers"]} == {"mirror.test:5000/oarlock:0.1.0"}
        assert pod["imagePullSecrets"] == [{"name": "own"}, {"name": "a"}, {"name": "b"}]


def test_the_global_registry_replaces_only_a_registry():
    cases = {
        "gateway": ({"repository": "team/oarlock"}, "m.test/team/oarlock:0.1.0"),
        "issuer": ({"repository": "r.test/team/oarlock"}, "m.test/team/oarlock:0.1.0"),
        "revision": ({"repository": "localhost/oarlock"}, "m.test/oarlock:0.1.0"),
        "cpu-boost": ({"repository": "r:5000/oarlock"}, "m.test/oarlock:0.1.0"),
        "observer": ({"repository": "oar.lock", "digest": DIGEST}, f"m.test/oar.lock@{DIGEST}"),
    }
    values = {name: {"image": image} for name, (image, _) in cases.items()}
    objects = render(values | {"global": {"imageRegistry": "m.test"}})
    for name, (_, wanted) in cases.items():
        assert pod_of(objects, name)["containers"][0]["image"] == wanted


def test_common_labels_are_on_every_object_and_pod_and_in_no_selector(as_subchart):
    common = {"team": "core", "tier": "1", "app.kubernetes.io/name": "platform"}
    values = {
        "monitoring": {"serviceMonitor": True, "alerts": True},
        "gateway": {"podLabels": {"tier": "2"}},
    }
    before, after = as_subchart(values), as_subchart(values | {"commonLabels": common})
    for obj in (*after, *templates(after)):
        labels = obj["metadata"]["labels"]
        assert labels.pop("team") == "core"
        if labels["tier"] == "1":
            del labels["tier"]
    assert after == before


def test_a_parent_s_misspelt_setting_is_refused(tmp_path):
    values = {"other": {"cpu-boost": {"settings": {"remove-limts": True}}}}
    parent = parent_chart(tmp_path, {"alias": "other"})
    assert "remove-limts" in chart.helm("template", values=values, chart=parent, check=False).stderr


def test_two_aliases_share_no_object(tmp_path):
    parent = parent_chart(tmp_path, {"alias": "core"}, {"alias": "boost"})
    values = {
        "core": {"components": ["gateway", "hpa-marker"]},
        "boost": {"components": ["cpu-boost"]},
    }
    objects = render(values, AS_IN_A_CLUSTER, chart=parent)
    assert len({(obj["kind"], obj["metadata"]["name"]) for obj in objects}) == len(objects)
    assert len(of_kind(objects, "Job")) == 2
