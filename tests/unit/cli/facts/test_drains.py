"""What the Drains page makes of rule sets, budgets and nodes."""

from datetime import UTC, datetime

import msgspec
import pytest

from oarlock import pause
from oarlock.keys import Key
from oarlock.v1 import transition_pb2 as pb
from oarlock_cli.facts.controller_state import Doubt
from oarlock_cli.facts.drains.guard import caveat_of
from oarlock_cli.facts.drains.nodes import ZONE_LABEL, Node, in_order, remainder_of, zones_of
from oarlock_cli.facts.drains.rule_sets import RuleSet
from oarlock_cli.facts.drains.slots import PodBudget, Slots
from oarlock_cli.facts.drains.waits import Wait, plain_reason, waits_in
from oarlock_transition_rule.model.names import GUARD_LABEL
from oarlock_transition_rule.model.namespaces import why_unguarded
from tests.support.transition_rule.builders import SELECTED, budget, pod_budget, policy, rule_set
from tests.support.transition_rule.gates import approval


def not_enforced(reason):
    return {"type": "Enforced", "status": "False", "reason": reason, "message": "why"}


def stored(manifest, **status):
    metadata = manifest["metadata"] | {"namespace": "shop", "generation": 1}
    return manifest | {"metadata": metadata, "status": {"observedGeneration": 1, **status}}


def held(name, rule, reason="full"):
    return {"name": name, "passed": False, "rejectInfo": [{"ruleName": rule, "reason": reason}]}


def paused(obj):
    return obj | {"metadata": obj["metadata"] | {"annotations": {pause.ANNOTATION: "x"}}}


POLICY, GUARDING = stored(policy()), stored(rule_set(guard="delete, Eviction"))
UNLABELLED = {"metadata": {"name": "shop"}}
LABELLED = {"metadata": {"labels": {GUARD_LABEL: "enabled"}}}
CAVEATS = {
    "a policy": (POLICY, LABELLED, "", None, ""),
    "a guarding rule set": (GUARDING, LABELLED, "unknown", None, ""),
    "only deletes": (stored(rule_set(guard="delete")), LABELLED, "", "allowed", "say eviction"),
    "guard: None": (POLICY | {"spec": {"guard": "None"}}, LABELLED, "", "allowed", "is None"),
    "no label": (GUARDING, UNLABELLED, "down", "allowed", "lacks the label"),
    "no label, says its status": (
        stored(policy(), conditions=[not_enforced("NamespaceNotLabelled")]),
        None,
        "",
        "allowed",
        "lacks the label",
    ),
    "a namespace that cannot be read": (GUARDING, None, "", "judged", "was not checked"),
    "observing": (paused(POLICY), LABELLED, "observing", "allowed", "only observes"),
    "not installed": (POLICY, LABELLED, "absent", "allowed", "not installed"),
    "down": (POLICY, LABELLED, "down", "refused", "transition-rule is down"),
    "a paused controller": (POLICY, LABELLED, "paused", "refused", "transition-rule is paused"),
    "a paused namespace": (POLICY, paused(LABELLED), "", "refused", "namespace is paused: x"),
    "a paused policy": (paused(POLICY), LABELLED, "", "refused", "object is paused: x"),
    "an invalid rule": (
        stored(policy(), conditions=[not_enforced("InvalidRule")]),
        LABELLED,
        "",
        "judged",
        "not enforced as written: why",
    ),
    "edited": (
        stored(policy(), observedGeneration=0),
        LABELLED,
        "",
        "judged",
        "not been evaluated",
    ),
}


@pytest.mark.parametrize(
    ("obj", "namespace", "cause", "evictions", "words"), CAVEATS.values(), ids=CAVEATS
)
def test_a_rule_set_says_when_its_rules_do_not_decide(obj, namespace, cause, evictions, words):
    caveat = caveat_of(RuleSet.of(obj), namespace, Doubt(cause, "") if cause else None, "ours")
    assert (caveat and caveat.evictions) == evictions
    assert words in (caveat.words if caveat else "")


@pytest.mark.parametrize("name", ["shop", "ours", "kube-system"])
@pytest.mark.parametrize(
    "labels",
    [
        {GUARD_LABEL: "enabled"},
        {GUARD_LABEL: "true"},
        {GUARD_LABEL: "enabled", "kubernetes.azure.com/managedby": "aks"},
    ],
)
def test_the_page_and_the_service_agree_on_which_namespaces_are_guarded(name, labels):
    found = RuleSet.of(GUARDING | {"metadata": GUARDING["metadata"] | {"namespace": name}})
    namespace = {"metadata": {"labels": labels}}
    caveat = caveat_of(found, namespace, None, "ours")
    assert bool(caveat) == bool(why_unguarded(name, namespace, "ours"))


def test_a_status_of_the_wrong_shape_is_refused_with_its_path():
    with pytest.raises(msgspec.ValidationError, match=r"status\.details\[0\]\.passed"):
        RuleSet.of(stored(policy(), details=[{"name": "a", "passed": "yes"}]))


def test_pods_that_wait_alike_are_grouped_and_approvals_come_first():
    details = [
        held("a", "budget"),
        held("b", "budget"),
        held("c", "on-call", "needs approval"),
        held("d", "off"),
        {"name": "e", "passed": True, "passedRules": ["budget", "on-call"]},
        {"name": "f", "passed": False, "stage": "PostCheck"},
    ]
    rules = (budget(1), approval(), approval(name="off", disabled=True))
    waits = waits_in([RuleSet.of(stored(policy(*rules), details=details))])
    assert [(wait.waits_for, [pod.key.name for pod in wait.pods]) for wait in waits] == [
        ("Approval", ["c"]),
        ("A slot", ["a", "b"]),
        ("A verdict", ["d"]),
        ("A verdict, in PostCheck", ["f"]),
    ]
    assert [[each.name for each in wait.holders] for wait in waits] == [[], ["e"], [], []]


@pytest.mark.parametrize(
    ("reason", "until"),
    [
        ("closed until 2027-01-11 22:00 Europe/Berlin", (21, 0, 0)),
        ("frozen until 2027-01-11 08:30:15 UTC", (8, 30, 15)),
        ("zone-1 is cooling down until 2027-01-11T21:10:00Z", (21, 10, 0)),
        ("closed, and no period lies ahead", None),
        ("closed until 2027-01-11 22:00 Mars/Olympus", None),
        ("closed until 2027-01-11 22:00 ../zone", None),
        ("closed until 2027-13-11 22:00 UTC", None),
    ],
)
def test_the_end_of_a_wait_is_read_from_its_reason(reason, until):
    wait = Wait(Key.of(stored(policy())), "rule", "window", "PreCheck", reason, [])
    assert wait.until == (until and datetime(2027, 1, 11, *until, tzinfo=UTC))


@pytest.mark.parametrize(
    ("reason", "plain", "unavailable"),
    [
        (
            "1 of 4 pods are down, missing or granted, and at most 1 may be: a holds a slot",
            "the only slot is taken: a holds a slot",
            1,
        ),
        (
            "6 of 9 pods are available and not granted, and at least 6 must be",
            "all 3 slots are taken",
            3,
        ),
        (
            "2 of 2 pods are available and not granted, and at least 5 must be",
            "the budget has no slot",
            0,
        ),
        ("zone-1 has not recovered yet", "zone-1 has not recovered yet", 0),
    ],
)
def test_a_budgets_totals_are_said_as_slots(reason, plain, unavailable):
    wait = Wait(Key.of(POLICY), "rule", "availablePolicy", "PreCheck", reason, [])
    assert (plain_reason(reason), wait.unavailable) == (plain, unavailable)


@pytest.mark.parametrize(
    ("figures", "limit_free_excess"),
    [
        ({"max_unavailable": 3, "holders": 1}, (3, 2, 0)),
        ({"max_unavailable": 9, "min_available": 7, "missing": 1}, (2, 1, 0)),
        ({"max_unavailable": 1, "down": 2, "holders": 1}, (1, 0, 2)),
        ({"max_unavailable": 9, "min_available": 20}, (0, 0, 0)),
        ({"max_unavailable": 1 << 62, "min_available": -5}, (9, 9, 0)),
    ],
    ids=["room", "the stricter limit", "over the limit", "never any room", "beyond its pods"],
)
def test_slots_follow_from_both_limits(figures, limit_free_excess):
    slots = Slots.of(pb.Budget(base=9, **figures))
    assert (slots.limit, slots.free, slots.excess) == limit_free_excess


def test_a_pod_budget_tells_evicted_pods_from_those_that_are_down():
    status = {"expectedPods": 6, "desiredHealthy": 3, "currentHealthy": 4, "disruptionsAllowed": 1}
    evicted = {"a": "2027-01-11T21:10:00Z"}
    found = PodBudget.of(stored(pod_budget(), **status, disruptedPods=evicted))
    assert (found.slots, found.slots.free) == (Slots(pods=6, limit=3, granted=1, down=1), 1)
    assert (found.leaving, found.allows_none) == (("a",), False)


@pytest.mark.parametrize(
    "status",
    [
        {},
        {"expectedPods": 2, "desiredHealthy": 1, "disruptionsAllowed": 1, "observedGeneration": 0},
    ],
    ids=["bare pods", "edited"],
)
def test_a_pod_budget_that_refuses_every_eviction_has_no_free_slot(status):
    found = PodBudget.of(stored(pod_budget(), currentHealthy=2, **status))
    assert (found.slots.free, found.allows_none) == (0, True)


@pytest.mark.parametrize(
    ("selector", "allowed", "held_pods"),
    [
        ({"matchLabels": SELECTED}, 0, 1),
        ({"matchLabels": SELECTED}, 1, 0),
        ({}, 0, 2),
        (None, 0, 0),
        ({"matchExpressions": [{"key": "tier", "operator": "Near"}]}, 0, 0),
    ],
    ids=["full", "room", "selects all", "selects none", "invalid"],
)
def test_what_is_left_on_a_node_is_what_a_drain_would_move(selector, allowed, held_pods):
    manifest = pod_budget() | {"spec": {"selector": selector}}
    pod_budgets = [PodBudget.of(stored(manifest, disruptionsAllowed=allowed))]
    differences = [
        {},
        {"labels": {}},
        {"namespace": "other"},
        {"deletionTimestamp": "2027-01-11T21:10:00Z"},
        {"ownerReferences": [{"kind": "DaemonSet", "controller": True}]},
        {"annotations": {"kubernetes.io/config.mirror": "1"}},
    ]
    pods = [{"metadata": {"namespace": "shop", "labels": SELECTED} | each} for each in differences]
    left = remainder_of(pods, pod_budgets)
    assert (left.pods, left.terminating, sum(left.under_budgets.values())) == (4, 1, held_pods)


NODES = [
    Node("a", "west"),
    Node("b", "west", is_ready=False),
    Node("c", "west", is_cordoned=True, is_ready=False),
    Node("d", "east", is_cordoned=True),
    Node("e"),
]


def test_nodes_that_need_a_look_come_first():
    assert [node.name for node in in_order(NODES, {"e": 1})] == ["e", "c", "d", "b", "a"]


def test_a_zone_counts_each_node_once_and_has_only_the_turns_of_its_label():
    def turn_of(name, label):
        rule = {"name": "zones", "zoneBudget": {"nodeLabel": label}}
        return RuleSet.of(stored(policy(rule, name=name), zone={"name": "east"}))

    zones = zones_of(NODES, {"d": 3}, [turn_of("zones", ZONE_LABEL), turn_of("racks", "rack")])
    assert [(z.name, z.in_service, z.cordoned, z.not_ready, z.held_pods) for z in zones] == [
        ("east", 0, 1, 0, 3),
        ("west", 1, 0, 2, 0),
        ("", 1, 0, 0, 0),
    ]
    assert [[turn.policy.name for turn in zone.turns] for zone in zones] == [["zones"], [], []]


def test_a_node_that_has_never_reported_is_not_ready():
    assert Node.of({"metadata": {"name": "new"}}) == Node("new", is_ready=False)
