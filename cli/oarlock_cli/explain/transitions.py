"""Which pods the transition rules hold, for `oarlock why` on a pod or on a node being drained."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from oarlock.errors import OarlockError
from oarlock.keys import POD, Key
from oarlock.v1 import transition_pb2 as pb
from oarlock_cli.client.session import Session, explained
from oarlock_cli.errors import Unknown
from oarlock_cli.output.page import BAD, BOLD, GOOD, WARN, Page, as_json, count

CONTROLLER = "transition-rule"

_AT_ONCE = 8
_VERDICTS = {
    pb.VERDICT_BLOCKED: ("is held", BAD),
    pb.VERDICT_PENDING: ("awaits a verdict", WARN),
    pb.VERDICT_PASSED: ("has passed", GOOD),
}


@dataclass
class Holds:
    asked: int
    transitions: dict[Key, pb.Transition] = field(default_factory=dict)
    """Of the pods that are in a stage."""
    problems: set[str] = field(default_factory=set)

    def as_json(self) -> list[dict[str, Any]]:
        found = [{"pod": str(k), **as_json(t)} for k, t in sorted(self.transitions.items())]
        return found + [{"error": problem} for problem in sorted(self.problems)]


async def on_node(session: Session, node: str) -> Holds:
    pods = await (await session.kube()).list_leniently(POD, fields=f"spec.nodeName={node}")
    return await on_pods(session, [Key.of(pod.object) for pod in pods])


async def on_pods(session: Session, pods: Sequence[Key]) -> Holds:
    holds, turn = Holds(len(pods)), asyncio.Semaphore(_AT_ONCE)

    async def check(pod: Key) -> None:
        request = pb.CheckRequest(namespace=pod.namespace, pod=pod.name)
        try:
            async with turn:
                answer = await session.ask_service(CONTROLLER, request, pb.CheckResponse)
        except Unknown:  # it has left meanwhile
            return
        except OarlockError as error:
            holds.problems.add(explained(error))
            return
        if answer.transition.verdict in _VERDICTS:
            holds.transitions[pod] = answer.transition

    await asyncio.gather(*map(check, pods))
    return holds


def draw(page: Page, holds: Holds, *, whole_node: bool) -> None:
    for pod, transition in sorted(holds.transitions.items()):
        subject = f"Pod {pod.namespace}/{pod.name}" if whole_node else "It"
        verdict = _VERDICTS[transition.verdict]
        page.blank().line((subject, BOLD), " ", verdict, f" in {transition.stage}")
        page.field("Because", transition.message)
        for state in transition.states:
            for budget in state.budgets:
                page.field(
                    "Budget",
                    f"{budget.rule_name}: {budget.holders} granted, {budget.down} down and "
                    f"{budget.missing} missing of {budget.base}",
                )
    for problem in sorted(holds.problems):
        page.blank().line((f"The transition rules could not be asked: {problem}", BAD))
    if whole_node and not (holds.transitions or holds.problems):
        page.blank().line(
            f"It has {count(holds.asked, 'pod')}, and no transition rule holds any. "
            "A refused eviction is forgotten about two minutes after its last try."
        )
