"""Whether a plan passes. One that has not looked at everything never does."""

from oarlock.errors import OarlockError
from oarlock_cli.errors import AccessDenied, NoAnswer
from oarlock_cli.output.wording import count
from oarlock_cli.plan.facts import Plan, Refusal, Step

ABSENCES = {"down": "is down", "too-old": "is too old to take part"}
"""The parts that leave a controller's work out of the forecast, in words."""


def refusals(plan: Plan) -> list[Refusal]:
    """The API server's, then the controllers'."""
    given = {each.object for each in plan.inputs}
    found = [
        Refusal(remark.object, remark.field, remark.message, controller="", already=False)
        for each in plan.inputs
        for remark in each.remarks
        if remark.type == "refusal"
    ]
    for step in (step for step in plan.steps if step.final):
        for remark in (remark for remark in step.remarks if remark.type == "refusal"):
            already = _is_old(plan, step) and remark.object not in given
            refusal = Refusal(remark.object, remark.field, remark.message, step.controller, already)
            if refusal not in found:
                found.append(refusal)
    return found


def failures(plan: Plan) -> list[Step]:
    """The last runs that fail, and that do so for the inputs' sake."""
    return [
        step
        for step in plan.steps
        if step.final and step.outcome == "retry" and not _is_old(plan, step)
    ]


def faults(plan: Plan) -> list[str]:
    """What it has found wrong, in a few words each."""
    numbers = {
        "refusal": sum(not refusal.already for refusal in refusals(plan)),
        "loop": len(plan.loops),
        "failing reconcile": len(failures(plan)),
    }
    return [count(number, noun) for noun, number in numbers.items() if number]


def gap(plan: Plan) -> OarlockError | None:
    """Why it may have missed something, as the error that gives the exit code."""
    causes = [
        f"{controller.name} {ABSENCES[controller.part]}"
        for controller in plan.controllers
        if controller.affected and controller.part in ABSENCES
    ]
    if unanswered := sum(each.unanswered for each in plan.inputs):
        causes.append(f"the API server could not check {count(unanswered, 'object')}")
    if plan.limit:
        causes.append(plan.limit)
    causes += plan.warnings
    if causes:
        return NoAnswer(f"the plan is incomplete: {'; '.join(causes)}")
    if kinds := sorted({each.kind for each in plan.hidden}):
        return AccessDenied(f"the plan is incomplete: you may not read {', '.join(kinds)}")
    return None


def _is_old(plan: Plan, step: Step) -> bool:
    return step.pending and bool(plan.inputs)
