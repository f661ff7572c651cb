"""What a rule set's reconcile tells a plan, beside its writes."""

from collections.abc import Iterator

from oarlock import Object, Remark
from oarlock.objects import is_terminating
from oarlock_transition_rule import validation
from oarlock_transition_rule.decide.plan import Evaluation


def refusals(rule_set: Object | None) -> Iterator[Remark]:
    """Admission has not seen a rule set whose namespace or CRD comes in the same plan."""
    if rule_set and not is_terminating(rule_set):
        for field, problem in validation.problems(rule_set):
            yield Remark.refusal(field, problem)


def on_evaluation(evaluation: Evaluation) -> Iterator[Remark]:
    plan = evaluation.plan
    asking = {staged.held_by for staged in plan.staged_pods if staged.awaits_approval}
    for rule in sorted(filter(None, asking)):
        yield Remark.end(f"the rule {rule} would ask its approval server, which a plan does not")
    if plan.moves:
        yield Remark.end(
            "Kubernetes would start or stop a pod for each that is released or returned"
        )
