"""What sets a DisruptionPolicy apart from a PodTransitionRule on the same engine."""

import pytest

from oarlock.sandbox.manifests import Component
from oarlock_transition_rule.decide.plan import Snapshot
from oarlock_transition_rule.decide.policy.enforcement import enforcement_of
from oarlock_transition_rule.model.extensions import Extensions
from oarlock_transition_rule.model.ledger import Ledger
from oarlock_transition_rule.model.names import GUARD_ANNOTATION, GUARD_LABEL
from oarlock_transition_rule.model.namespaces import why_unguarded
from oarlock_transition_rule.model.rule_set import guarded_routes, parse_rule_set
from oarlock_transition_rule.validation import problems, warnings
from tests.support.transition_rule.builders import (
    INVALID_SELECTOR,
    POST,
    budget,
    label_check,
    policy,
    rule_set,
    webhook,
)
from tests.support.transition_rule.gates import between, freeze, window
from tests.support.transition_rule.simulation import Simulation

ALWAYS = {"cron": "* * * * *", "duration": "1h"}
APPROVAL = {"name": "approval", "approval": {"validFor": "8h"}}
SURGE = {"name": "surge", "surge": {}}


def schedule(type_="window", zone="UTC", **period):
    return {"name": type_, type_: {"timeZone": zone, "periods": [period or ALWAYS]}}


def zones(most=1):
    limits = {"podLabel": "zone", "maxUnavailableValue": most, "coolDown": "0"}
    return {"name": "zones", "zoneBudget": limits}


def again(rule, **more):
    return rule | {"name": "again", **more}


def test_rules_run_in_the_order_of_their_types_whatever_the_manifests():
    rules = [SURGE, webhook(), budget(1), zones(), label_check(), APPROVAL, schedule()]
    parsed = parse_rule_set(policy(*rules, schedule("freeze")))
    assert [rule.name for rule in parsed.rules] == ["freeze", *(r["name"] for r in rules[::-1])]


def test_a_pod_that_waits_for_a_person_takes_no_slot_and_asks_no_server():
    sim = Simulation(webhook(), budget(1), APPROVAL, build=policy).add("a")
    sim.run(sim.eviction("a"))
    assert sim.rejection("a").startswith("approval: needs approval")
    assert (sim.ledger.entries[0].slots, sim.asked()) == ([], [])


def test_stage_labels_put_no_pod_before_a_policy():
    sim = Simulation(budget(1), build=policy).add("a").add("b", labels={POST: "1"})
    assert (sim.run(), sim.ledger.entries) == ([], [])
    assert sim.run(sim.eviction("b")) == ["b"]
    assert sim.run(after=200) == []


@pytest.mark.parametrize(
    ("guard", "routes"),
    [("Eviction", {"eviction"}), ("EvictionAndDelete", {"eviction", "delete"}), ("None", set())],
)
def test_only_the_spec_says_what_a_policy_guards(guard, routes):
    obj = policy(guard=guard)
    obj["metadata"]["annotations"][GUARD_ANNOTATION] = "delete"
    assert guarded_routes(obj) == routes


def test_only_a_policys_status_has_uids_and_a_condition():
    old, new = (Simulation(budget(1), build=build).add("a") for build in (rule_set, policy))
    for sim in (old, new):
        sim.run(sim.eviction("a"))
    assert new.detail("a") == old.detail("a") | {"uid": new.uid("a")}
    assert new.status.keys() - old.status.keys() == {"conditions"}


def test_a_status_that_says_nothing_new_is_not_stamped_again():
    sim = Simulation(budget(1), build=policy).add("a")
    sim.run()
    before = sim.status
    sim.run(after=60)
    assert sim.status == before


@pytest.mark.parametrize(("replaced", "holders"), [(False, ["a"]), (True, [])])
def test_a_lost_ledger_gives_a_slot_back_to_its_pod_and_not_to_a_namesake(replaced, holders):
    sim = Simulation(budget(1), build=policy).add("a", "b")
    sim.run(sim.eviction("a"))
    sim.lose_ledger()
    if replaced:
        sim.add("a")  # within the second in which the status was written
    assert sim.run() == holders


BROKEN = {
    "an unknown time zone": ([schedule(zone="Europe/Bärlin")], "[0].window", "time zone"),
    "a range that wraps": ([schedule(cron="0 0 * * sat-sun", duration="1h")], "[0].window", "cron"),
    "six fields": ([schedule(cron="0 0 0 * * *", duration="1h")], "[0].window", "cron"),
    "a cron that never fires": ([schedule(cron="0 0 30 2 *", duration="1h")], "[0].window", "cron"),
    "no duration": ([schedule(cron="0 0 * * *", duration="0s")], "[0].window", "duration"),
    "an end before the start": (
        [schedule("freeze", **{"from": "2027-01-02T00:00", "until": "2027-01-01T00:00"})],
        "[0].freeze",
        "until",
    ),
    "a negative validity": (
        [{"name": "a", "approval": {"validFor": "-1h"}}],
        "[0].approval",
        "-1h",
    ),
    "a second approval": ([APPROVAL, again(APPROVAL)], "[1].approval", "only one"),
    "a second zoneBudget": ([zones(), again(zones())], "[1].zoneBudget", "only one"),
    "a second surge": ([SURGE, again(SURGE)], "[1].surge", "only one"),
    "a filter on an approval": (
        [APPROVAL | {"filter": {"labelSelector": {"matchLabels": {"no": "pod"}}}}],
        "[0].filter",
        "not allowed",
    ),
    "conditions on an approval": (
        [APPROVAL | {"conditions": ["x"]}],
        "[0].conditions",
        "not allow",
    ),
    "a repeated name": ([budget(1), label_check(name="budget")], "[1].name", "already"),
}


@pytest.mark.parametrize(("rules", "field", "words"), BROKEN.values(), ids=BROKEN)
def test_admission_refuses_a_rule_that_would_refuse_every_pod(rules, field, words):
    ((found_field, problem),) = problems(policy(*rules))
    assert (found_field, words in problem) == (f"spec.rules{field}", True), problem

    sim = Simulation(*rules, build=policy).add("a", labels={"zone": "1", "safe": "yes"})
    assert sim.run(sim.eviction("a")) == []
    (enforced,) = sim.status["conditions"]
    assert (enforced["status"], enforced["reason"]) == ("False", "InvalidRule")


@pytest.mark.parametrize("rule", [{"name": "r"}, budget(1, name="r") | {"surge": {}}])
def test_a_stored_rule_with_no_type_or_two_refuses_every_pod(rule):
    sim = Simulation(rule, build=policy).add("a")
    sim.run(sim.eviction("a"))
    assert "needs exactly one" in sim.rejection("a")


def test_a_disabled_rule_may_wait_beside_the_one_in_force():
    obj = policy(APPROVAL, again(APPROVAL, disabled=True))
    assert (list(problems(obj)), [rule.fault for rule in parse_rule_set(obj).rules]) == ([], [""])


def test_periods_count_towards_what_a_policy_may_hold():
    def fields(rules):
        full = {"timeZone": "UTC", "periods": [ALWAYS] * 50}
        obj = policy(*({"name": f"w{n}", "window": full} for n in range(rules)))
        return [field for field, _ in problems(obj)]

    assert (fields(9), fields(10)) == ([], ["spec"])


def test_a_policys_name_must_fit_in_a_label():
    assert not list(problems(policy(name="n" * 63)))
    assert [field for field, _ in problems(policy(name="n" * 64))] == ["metadata.name"]


NOW = 1_800_000_000
ENDED = between(NOW - 60, NOW)
WARNED = {
    "a window that has ended": ([window(ENDED, ENDED)], True, "all its periods have ended"),
    "a window that is open": ([window(ENDED, between(NOW, NOW + 1))], True, ""),
    "a window that will open": ([window(ENDED, between(NOW + 60, NOW + 90))], True, ""),
    "a window that repeats": ([window(ENDED, ALWAYS)], True, ""),
    "a disabled window": ([window(ENDED, disabled=True)], True, ""),
    "a window that is refused": ([window(ENDED, zone="Mars")], True, ""),
    "a freeze that has ended": ([freeze(ENDED)], True, ""),
    "all is well": ([schedule(), APPROVAL, zones("10%"), budget(least="99%"), SURGE], True, ""),
    "surge is off": ([SURGE], False, "the service's setting `surge` is off"),
    "a disabled surge": ([SURGE | {"disabled": True}, budget(0)], False, ""),
    "a limit of 0": ([SURGE, budget(0)], True, "the rule budget has a limit of 0"),
    "a limit of 0%": ([zones("0%"), SURGE], True, "the rule zones has a limit of 0"),
    "all must stay": ([SURGE, budget(least="100%")], True, "the rule budget has a limit of 0"),
    "a limit of 0 with no surge": ([budget(0)], True, ""),
    "a malformed limit": ([SURGE, budget("one")], True, "so the rule holds its pods"),
}


@pytest.mark.parametrize(("rules", "surge", "words"), WARNED.values(), ids=WARNED)
def test_warnings(rules, surge, words):
    found = warnings(policy(*rules), Extensions(), NOW, surge=surge)
    assert [words in each for each in found] == ([True] if words else []), found


def test_a_guard_annotation_that_was_copied_over_draws_a_warning():
    obj = policy(guard="None")
    obj["metadata"]["annotations"][GUARD_ANNOTATION] = "eviction"
    (warning,) = warnings(obj, Extensions(), NOW)
    assert warning.endswith("is ignored: a policy has spec.guard")


ENFORCED = {
    "guarded": (policy(budget(1)), "shop", "enabled", "Guarding"),
    "no label": (policy(budget(1)), "shop", "", "NamespaceNotLabelled"),
    "kube-system": (policy(budget(1)), "kube-system", "enabled", "NamespaceNotLabelled"),
    "Oarlock's own namespace": (policy(budget(1)), "ours", "enabled", "NamespaceNotLabelled"),
    "no guard needs no label": (policy(budget(1), guard="None"), "shop", "", "GuardOff"),
    "a malformed limit": (policy(budget("one")), "shop", "enabled", "InvalidRule"),
    "a broken selector": (policy(selector=INVALID_SELECTOR), "shop", "enabled", "InvalidRule"),
}


@pytest.mark.parametrize(("obj", "namespace", "label", "reason"), ENFORCED.values(), ids=ENFORCED)
def test_enforcement(obj, namespace, label, reason):
    unguarded = why_unguarded(namespace, {"metadata": {"labels": {GUARD_LABEL: label}}}, "ours")
    snapshot = Snapshot(parse_rule_set(obj), Ledger(), [], unguarded=unguarded)
    assert enforcement_of(snapshot).reason == reason


def test_the_chart_keeps_the_guard_out_of_a_namespace_of_aks():
    labels = {GUARD_LABEL: "enabled", "kubernetes.azure.com/managedby": "aks"}
    assert "ever guarded" in why_unguarded("add-on", {"metadata": {"labels": labels}}, "ours")


def undescribed(schema, path=""):
    for name, field in schema.get("properties", {}).items():
        if "description" not in field:
            yield f"{path}.{name}"
        yield from undescribed(field.get("items", field), f"{path}.{name}")


def test_every_field_of_the_new_kinds_has_a_description():
    crds = Component("transition-rule").optional_crds()
    assert len(crds) == 2
    for crd in crds.values():
        schema = crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]
        # The API server describes these itself, and allows no description on metadata.
        assert set(undescribed(schema)) <= {".metadata"}
