"""Stages, conditions and unavailability functions, from settings and from entry points."""

import pydantic
import pytest

from oarlock.errors import InvalidInput
from oarlock_transition_rule.extension_loader import load_extensions
from oarlock_transition_rule.model.extensions import Extensions
from oarlock_transition_rule.settings import TransitionRuleSettings
from tests.support.transition_rule.builders import budget, label_check
from tests.support.transition_rule.simulation import Simulation

ENTRY_POINTS = f"""
[oarlock.transition_rule.stages]
Backup = {__name__}:is_backing_up
[oarlock.transition_rule.conditions]
first = {__name__}:is_first
[oarlock.transition_rule.unavailability]
warming = {__name__}:is_warming
"""


def is_backing_up(pod):
    return "backup" in pod["metadata"]["annotations"]


def is_first(pod):
    return pod["metadata"]["name"].endswith("-0")


def is_warming(pod):
    seconds = pod["metadata"]["annotations"].get("warming")
    return bool(seconds), seconds and float(seconds)


@pytest.fixture
def installed(tmp_path, monkeypatch):
    (package := tmp_path / "extras-1.0.dist-info").mkdir()
    (package / "METADATA").write_text("Name: extras\nVersion: 1.0\n")
    (package / "entry_points.txt").write_text(ENTRY_POINTS)
    monkeypatch.syspath_prepend(tmp_path)
    return load_extensions({}, {}, {})


def configured(**flags):
    settings = TransitionRuleSettings(**flags)
    return load_extensions(settings.stages, settings.conditions, settings.unavailable_when)


def test_label_selectors_need_no_code():
    extensions = configured(
        stages="{Backup: backup}",
        conditions="{leader: role=leader, canary: canary}",
        unavailable_when="{lagging: 'lag in (high,unknown)'}",
    )
    rule = budget(1, stage="Backup", conditions=["canary", "leader"])
    sim = Simulation(rule, extensions=extensions).add("c", staged=False, labels={"lag": "high"})
    sim.add("a", staged=False, labels={"backup": "1", "role": "leader"})
    assert sim.add("b", staged=False, labels={"backup": "1"}).run() == ["b"]
    assert sim.detail("a")["stage"] == "Backup"
    sim.labels("c")["lag"] = "low"
    assert sim.run() == ["a", "b"]


def test_an_installed_package_adds_a_stage_and_a_condition(installed):
    sim = Simulation(label_check(stage="Backup", conditions=["first"]), extensions=installed)
    assert sim.add("db-0", "db-1", staged=False, annotations={"backup": ""}).run() == ["db-1"]


def test_the_shortest_recheck_delay_wakes_the_rule_set(installed):
    sim = Simulation(budget(2), extensions=installed).add("asking")
    for name, seconds in (("a", "30"), ("b", "7")):
        sim.add(name, staged=False, annotations={"warming": seconds})
    assert (sim.run(), sim.plan.wake_at) == ([], sim.now + 7)


@pytest.mark.parametrize("seconds", ["inf", "1e300", "nan"])
def test_a_recheck_delay_that_no_timer_can_hold_becomes_a_day(installed, seconds):
    sim = Simulation(budget(1), extensions=installed)
    sim.add("a", staged=False, annotations={"warming": seconds}).run()
    assert sim.plan.wake_at == sim.now + 86400


def test_a_name_may_be_registered_once(installed):
    with pytest.raises(InvalidInput, match="the name first is registered twice"):
        configured(conditions="{first: a=b}")
    with pytest.raises(InvalidInput, match="PreCheck is built in"):
        configured(stages="{PreCheck: a=b}")


@pytest.mark.parametrize(
    ("group", "what"), [("conditions", "condition"), ("unavailability", "unavailability function")]
)
def test_an_extension_that_raises_holds_pods_with_its_error(group, what):
    extensions = Extensions(**{"conditions": {"x": bool}, group: {"x": lambda pod: pod["oops"]}})
    sim = Simulation(budget(1, conditions=["x"]), extensions=extensions).add("a")
    assert sim.run() == []
    assert sim.rejection("a") == f"budget: the {what} x failed: KeyError: 'oops'"


def test_a_stage_that_raises_for_one_pod_holds_that_pod_alone():
    extensions = Extensions(stages={"Backup": lambda pod: pod["metadata"]["annotations"]["backup"]})
    sim = Simulation(budget(1, stage="Backup"), extensions=extensions).add("a", staged=False)
    assert sim.add("b", staged=False, annotations={"backup": "1"}).run() == ["b"]
    assert "the stage Backup failed: KeyError: 'backup'" in sim.rejection("a")


@pytest.mark.parametrize("text", ["leader", "{a: ''}", "{a: 'b in'}", "{a: [b]}", "{"])
def test_a_malformed_setting_is_refused(text):
    with pytest.raises(pydantic.ValidationError):
        configured(conditions=text)


def test_rule_types_can_be_switched_off():
    skipped = TransitionRuleSettings(skip_rule_types="availablePolicy, webhook").skip_rule_types
    sim = Simulation(budget(0), label_check(), skipped_types=skipped).add("a")
    sim.run()
    assert sim.rejection("a").startswith("labels: ")
