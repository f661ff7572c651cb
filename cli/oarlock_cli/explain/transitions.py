"""Which pods the transition rules hold, for `oarlock why` on a pod or on a node being drained."""

import asyncio
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from oarlock.errors import OarlockError
from oarlock.keys import POD, Key
from oarlock.v1 import transition_pb2 as pb
from oarlock_cli.client import hints
from oarlock_cli.client.remedies import describe_with_remedy
from oarlock_cli.client.session import Session
from oarlock_cli.errors import DoesNotExist
from oarlock_cli.options import ClientOptions
from oarlock_cli.output.page import BAD, BOLD, COMMAND, GOOD, WARN, Page, Part
from oarlock_cli.output.report import as_json
from oarlock_cli.output.wording import count

CONTROLLER = "transition-rule"

_CHECKS_AT_ONCE = 8
_APPROVE = re.compile(
    r"(?<=needs approval): (oarlock approve \S+ -n \S+ --policy \S+ --uid [\w-]+)"
)
_VERDICTS = {
    pb.VERDICT_BLOCKED: ("is held", BAD),
    pb.VERDICT_PENDING: ("awaits a verdict", WARN),
    pb.VERDICT_PASSED: ("has passed", GOOD),
}


@dataclass
class PodTransitions:
    """What transition-rule says about some pods."""

    pod_count: int
    transitions: dict[Key, pb.Transition] = field(default_factory=dict)
    """Of the pods that are in a stage."""
    problems: set[str] = field(default_factory=set)
    """Why it could not be asked about others."""

    def as_json(self) -> list[dict[str, Any]]:
        pods = [
            {"pod": str(pod), **as_json(transition)}
            for pod, transition in sorted(self.transitions.items())
        ]
        return pods + [{"error": problem} for problem in sorted(self.problems)]


async def check_node(session: Session, node: str) -> PodTransitions:
    kube = await session.kube()
    pods = await kube.list_leniently(POD, fields=f"spec.nodeName={node}")
    return await check_pods(session, [Key.of(pod.object) for pod in pods])


async def check_pods(session: Session, pods: Sequence[Key]) -> PodTransitions:
    found = PodTransitions(len(pods))
    slots = asyncio.Semaphore(_CHECKS_AT_ONCE)

    async def check(pod: Key) -> None:
        request = pb.CheckRequest(namespace=pod.namespace, pod=pod.name)
        try:
            async with slots:
                answer = await session.ask_service(CONTROLLER, request, pb.CheckResponse)
        except DoesNotExist:  # it has left meanwhile
            return
        except OarlockError as error:
            found.problems.add(describe_with_remedy(error))
            return
        if answer.transition.verdict in _VERDICTS:
            found.transitions[pod] = answer.transition

    await asyncio.gather(*map(check, pods))
    return found


def draw(page: Page, found: PodTransitions, options: ClientOptions, *, whole_node: bool) -> None:
    for pod, transition in sorted(found.transitions.items()):
        subject = f"Pod {pod.namespace}/{pod.name}" if whole_node else "It"
        verdict = _VERDICTS[transition.verdict]
        page.blank().line((subject, BOLD), " ", verdict, f" in {transition.stage}")
        draw_reason(page, options, "Because", transition.message)
        for state in transition.states:
            for budget in state.budgets:
                # Rules of different rule sets may share a name.
                of = f"{state.kind} {state.name}, ".lstrip() if len(transition.states) > 1 else ""
                page.field("Budget", of + _describe_budget(budget))
    for problem in sorted(found.problems):
        page.blank().line((f"The transition rules could not be asked: {problem}", BAD))
    if whole_node and not (found.transitions or found.problems):
        page.blank().line(
            f"It has {count(found.pod_count, 'pod')}, and no transition rule holds any. "
            "A refused eviction is forgotten about two minutes after its last try."
        )


def draw_reason(page: Page, options: ClientOptions, label: str, *parts: Part) -> None:
    """A field, with each command that approves taken out and put below, whole, to be pasted."""
    styled = [(part, "") if isinstance(part, str) else part for part in parts]
    page.field(label, *((_APPROVE.sub("", text), style) for text, style in styled))
    for text, _ in styled:
        for command in _APPROVE.findall(text):
            page.unwrapped("  ", (hints.any_command(options, command.split()), COMMAND))


def _describe_budget(budget: pb.Budget) -> str:
    """Only the figures: a refusal's message has the names."""
    return (
        f"{budget.rule_name}: of {count(budget.base, 'pod')}, {budget.holders} with a slot, "
        f"{budget.down} down and {budget.missing} missing"
    )
