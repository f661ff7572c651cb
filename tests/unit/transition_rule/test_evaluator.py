"""What the evaluator adds to the pure decisions: the context's clock, and the log."""

from datetime import UTC, datetime

from structlog.testing import capture_logs

from oarlock import Context, Key
from oarlock_transition_rule.evaluator import Evaluator
from oarlock_transition_rule.model.names import RULE_SET, SKIP_ANNOTATION
from tests.support.transition_rule.builders import label_check
from tests.support.transition_rule.simulation import START, Simulation


class PodCache:
    cached = True

    def __init__(self, pods):
        self._pods = pods

    async def read(self, query, *, live=False):
        return list(self._pods.values())


async def evaluate(evaluator, sim):
    ctx = Context(
        Key("shop", RULE_SET, "db"),
        PodCache(sim.pods),
        writer=None,
        clock=lambda: datetime.fromtimestamp(sim.now, UTC),
    )
    return await evaluator.evaluate(ctx, sim.obj)


def evaluator_for(sim):
    return Evaluator(kube=None, environment=sim.environment, approvals=None)


async def test_the_time_comes_from_the_context():
    sim = Simulation(label_check()).add("a")
    evaluation = await evaluate(evaluator_for(sim), sim)
    assert evaluation.now == evaluation.plan.staged_pods[0].entry.since == START


async def test_a_malformed_skip_annotation_is_logged_once():
    sim = Simulation(label_check()).add("a", annotations={SKIP_ANNOTATION: "{"}).add("b")
    evaluator = evaluator_for(sim)
    with capture_logs() as logs:
        for _ in range(2):
            await evaluate(evaluator, sim)
    assert [(line["event"], line["pod"]) for line in logs] == [
        ("malformed skip annotation skips nothing", "a")
    ]
