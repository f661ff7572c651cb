"""How the command draws a forecast, and what it says when it gets none."""

import pytest

from oarlock.v1 import gateway_pb2
from oarlock.v1 import transition_pb2 as pb
from oarlock_cli.client.session import Session
from oarlock_cli.errors import NoAnswer
from oarlock_cli.options import ClientOptions
from oarlock_cli.plan.drain.report import plan_drain, report_of
from tests.support.transition_rule.builders import pod_budget
from tests.support.transition_rule.drains.played import Played

REQUEST = pb.PlanDrainRequest(nodes=["node-1"])


def words(plan, full=False):
    return " ".join(report_of(REQUEST, plan, full=full).page.text().plain.split())


def test_a_long_drain_is_folded_unless_all_is_asked_for():
    plan = Played(pod_budget(maxUnavailable=1)).add("a", [1] * 30).plan(1)
    assert "would end in 30 waves. 30 pods: 1 could go at once, 29 would wait." in words(plan)
    assert "Waves 10 to 30" in words(plan)
    assert "and 9 more" in words(plan)
    assert "Wave 30 shop/a-9 waits for PodDisruptionBudget db" in words(plan, full=True)


@pytest.mark.parametrize(
    ("listed", "message"),
    [("revision", "plans drains, and is not installed"), ("transition-rule", "no replica of")],
)
async def test_a_service_that_is_absent_is_told_from_one_that_is_down(monkeypatch, listed, message):
    async def overview(_):
        return gateway_pb2.OverviewResponse(controllers=[{"name": listed}])

    monkeypatch.setattr(Session, "overview", overview)
    with pytest.raises(NoAnswer, match=message):
        await plan_drain(Session(ClientOptions(gateway="127.0.0.1:1")), REQUEST, full=False)


def test_a_reason_stays_text():
    plan = Played(pod_budget(maxUnavailable=0)).add("a", [1]).plan(1)
    plan.pods[0].blocker.reason = "\x1b[2J@everyone\n# [a](b)"
    report = report_of(REQUEST, plan, full=False)
    assert words(plan).isprintable()
    (line,) = (line for line in report.markdown.text().splitlines() if "@everyone" in line)
    assert line.startswith("- `shop/a-0` held by PodDisruptionBudget db: `")
    assert line.endswith("# [a](b)`")
