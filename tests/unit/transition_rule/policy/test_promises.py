"""A policy's promises over random histories, and that the check notices each one being broken."""

import collections

import pytest

from oarlock import Context
from oarlock_transition_rule import evaluator
from oarlock_transition_rule.decide.budget import Budget
from oarlock_transition_rule.decide.policy import zones
from oarlock_transition_rule.decide.policy.gates import Gates
from oarlock_transition_rule.decide.policy.surge import _SurgeStep
from oarlock_transition_rule.decide.policy.zones import ZoneSlots
from oarlock_transition_rule.model.policy.disruption_approvals import ApprovalRule
from tests.support.transition_rule.promises import Broken
from tests.support.transition_rule.random_history import run_history


@pytest.mark.parametrize("seed", [2, 18])
def test_the_promises_hold_and_the_drains_end(seed):
    assert run_history(seed)["passes"]


@pytest.mark.slow
@pytest.mark.timeout(480)
def test_they_do_over_many_histories_that_try_each():
    tally = sum(map(run_history, range(40)), collections.Counter())
    assert min(tally[what] for what in ("passes", "changes of zone", "surges")) >= 20
    assert tally["grants beside unplaced pods"] >= 5


def ignoring(type_, refusal=Gates.refusal):
    def refuse_for_others(self, rule, pod, now):
        return "" if rule.type == type_ else refusal(self, rule, pod, now)

    return Gates, "refusal", refuse_for_others


async def patch_unconditionally(self, obj, patch, *, patch_as_asked=Context.patch, **options):
    return await patch_as_asked(self, obj, patch, **options | {"if_unchanged": False})


ZONES = "one zone|limit|unplaced|cool-down|slot"
FAULTS = {
    "a window is ignored": ("window", ignoring("window")),
    "a freeze is ignored": ("freeze", ignoring("freeze")),
    "an approval never expires": (
        "approval",
        (ApprovalRule, "end_of", lambda self, approval: approval.created_at + 86400),
    ),
    "the limit is ignored": ("limit", (Budget, "shortage", lambda self: "")),
    "down pods are ignored": ("one zone", (ZoneSlots, "_down_pods", lambda self: set())),
    "unplaced pods are ignored": ("unplaced|cool-down", (ZoneSlots, "_unplaced", 0)),
    "every unplaced pod is the turn's own": (
        "unplaced",
        (ZoneSlots, "_others_lost_none", lambda self, turn: True),
    ),
    "there is no cool-down": ("cool-down", (zones, "cool_down_end", lambda turn, _: turn.whole)),
    "a cool-down never ends": ("progress", (zones, "cool_down_end", lambda turn, _: None)),
    "no replacement is awaited": ("surge", (_SurgeStep, "_shortage", lambda *_: "")),
    "the cache grants": (f"{ZONES}|surge", (evaluator, "_grants_or_releases", lambda _: False)),
    "replicas overwrite each other": (f"{ZONES}|surge", (Context, "patch", patch_unconditionally)),
}


@pytest.mark.slow
@pytest.mark.parametrize(("promise", "fault"), FAULTS.values(), ids=FAULTS)
def test_the_histories_notice_that(promise, fault, monkeypatch):
    monkeypatch.setattr(*fault)
    with pytest.raises(Broken, match=f"^({promise}): "):
        list(map(run_history, range(40)))
