"""The nodes, their zones, and the pods that are left on one that is cordoned."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Self

import msgspec

from oarlock.keys import POD, Key, Object
from oarlock.kube.client import decode_item
from oarlock.objects import annotations, controller_of, is_terminating, labels
from oarlock_cli.client.session import Session
from oarlock_cli.facts.drains.rule_sets import RuleSet
from oarlock_cli.facts.drains.slots import PodBudget
from oarlock_cli.facts.kept_answers import KeptAnswers
from oarlock_cli.facts.shapes import Condition, Metadata, Shape, condition_of

ZONE_LABEL = "topology.kubernetes.io/zone"

_MIRROR_ANNOTATION = "kubernetes.io/config.mirror"
_RELIST_SECONDS = 5


class _Spec(Shape, frozen=True):
    unschedulable: bool = False


class _Info(Shape, frozen=True):
    kubelet_version: str = ""


class _Status(Shape, frozen=True):
    conditions: tuple[Condition, ...] = ()
    node_info: _Info = _Info()


class _Stored(Shape, frozen=True):
    metadata: Metadata
    spec: _Spec = _Spec()
    status: _Status = _Status()


@dataclass(frozen=True)
class Node:
    name: str
    zone: str = ""
    version: str = ""
    is_cordoned: bool = False
    is_ready: bool = True
    trouble: str = ""
    """Why it is not ready, if it says."""

    @classmethod
    def of(cls, obj: Object) -> Self:
        stored = msgspec.convert(obj, _Stored)
        ready = condition_of(stored.status.conditions, "Ready")
        return cls(
            name=stored.metadata.name,
            zone=stored.metadata.labels.get(ZONE_LABEL, ""),
            version=stored.status.node_info.kubelet_version,
            is_cordoned=stored.spec.unschedulable,
            is_ready=ready.status == "True",
            trouble="" if ready.status == "True" else ready.cause,
        )


@dataclass(frozen=True)
class Turn:
    """A policy lets the pods of one zone go, and holds those of the others."""

    policy: Key
    cool_down_ends: datetime | None


@dataclass(frozen=True)
class Zone:
    """Each node is counted once: one that is cordoned and not ready is among `not_ready`."""

    name: str
    in_service: int
    cordoned: int
    not_ready: int
    held_pods: int
    versions: Sequence[tuple[str, int]]
    """Of the kubelets, the commonest first."""
    turns: Sequence[Turn]

    @property
    def size(self) -> int:
        return self.in_service + self.cordoned + self.not_ready

    @property
    def is_quiet(self) -> bool:
        return not (self.cordoned or self.not_ready or self.held_pods or self.turns)


def zones_of(
    nodes: Iterable[Node], held: Mapping[str, int], rule_sets: Iterable[RuleSet]
) -> list[Zone]:
    """By name, and last the nodes that have no zone. `held` counts pods by node."""
    members, turns = defaultdict(list), defaultdict(list)
    for node in nodes:
        members[node.zone].append(node)
    for each in rule_sets:
        if each.turn and any(rule.node_label == ZONE_LABEL for rule in each.rules):
            turns[each.turn.name].append(Turn(each.key, each.turn.cool_down_ends))
    return [
        Zone(
            name=name,
            in_service=sum(node.is_ready and not node.is_cordoned for node in inside),
            cordoned=sum(node.is_ready and node.is_cordoned for node in inside),
            not_ready=sum(not node.is_ready for node in inside),
            held_pods=sum(held.get(node.name, 0) for node in inside),
            versions=Counter(node.version for node in inside if node.version).most_common(),
            turns=turns[name],
        )
        for name, inside in sorted(members.items(), key=lambda item: (not item[0], item[0]))
    ]


def in_order(nodes: Iterable[Node], held: Mapping[str, int]) -> list[Node]:
    """Those that hold pods, then the cordoned, then those that are not ready, then the rest."""
    return sorted(
        nodes, key=lambda n: (not held.get(n.name), not n.is_cordoned, n.is_ready, n.name)
    )


@dataclass(frozen=True)
class Remainder:
    """What a drain has still to move off a node."""

    pods: int
    terminating: int
    under_budgets: Mapping[Key, int]
    """How many are under each PodDisruptionBudget that allows no eviction now."""


async def remainder_on(
    session: Session, answers: KeptAnswers, node: str, namespace: str, budgets: Sequence[PodBudget]
) -> Remainder:
    answer = await answers.get(
        ("pods on", node, namespace),
        lambda: _pods_on(session, node, namespace),
        seconds=_RELIST_SECONDS,
    )
    return remainder_of(answer.value, budgets)


def remainder_of(pods: Iterable[Object], budgets: Sequence[PodBudget]) -> Remainder:
    to_move = [pod for pod in pods if not _stays(pod)]
    running = [pod for pod in to_move if not is_terminating(pod)]
    full = [budget for budget in budgets if budget.allows_none]
    under = Counter(
        budget.key
        for pod in running
        for budget in full
        if budget.holds(pod["metadata"]["namespace"], labels(pod))
    )
    return Remainder(len(to_move), len(to_move) - len(running), under)


def _stays(pod: Object) -> bool:
    """A drain leaves a DaemonSet's pods and static pods where they are."""
    owner = controller_of(pod) or {}
    return owner.get("kind") == "DaemonSet" or _MIRROR_ANNOTATION in annotations(pod)


async def _pods_on(session: Session, node: str, namespace: str) -> list[Object]:
    """From the API server's cache, which has an index by node. etcd would read every pod."""
    kube = await session.kube()
    resource = await kube.discovery.resolve(POD)
    fields = f"spec.nodeName={node},status.phase!=Succeeded,status.phase!=Failed"
    params = {"fieldSelector": fields, "resourceVersion": "0", "limit": "0"}
    return [
        decode_item(item, resource).object
        async for page in kube.pages(resource, namespace, params, metadata_only=True)
        for item in page.items or ()
    ]
