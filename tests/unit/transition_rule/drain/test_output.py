"""How the command draws a forecast."""

from oarlock.v1 import transition_pb2 as pb
from oarlock_cli.plan.drain.report import report_of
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


def test_a_reason_stays_text():
    plan = Played(pod_budget(maxUnavailable=0)).add("a", [1]).plan(1)
    plan.pods[0].blocker.reason = "\x1b[2J@everyone\n# [a](b)"
    report = report_of(REQUEST, plan, full=False)
    assert words(plan).isprintable()
    (line,) = (line for line in report.markdown.text().splitlines() if "@everyone" in line)
    assert line.startswith("- `shop/a-0` held by PodDisruptionBudget db: `")
    assert line.endswith("# [a](b)`")
