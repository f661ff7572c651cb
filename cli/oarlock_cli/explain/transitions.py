"""For `why`: draws which pods the transition rules hold."""

from oarlock.v1 import transition_pb2 as pb
from oarlock_cli.client import hints
from oarlock_cli.facts.objects.transitions import (
    VERDICTS,
    PodTransitions,
    describe_budgets,
    describe_none_held,
    split_approve_command,
)
from oarlock_cli.options import ClientOptions
from oarlock_cli.output.page import BAD, BOLD, COMMAND, GOOD, WARN, Page, Part

_STYLES = {pb.VERDICT_BLOCKED: BAD, pb.VERDICT_PENDING: WARN, pb.VERDICT_PASSED: GOOD}


def draw(page: Page, found: PodTransitions, options: ClientOptions, *, whole_node: bool) -> None:
    for pod, transition in sorted(found.transitions.items()):
        subject = f"Pod {pod.namespace}/{pod.name}" if whole_node else "It"
        verdict = VERDICTS[transition.verdict], _STYLES[transition.verdict]
        page.blank().line((subject, BOLD), " ", verdict, f" in {transition.stage}")
        draw_reason(page, options, "Because", transition.message)
        for budget in describe_budgets(transition):
            page.field("Budget", budget)
    for problem in sorted(found.problems):
        page.blank().line((f"The transition rules could not be asked: {problem}", BAD))
    if whole_node and not (found.transitions or found.problems):
        page.blank().line(describe_none_held(found))


def draw_reason(page: Page, options: ClientOptions, label: str, *parts: Part) -> None:
    """A field, with each command that approves taken out and put below, whole, to be pasted."""
    styled = [(part, "") if isinstance(part, str) else part for part in parts]
    page.field(label, *((split_approve_command(text)[0], style) for text, style in styled))
    for text, _ in styled:
        for command in split_approve_command(text)[1]:
            page.unwrapped("  ", (hints.any_command(options, command.split()), COMMAND))
