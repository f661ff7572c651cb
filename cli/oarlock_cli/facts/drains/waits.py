"""Who waits, for what, and on which node."""

import asyncio
import contextlib
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from oarlock.fields import dig
from oarlock.keys import POD, Key, is_name
from oarlock.kube import Forbidden
from oarlock.kube.decoding import Unreadable
from oarlock_cli.client.session import Session
from oarlock_cli.facts.drains.rule_sets import PRE_CHECK, PodVerdict, Rule, RuleSet
from oarlock_cli.facts.kept_answers import KeptAnswers
from oarlock_cli.facts.objects.transitions import split_approve_command

MOST_LOCATED = 200

_READS_AT_ONCE = 8
_SECONDS_BY_UID = 300
"""A pod never changes its node."""
_SECONDS_BY_NAME = 15
"""A StatefulSet's next pod has the same name, and may be on another node."""
_UNTIL_LOCAL = re.compile(r"(?:closed|frozen) until (\d{4}-\d\d-\d\d [\d:]+) (\S+)")
_UNTIL_UTC = re.compile(r"\S+ is cooling down until (\S+Z)")
_TOO_MANY_AWAY = re.compile(
    r"(\d+) of \d+ pods are down, missing or granted, and at most (-?\d+) may be"
)
_TOO_FEW_LEFT = re.compile(
    r"(\d+) of (\d+) pods are available and not granted, and at least (-?\d+) must be"
)
_WAITS_FOR = {
    "freeze": "The end of a freeze",
    "window": "A window",
    "approval": "Approval",
    "labelCheck": "Its labels",
    "zoneBudget": "A slot in its zone",
    "availablePolicy": "A slot",
    "webhook": "An approval server",
    "surge": "A replacement",
}


@dataclass(frozen=True, order=True)
class WaitingPod:
    key: Key
    uid: str
    """Empty under a PodTransitionRule, whose status has only names."""


@dataclass(frozen=True)
class Wait:
    """The pods that one rule holds for one reason."""

    rule_set: Key
    rule: str
    rule_type: str
    stage: str
    reason: str
    pods: Sequence[WaitingPod]
    holders: Sequence[PodVerdict] = ()
    """The pods that have the slots that these wait for."""

    @property
    def needs_approval(self) -> bool:
        return self.rule_type == "approval"

    @property
    def waits_for(self) -> str:
        words = _WAITS_FOR.get(self.rule_type, "A verdict")
        return words if self.stage == PRE_CHECK else f"{words}, in {self.stage}"

    @property
    def unavailable(self) -> int:
        """How many pods use a slot by being down or missing."""
        away, _ = _away_and_limit(self.reason) or (0, 0)
        return max(away - len(self.holders), 0)

    @property
    def until(self) -> datetime | None:
        """When this rule stops holding them, if its reason names a time."""
        with contextlib.suppress(ValueError, OSError, ZoneInfoNotFoundError):
            if found := _UNTIL_LOCAL.fullmatch(self.reason):
                return datetime.fromisoformat(found[1]).replace(tzinfo=ZoneInfo(found[2]))
            if found := _UNTIL_UTC.match(self.reason):
                return datetime.fromisoformat(found[1])
        return None


@dataclass(frozen=True)
class Places:
    nodes: Mapping[Key, str]
    """By pod. One that is gone or on no node is left out."""
    unknown: int = 0
    """How many pods were not looked up, or could not be."""


def waits_in(rule_sets: Iterable[RuleSet]) -> list[Wait]:
    """Those for approval come first, and then the largest."""
    waits = []
    for rule_set in rule_sets:
        alike = defaultdict(list)
        for verdict in rule_set.waiting:
            pod = WaitingPod(Key(rule_set.key.namespace, POD, verdict.name), verdict.uid)
            alike[verdict.rejection, verdict.stage].append(pod)
        for (rejection, stage), pods in alike.items():
            rule = rule_set.rule(rejection.rule_name) or Rule(rejection.rule_name, type="")
            holders = rule_set.holders(rule)
            waits.append(
                Wait(rule_set.key, rule.name, rule.type, stage, rejection.reason, pods, holders)
            )
    return sorted(waits, key=lambda w: (not w.needs_approval, -len(w.pods), w.rule_set, w.pods[0]))


def plain_reason(reason: str) -> str:
    """A refusal without its command to approve, and with a budget's totals said as slots."""
    figures = _away_and_limit(reason)
    if not figures:
        return split_approve_command(reason)[0]
    limit = max(figures[1], 0)
    few = {0: "the budget has no slot", 1: "the only slot is taken", 2: "both slots are taken"}
    words = few.get(limit, f"all {limit:,} slots are taken")
    return _TOO_FEW_LEFT.sub(words, _TOO_MANY_AWAY.sub(words, reason))


def _away_and_limit(reason: str) -> tuple[int, int] | None:
    if found := _TOO_MANY_AWAY.match(reason):
        return int(found[1]), int(found[2])
    if found := _TOO_FEW_LEFT.match(reason):
        left, pods, least = map(int, found.groups())
        return pods - left, pods - least
    return None


async def locate(session: Session, answers: KeptAnswers, waits: Sequence[Wait]) -> Places:
    """Reads the first `MOST_LOCATED` pods one by one, which needs no right to list them."""
    kube, slots = await session.kube(), asyncio.Semaphore(_READS_AT_ONCE)
    pods: dict[Key, WaitingPod] = {}
    for wait in waits:
        for pod in wait.pods:
            pods.setdefault(pod.key, pod)

    async def read(pod: WaitingPod) -> str | None:
        try:
            found = await kube.get(pod.key) if is_name(pod.key.name) else None
        except (Forbidden, Unreadable):
            return None
        is_same = pod.uid in ("", dig(found, "metadata", "uid"))
        return str(dig(found, "spec", "nodeName", default="")) if is_same else ""

    async def node_of(pod: WaitingPod) -> str | None:
        seconds = _SECONDS_BY_UID if pod.uid else _SECONDS_BY_NAME
        async with slots:
            return (await answers.get(("node of", pod), lambda: read(pod), seconds=seconds)).value

    asked = list(pods.values())[:MOST_LOCATED]
    nodes = await asyncio.gather(*map(node_of, asked))
    return Places(
        {pod.key: node for pod, node in zip(asked, nodes, strict=True) if node},
        unknown=len(pods) - len(asked) + nodes.count(None),
    )
