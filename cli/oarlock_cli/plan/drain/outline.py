"""What to say of a drain's forecast, and in what order, whichever way it is drawn."""

import collections
import shlex
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import UTC
from typing import Literal, NamedTuple

from google.protobuf.timestamp_pb2 import Timestamp

from oarlock.v1 import transition_pb2 as pb
from oarlock_cli.output.wording import count

Tone = Literal["ok", "warn", "bad", "plain", "quiet"]

NEEDS_FLAGS = "The drain needs these flags"

_MOST_NAMES = 12
_MOST_WAVES = 10

_WAITS_FOR = {
    pb.DRAIN_CAUSE_PERSON: "waits for a person, under",
    pb.DRAIN_CAUSE_APPROVAL_SERVER: "waits for an approval server, under",
}


class Remark(NamedTuple):
    words: str
    refusal: str = ""
    """What the eviction would be told."""


@dataclass(frozen=True)
class Group:
    """Pods of which the same can be said."""

    pods: Sequence[str]
    more: str
    """Words for the pods that are folded away, if any."""
    remarks: Sequence[Remark]


@dataclass(frozen=True)
class Section:
    title: str
    tone: Tone
    groups: Sequence[Group] = ()
    sentences: Sequence[str] = ()


@dataclass(frozen=True)
class Outline:
    headline: str
    tone: Tone
    summary: str
    sections: Sequence[Section]
    command: str
    """The drain that was planned. Empty if kubectl cannot do just that."""


def outline_of(request: pb.PlanDrainRequest, plan: pb.PlanDrainResponse, *, full: bool) -> Outline:
    pods = collections.defaultdict(list)
    for pod in plan.pods:
        pods[pod.outcome].append(pod)
    sections = [
        Section("Blocked for good", "bad", _groups(pods[pb.DRAIN_OUTCOME_BLOCKS], full)),
        Section(
            "Not checked",
            "warn",
            _groups(pods[pb.DRAIN_OUTCOME_UNCHECKED], full),
            [f"{gap.message[:1].upper()}{gap.message[1:]}." for gap in plan.gaps],
        ),
        Section("Warnings", "warn", sentences=plan.warnings),
        *_waves(plan, full),
        Section("Left on the nodes", "quiet", _groups(pods[pb.DRAIN_OUTCOME_STAYS], full)),
        Section("Assumed", "quiet", sentences=plan.assumptions),
    ]
    words = {
        pb.DRAIN_OUTCOME_AT_ONCE: "could go at once",
        pb.DRAIN_OUTCOME_WAITS: "would wait",
        pb.DRAIN_OUTCOME_BLOCKS: "would never go",
        pb.DRAIN_OUTCOME_STAYS: "would be left",
        pb.DRAIN_OUTCOME_UNCHECKED: "not checked",
    }
    counts = ", ".join(f"{len(pods[key])} {text}" for key, text in words.items() if pods[key])
    return Outline(
        *_headline(request, plan, len(pods[pb.DRAIN_OUTCOME_BLOCKS])),
        f"{count(len(plan.pods), 'pod')}: {counts}." if plan.pods else "",
        [section for section in sections if section.groups or section.sentences],
        _command(request, plan),
    )


def _headline(
    request: pb.PlanDrainRequest, plan: pb.PlanDrainResponse, blocked: int
) -> tuple[str, Tone]:
    nodes = " and ".join(plan.nodes) if len(plan.nodes) <= 2 else count(len(plan.nodes), "node")
    drain = f"The drain of {nodes}"
    if request.namespace:
        drain = f"In the namespace {request.namespace}, the drain of {nodes}"
    if blocked:
        return f"{drain} would never end: {count(blocked, 'pod')} would block it.", "bad"
    if plan.gaps:
        return f"{drain} could not be wholly checked.", "warn"
    if not plan.waves:
        return f"{drain} has no pod to evict.", "ok"
    when = f", not before {_time(plan.not_before)}" if plan.HasField("not_before") else ""
    approvals = {hold.cause for pod in plan.pods for hold in pod.waits} & _WAITS_FOR.keys()
    condition = ", if its pods are approved" if approvals else ""
    return f"{drain} would end in {count(plan.waves, 'wave')}{when}{condition}.", "ok"


def _waves(plan: pb.PlanDrainResponse, full: bool) -> list[Section]:
    """Unless `full`, the waves of a long drain's end are shown as one."""
    last = plan.waves if full else min(plan.waves, _MOST_WAVES)
    waves = collections.defaultdict(list)
    for pod in plan.pods:
        if pod.wave:
            waves[min(pod.wave, last)].append(pod)
    sections = []
    for number, pods in sorted(waves.items()):
        is_folded = number == last < plan.waves
        title = f"Waves {number} to {plan.waves}" if is_folded else f"Wave {number}"
        if pods[0].HasField("not_before"):
            title += f", not before {_time(pods[0].not_before)}"
        sections.append(Section(title, "plain", _groups(pods, full)))
    return sections


def _groups(pods: Iterable[pb.DrainPod], full: bool) -> list[Group]:
    """Those that go at once come first."""
    names = collections.defaultdict(list)
    for pod in sorted(pods, key=lambda pod: pod.outcome):
        remarks = [_refusal(hold, _WAITS_FOR.get(hold.cause, "waits for")) for hold in pod.waits]
        if pod.outcome == pb.DRAIN_OUTCOME_AT_ONCE:
            remarks = [Remark("at once")]
        if pod.HasField("blocker"):
            remarks = [_refusal(pod.blocker, "held by")]
        names[(*remarks, *map(Remark, pod.notes))].append(f"{pod.namespace}/{pod.name}")
    return [_group(alike, remarks, full) for remarks, alike in names.items()]


def _refusal(hold: pb.DrainHold, lead: str) -> Remark:
    rule = f", rule {hold.rule}" if hold.rule else ""
    return Remark(f"{lead} {hold.kind} {hold.name}{rule}:", hold.reason)


def _group(names: Sequence[str], remarks: Sequence[Remark], full: bool) -> Group:
    if full or len(names) <= _MOST_NAMES:
        return Group(names, "", remarks)
    return Group(names[:_MOST_NAMES], f"and {len(names) - _MOST_NAMES} more", remarks)


def _time(moment: Timestamp) -> str:
    return f"{moment.ToDatetime(UTC):%Y-%m-%d %H:%M} UTC"


def _command(request: pb.PlanDrainRequest, plan: pb.PlanDrainResponse) -> str:
    if request.namespace or not plan.kubectl_flags:
        return ""
    words = [
        "kubectl",
        "drain",
        *(["-l", request.node_selector] if not request.nodes else plan.nodes),
    ]
    if request.pod_selector:
        words += ["--pod-selector", request.pod_selector]
    return shlex.join([*words, *plan.kubectl_flags])
