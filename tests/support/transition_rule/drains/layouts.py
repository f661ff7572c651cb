"""Seeded random namespaces to drain: workloads on nodes, rule sets and PodDisruptionBudgets."""

import random
from dataclasses import dataclass, field

from tests.support.transition_rule import builders as build
from tests.support.transition_rule.gates import approval, between, every, freeze, window
from tests.support.transition_rule.surging import SURGE
from tests.support.transition_rule.zoning import zone_budget

NODES = ("node-1", "node-2", "node-3")
SURGING = "web"
"""The one Deployment that surges. No other's rule set selects it."""


@dataclass
class Seat:
    """Where one pod runs, and in what state: ready, unready or pending."""

    node: str
    state: str
    safe: bool


@dataclass
class Layout:
    drained: list[str]
    workloads: list[dict] = field(default_factory=list)
    seats: dict[str, list[Seat]] = field(default_factory=dict)
    """By the label `app`."""
    holders: list[dict] = field(default_factory=list)
    """The rule sets and the PodDisruptionBudgets."""


def random_layout(seed, approval_url):
    dice = random.Random(seed)
    layout = Layout(sorted(dice.sample(NODES, dice.choices([1, 2, 3], [3, 8, 1])[0])))
    apps = ["a", "b", "c"][: dice.randint(1, 3)]
    for app in apps:
        kind = dice.choice(["Deployment", "StatefulSet", "StatefulSet", "ReplicaSet"])
        _add(dice, layout, app, build.workload(kind, app, dice.randint(2, 5)))
    if dice.random() < 0.25:
        _add(dice, layout, "bare", build.pod("bare", {"app": "bare"}))
    layout.holders += _rule_sets(dice, apps, approval_url)
    layout.holders += _pod_budgets(dice, apps)
    if dice.random() < 0.3:
        web = build.workload("Deployment", SURGING, dice.randint(1, 3), {"tier": SURGING})
        _add(dice, layout, SURGING, web, trouble=0)
        rules = [SURGE, *[build.budget(1)] * dice.randint(0, 1)]
        layout.holders.append(build.policy(*rules, name=SURGING, selector=_of(SURGING)))
        layout.holders.append(build.pod_budget(SURGING, _of(SURGING), maxUnavailable=0))
    if dice.random() < 0.1:
        _add(dice, layout, "job", build.job("job", 1), trouble=0)
        layout.workloads[-1]["spec"]["template"]["metadata"]["labels"]["tier"] = "job"
        layout.seats["job"][0].node = layout.drained[0]
        layout.holders.append(build.pod_budget("job", _of("job"), maxUnavailable=1))
    return layout


def _add(dice, layout, app, manifest, trouble=1):
    layout.workloads.append(manifest)
    layout.seats[app] = [
        Seat(
            dice.choice(NODES),
            dice.choices(["ready", "unready", "pending"], [30, 2 * trouble, trouble])[0],
            safe=dice.random() < 0.75,
        )
        for _ in range(manifest["spec"].get("replicas", 1))
    ]


def _of(app):
    return {"matchLabels": {"app": app}}


def _rule_sets(dice, apps, approval_url):
    def selector():
        return dice.choice([None, None, _of(dice.choice(apps))])

    def budget():
        return dice.choice(
            [
                build.budget(dice.choice([1, 1, 2, 3, "34%"])),
                build.budget(least=dice.choice([1, "50%"])),
            ]
        )

    def some(*choices):
        return [rule for rule, chance in choices if dice.random() < chance]

    found = []
    for name, server in (("first", 0.3), ("second", 0))[: dice.randint(0, 2)]:
        rules = some(
            (budget(), 0.9), (build.label_check(), 0.3), (build.webhook(approval_url), server)
        )
        guard = dice.choices(["eviction", "eviction,delete", "delete"], [6, 1, 1])[0]
        found.append(build.rule_set(*rules, name=name, guard=guard, selector=selector()))
    for name in ("first", "second")[: dice.choice([0, 1, 1, 2])]:
        zones = zone_budget(dice.choice([1, 2, "100%"]), dice.choice(["0s", "1h"]))
        rules = some(
            (budget(), 0.4),
            (zones, 0.6),
            (approval(), 0.3),
            (window(every("* * * * *", "1h")), 0.2),
            (freeze(between("2020-01-01", "2999-01-01")), 0.1),
        )
        guard = dice.choices(["Eviction", "None"], [8, 1])[0]
        found.append(build.policy(*rules, name=name, guard=guard, selector=selector()))
    return [each for each in found if each["spec"]["rules"]]


def _pod_budgets(dice, apps):
    def limit():
        spec = dice.choice(
            [
                {"maxUnavailable": dice.choice([1, 1, 2, "30%", "50%", 0])},
                {"minAvailable": dice.choice([1, 1, 2, "30%", "50%", "60%"])},
            ]
        )
        return spec | ({"unhealthyPodEvictionPolicy": "AlwaysAllow"} if dice.random() < 0.3 else {})

    shared = dice.random() < 0.35
    own = [app for app in apps if dice.random() < (0.1 if shared else 0.7)]
    budgets = [build.pod_budget(app, _of(app), **limit()) for app in own]
    return [*budgets, build.pod_budget("shared", **limit())] if shared else budgets
