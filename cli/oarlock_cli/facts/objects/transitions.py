"""Which pods the transition rules hold, for a pod or for a node being drained."""

import asyncio
import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from oarlock.errors import OarlockError
from oarlock.keys import POD, Key
from oarlock.v1 import transition_pb2 as pb
from oarlock_cli.client.remedies import describe_with_remedy
from oarlock_cli.client.session import Session
from oarlock_cli.errors import DoesNotExist
from oarlock_cli.output.wording import count

CONTROLLER = "transition-rule"

_CHECKS_AT_ONCE = 8
_APPROVE = re.compile(
    r"(?<=needs approval): (oarlock approve \S+ -n \S+ --policy \S+ --uid [\w-]+)"
)
VERDICTS = {
    pb.VERDICT_BLOCKED: "is held",
    pb.VERDICT_PENDING: "awaits a verdict",
    pb.VERDICT_PASSED: "has passed",
}


@dataclass
class PodTransitions:
    """What transition-rule says about some pods."""

    pod_count: int
    transitions: dict[Key, pb.Transition] = field(default_factory=dict)
    """Of the pods that are in a stage."""
    problems: set[str] = field(default_factory=set)
    """Why it could not be asked about others."""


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
        if answer.transition.verdict in VERDICTS:
            found.transitions[pod] = answer.transition

    await asyncio.gather(*map(check, pods))
    return found


def split_approve_command(text: str) -> tuple[str, list[str]]:
    """A reason without the commands that approve, and those commands."""
    return _APPROVE.sub("", text), _APPROVE.findall(text)


def wanted_approvals(text: str) -> list[tuple[str, str]]:
    """The policy and the pod's UID of each approval that a reason asks for."""
    commands = (command.split() for command in _APPROVE.findall(text))
    return [(policy, uid) for *_, policy, _, uid in commands]


def describe_budgets(transition: pb.Transition) -> list[str]:
    # Rules of different rule sets may share a name.
    several = len(transition.states) > 1
    return [
        (f"{state.kind} {state.name}, ".lstrip() if several else "") + describe_budget(budget)
        for state in transition.states
        for budget in state.budgets
    ]


def describe_none_held(found: PodTransitions) -> str:
    """For a node."""
    return (
        f"It has {count(found.pod_count, 'pod')}, and no transition rule holds any. "
        "A refused eviction is forgotten about two minutes after its last try."
    )


def describe_budget(budget: pb.Budget) -> str:
    """Only the figures: a refusal's message has the names."""
    return (
        f"{budget.rule_name}: of {count(budget.base, 'pod')}, {budget.holders} with a slot, "
        f"{budget.down} down and {budget.missing} missing"
    )
