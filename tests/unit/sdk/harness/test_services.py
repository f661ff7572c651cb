"""The manual's Reloader and the five services, unchanged, in the harness."""

import re
import sys
from datetime import timedelta
from pathlib import Path
from types import ModuleType

import pytest
import yaml

from oarlock.objects import condition, labels
from oarlock.testing import Harness
from oarlock_cpu_boost.controller import CpuBoostController
from oarlock_cpu_boost.model.cpu import Amounts
from oarlock_cpu_boost.model.marks import MARK, Marks
from oarlock_hpa_marker.controller import HpaMarkerController
from oarlock_observer.controller import ObserverController
from oarlock_revision.controller import RevisionController
from oarlock_transition_rule.controller import TransitionRuleController
from tests.support.harness.objects import config_map, deployment, pod
from tests.support.revision.builders import revision

ROOT = Path(__file__).parents[4]
EXAMPLES = ROOT / "deploy/examples"


def example(service):
    return [ROOT / f"deploy/chart/components/{service}/crd.yaml", EXAMPLES / f"{service}.yaml"]


def from_the_manual(page, name):
    """The module that the page's example with this name makes."""
    blocks = re.findall(r"(?s)```python\n(.*?)```", (ROOT / "docs/develop" / page).read_text())
    module = ModuleType(name.lower())
    exec(next(block for block in blocks if name in block), vars(module))
    return module


@pytest.fixture
def reloader(monkeypatch):
    module = from_the_manual("writing-a-controller.md", "Reloader")
    monkeypatch.setitem(sys.modules, "reloader", module)
    return module.Reloader


def test_the_manuals_test_passes_as_written(reloader):
    name = "test_it_rolls_the_deployment_when_the_data_changes"
    getattr(from_the_manual("testing-a-controller.md", name), name)()


def test_the_manuals_reloader(reloader):
    web = deployment("web", annotations={"example.com/reload-on": "settings"})
    h = Harness(reloader, objects=[web, deployment("other")])

    [run] = h.converge()
    assert (run.outcome, run.summary) == ("terminal", "there is no ConfigMap settings")

    h.apply(config_map("settings", {"a": "1"}))
    h.converge()
    h.patch("ConfigMap", "settings", "default", {"metadata": {"labels": {"a": "b"}}})
    assert h.converge() == []

    h.apply(config_map("settings", {"a": "2"}))
    assert [write.reason for write in h.check("default/web")] == ["settings changed"] * 2
    assert list(h.writes[1].changes) == ["spec.template.metadata.annotations.example.com/checksum"]
    assert h.get("Deployment", "web")["metadata"]["generation"] == 3


def test_the_manuals_reloader_takes_part_in_a_plan(reloader):
    web = deployment("web", annotations={"example.com/reload-on": "settings"})
    h = Harness(reloader, objects=[web, config_map("settings", {"a": "1"})])
    h.converge()

    forecast = h.plan(config_map("settings", {"a": "2"}))
    [refusal] = h.plan(delete=["default/ConfigMap/settings"]).remarks

    assert (refusal.type, refusal.message) == ("refusal", "there is no ConfigMap settings")
    h.apply(config_map("settings", {"a": "2"}))
    [real] = [write for run in h.converge() for write in run.writes]
    assert [(write.key, write.body) for write in forecast.writes] == [(real.key, real.body)]


def test_hpa_marker_labels_a_target_and_withdraws_the_label():
    with Harness(HpaMarkerController, objects=EXAMPLES / "hpa-marker.yaml") as h:
        run = h.reconcile("default/web")
        assert str(run.key) == "default/Deployment.apps/web"
        assert labels(h.get("Deployment", "web")) == {h.controller.settings.label: "true"}
        assert h.converge() == []  # it said that it had converged

        h.delete("HorizontalPodAutoscaler", "web")
        assert [write.verb for write in h.check()] == ["apply", "apply"]
        assert labels(h.get("Deployment", "web")) == {}


def test_revision_makes_and_repairs_its_children_which_go_with_it():
    settings = {"digest-resolution": "none"}
    crd, hello = example("revision")
    template = yaml.safe_load(hello.read_text())["spec"]["template"]
    by_hand = revision("hello", **template["metadata"], **template["spec"])
    with Harness(RevisionController, objects=[crd, by_hand], settings=settings) as h:
        h.converge()
        made = [write.key.kind.name for write in h.writes if write.verb == "create"]
        assert sorted(made) == ["Deployment", "HorizontalPodAutoscaler", "Service"]
        assert condition(h.get("Revision", "hello"), "Ready")["status"] == "Unknown"

        [service] = h.list("Service")
        h.delete("Service", service["metadata"]["name"])
        h.converge()
        assert [each["spec"] for each in h.list("Service")] == [service["spec"]]

        h.delete("Revision", "hello")
        assert len(h.check("default/hello")) >= 5
        assert h.list("Deployment") == h.list("Service") == []


def test_cpu_boost_reverts_a_pod_when_its_time_is_up():
    def cpu():
        return h.get("Pod", "hello")["spec"]["containers"][0]["resources"]["requests"]["cpu"]

    with Harness(CpuBoostController, objects=example("cpu-boost")) as h:
        marks = Marks(h.now, {"app": Amounts(100, None)}).encode()
        boosted = pod("hello", {"app": "hello", MARK: "hello"}, {MARK: marks}, ready=False)
        boosted["spec"]["containers"][0]["resources"] = {"requests": {"cpu": "200m"}}
        h.apply(boosted)

        h.advance("119s")
        assert cpu() == "200m"
        assert h.get("StartupCPUBoost", "hello")["status"]["activeContainerBoosts"] == 1

        h.advance(timedelta(seconds=1))
        assert cpu() == "100m"
        assert h.get("Pod", "hello")["spec"]["containers"][0]["image"]
        assert MARK not in labels(h.get("Pod", "hello"))
        assert "resize" in [write.subresource for write in h.check()]


def test_transition_rule_holds_its_rule_set_until_the_pods_are_released():
    pods = [pod(f"hello-{number}", {"app": "hello"}) for number in range(3)]
    with Harness(TransitionRuleController, objects=[*example("transition-rule"), *pods]) as h:
        h.converge()
        rule_set = h.get("PodTransitionRule", "hello")
        assert rule_set["status"]["targets"] == ["hello-0", "hello-1", "hello-2"]
        assert all(each["metadata"]["annotations"] for each in h.list("Pod"))

        h.delete("PodTransitionRule", "hello")
        assert h.get("PodTransitionRule", "hello")["metadata"]["deletionTimestamp"]
        h.check("default/hello")
        assert h.get("PodTransitionRule", "hello") is None
        assert not any("annotations" in each["metadata"] for each in h.list("Pod"))


@pytest.fixture
def switch_interval():
    """The observer sets it for its whole process."""
    before = sys.getswitchinterval()
    yield
    sys.setswitchinterval(before)


def test_the_observer_follows_the_feed_into_its_database(tmp_path, switch_interval):
    settings = {"database": tmp_path / "history.db"}
    with Harness(ObserverController, objects=[pod("web")], settings=settings) as h:
        h.converge()
        h.patch("Pod", "web", "default", {"status": {"phase": "Succeeded"}})
        version = h.get("Pod", "web")["metadata"]["resourceVersion"]

        run = h.reconcile("default/web")

        assert h.plan(pod("planned")).runs == []
        assert run.summary == f"the history is complete up to resourceVersion {version}"
