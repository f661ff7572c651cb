"""Approvals as a root of the policy's key, and their deletion, on the harness."""

from datetime import UTC, datetime

import msgspec
import pytest

from oarlock import Forbidden
from oarlock.context.writing import WritingContext
from oarlock.testing import Harness
from oarlock_transition_rule.controller import TransitionRuleController
from oarlock_transition_rule.model.ledger import Entry, Ledger
from oarlock_transition_rule.model.names import (
    DISRUPTION_APPROVAL,
    LEDGER_ANNOTATION,
    POLICY,
    RULE_SET,
)
from tests.support.cli.user import ROOT
from tests.support.transition_rule.builders import budget, pod, policy
from tests.support.transition_rule.gates import approval, stored_approval
from tests.support.transition_rule.simulation import START

CRDS = sorted((ROOT / "deploy/chart/components/transition-rule/optional-crds").glob("*.yaml"))
POD = pod("a")
POD["metadata"]["uid"] = "uid-a"
HOUR = 3600


def harness(*objects):
    return Harness(
        TransitionRuleController,
        objects=[*CRDS, POD, *objects],
        kinds=[RULE_SET],
        now=datetime.fromtimestamp(START, UTC),
        settings={"approval_retention": "2h"},
    )


KEPT_HOURS = {
    "expired, and kept as a record": ([policy(approval("1h"))], 2),
    "valid for longer than that": ([policy(approval("5h"))], 5),
    "its rule is disabled": ([policy(approval("5h", disabled=True))], 5),
    "its rule is gone": ([policy(budget(1))], 2),
    "its policy is gone": ([], 2),
}


@pytest.mark.parametrize(("policies", "hours"), KEPT_HOURS.values(), ids=KEPT_HOURS)
def test_an_approval_is_deleted_once_it_is_both_expired_and_old(policies, hours):
    with harness(*policies, stored_approval(POD, START), stored_approval(POD, START + 60)) as h:
        h.advance(f"{hours * HOUR - 1}s")
        assert len(h.list(DISRUPTION_APPROVAL)) == 2
        h.advance("2s")
        assert len(h.list(DISRUPTION_APPROVAL)) == 1
        h.advance("1m")
        assert h.list(DISRUPTION_APPROVAL) == []


def test_a_backlog_goes_a_part_at_a_time():
    with harness(*(stored_approval(POD, START - 3 * HOUR) for _ in range(100))) as h:
        assert [len(run.writes) for run in h.advance("1s") if run.writes] == [64, 36]


def test_a_refused_delete_is_reported_and_neither_fails_the_policy_nor_stops_others(monkeypatch):
    kept, other = (stored_approval(POD, START - hours * HOUR) for hours in (4, 3))
    delete = WritingContext.delete

    async def refusing(ctx, obj, **options):
        if obj["metadata"]["name"] == kept["metadata"]["name"]:
            raise Forbidden(403, {"message": "kept for an audit"})
        await delete(ctx, obj, **options)

    with harness(policy(approval()), kept, other) as h:
        with monkeypatch.context() as patch:
            patch.setattr(WritingContext, "delete", refusing)
            h.converge()
        assert len(h.list(DISRUPTION_APPROVAL)) == 1
        assert any("kept for an audit" in item.problem for item in h.attention)
        h.advance("5m1s")
        assert h.list(DISRUPTION_APPROVAL) == []


def test_nothing_is_deleted_under_a_broken_or_a_paused_policy():
    paused = policy(approval(), name="paused")
    paused["metadata"]["annotations"]["oarlock.dev/paused"] = "an audit"
    old = [stored_approval(POD, START - 9 * HOUR, policy=name) for name in ("db", "paused")]
    with harness(policy(approval("soon")), paused, *old) as h:
        h.advance("1m")
        assert len(h.list(DISRUPTION_APPROVAL)) == 2


def test_a_waiting_pod_needs_attention_at_once_and_follows_its_approval():
    waiting = policy(approval())
    ledger = Ledger(entries=[Entry("uid-a", START, requests={"job": START + 600})])
    waiting["metadata"]["annotations"][LEDGER_ANNOTATION] = msgspec.json.encode(ledger).decode()
    with harness(waiting) as h:

        def passed():
            h.converge()
            return h.get(POLICY, "db", "default")["status"]["details"][0]["passed"]

        assert not passed()
        (item,) = (item for item in h.attention if item.about.kind.name == "Pod")
        assert " ".join(item.command) == "oarlock approve a -n default --policy db --uid uid-a"
        given = stored_approval(POD, START)
        h.apply(given)
        assert passed()
        assert item not in h.attention
        h.delete(DISRUPTION_APPROVAL, given["metadata"]["name"], "default")
        assert not passed()
        reasons = [event.reason for event in h.events]
        assert reasons == ["ApprovalNeeded", "ApprovalUsed", "ApprovalNeeded"]
