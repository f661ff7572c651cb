"""The few lines that open a story. They say what came before what, and never what caused what."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import timedelta
from typing import NamedTuple

from oarlock_cli.client.kinds import NODE
from oarlock_cli.facts.story import node_findings, phrases, pod_findings
from oarlock_cli.facts.story.entries import MADE_FROM_TEMPLATES, Entry, Name
from oarlock_cli.facts.story.findings import (
    Finding,
    Tone,
    Weight,
    at,
    between,
    during,
    repeats,
    runs,
    with_last_message,
)
from oarlock_cli.facts.story.rollouts import Rollout, find_rollouts
from oarlock_cli.output.local_time import LocalTime
from oarlock_cli.output.wording import count

_MOST_FINDINGS = 14


class Summary(NamedTuple):
    findings: list[Finding]
    omitted: int
    """How many more there were."""


def summarize(
    entries: Sequence[Entry], root: Name, times: LocalTime, *, has_changes: bool
) -> Summary:
    """The weightiest findings and, among equals, the latest, in the order of the story.

    `has_changes` says that none of the root's recorded changes is left out of the entries.
    """
    rollouts = find_rollouts(entries, root)
    findings = [
        *(_rollout(rollout, root, times) for rollout in rollouts),
        *_other_changes(entries, root, times),
        *pod_findings.findings(entries, rollouts, root, times),
        *node_findings.conditions(entries, times),
        *_writes(entries, times),
        *_gaps(entries, times),
    ]
    troubled = any(one.entry.warning and _is_of_workload(one.entry) for one in findings)
    if troubled and has_changes and not rollouts and not root.spans_workloads:
        text = "no change to the pod template is recorded in this period"
        findings.insert(0, Finding(entries[0], text, Weight.ESSENTIAL))
    place = {entry: number for number, entry in enumerate(entries)}
    findings.sort(key=lambda one: place[one.entry])
    kept = set(sorted(findings, key=lambda one: one.weight)[-_MOST_FINDINGS:])
    return Summary([one for one in findings if one in kept], len(findings) - len(kept))


def _is_of_workload(entry: Entry) -> bool:
    return entry.source != "gap" and entry.about.kind != NODE.name


def _rollout(rollout: Rollout, root: Name, times: LocalTime) -> Finding:
    entry, images = rollout.entry, phrases.images_of(rollout.entry)
    when = f"{at(entry, times)}{phrases.by(entry)}"
    if rollout.is_first:
        # From a list, it has the images of that later time.
        text = f"created{'' if entry.backfilled else phrases.with_images(images)} {when}"
        return Finding(entry, text, Weight.NOTABLE, Tone.MILESTONE)
    if entry.source == "pod":
        came = [image for image in images if image not in rollout.replaced_images]
        went = phrases.listing(image for image in rollout.replaced_images if image not in images)
        text = f"{'again a' if rollout.returns else 'first'} pod{phrases.with_images(came)} {when}"
        text += f", after pods with {went}" if went else ""
    elif changed := entry.template_changes:
        first, *rest = sorted(changed, key=lambda change: ".metadata." in change.path)
        undone = "rolled back: " if rollout.is_rollback else ""
        text = f"{_whose(entry, root)}{undone}{phrases.changes([first], beside=rest)} {when}"
        text += f"; also {phrases.changes(rest, most=2, beside=[first])}" if rest else ""
    else:
        words = "rolled back to" if rollout.is_rollback else "again" if rollout.returns else "new"
        text = f"{words} {phrases.title(entry.about)}{phrases.with_images(images)} {when}"
    return Finding(entry, text, Weight.ESSENTIAL, Tone.MILESTONE)


def _whose(entry: Entry, root: Name) -> str:
    return "" if entry.about == root else f"{phrases.title(entry.about)} "


def _other_changes(entries: Sequence[Entry], root: Name, times: LocalTime) -> Iterator[Finding]:
    scalings: dict[tuple[Name, str], list[Entry]] = defaultdict(list)
    for entry in entries:
        is_derived = entry.about.kind in MADE_FROM_TEMPLATES and entry.about != root
        if entry.source != "change" or is_derived:
            continue
        whose, when = _whose(entry, root), f"{at(entry, times)}{phrases.by(entry)}"
        told = set(entry.template_changes)
        rest = [c for c in entry.changes if c not in told and not _is_echo(c.path)]
        if entry.is_scaling:
            scalings[entry.about, entry.manager].append(entry)
        elif entry.reason == "changed" and rest:
            yield Finding(entry, f"{whose}{phrases.changes(rest, 4)} {when}", Weight.NOTABLE)
        elif entry.reason == "rollout_stalled":
            text = f"{whose}rollout passed its deadline {when}"
            yield Finding(entry, text, Weight.ESSENTIAL, Tone.BAD)
        elif entry.reason == "rollout_complete":
            yield Finding(entry, f"{whose}rollout complete {when}", Weight.ROUTINE, Tone.GOOD)
        elif entry.reason == "deleted":
            weight = Weight.NOTABLE if whose else Weight.ESSENTIAL
            yield Finding(entry, f"{whose}deleted {when}", weight, Tone.MILESTONE)
        elif entry.reason in ("cordoned", "uncordoned"):
            weight = Weight.ROUTINE if whose else Weight.NOTABLE
            yield Finding(entry, f"{whose}{entry.reason} {when}", weight, Tone.WARN)
        elif entry.reason == "created" and entry.about == root and root.kind == NODE.name:
            yield Finding(entry, f"joined the cluster {when}", Weight.NOTABLE)
        elif entry.reason == "created" and whose:
            yield Finding(entry, f"{whose}created {when}", Weight.ROUTINE)
    for group in scalings.values():
        first = group[0]
        text = f"{_whose(first, root)}{phrases.scaling(group)} {during(group, times)}"
        yield Finding(first, f"{text}{phrases.by(first)}", Weight.NOTABLE)


def _is_echo(path: str) -> bool:
    """Kubernetes taints a node for each bad condition, and for a cordon."""
    return path.startswith("spec.taints[node.kubernetes.io/")


def _writes(entries: Sequence[Entry], times: LocalTime) -> Iterator[Finding]:
    groups: dict[tuple[str, str], list[Entry]] = defaultdict(list)
    for entry in entries:
        if entry.source == "write" and not entry.details.get("routine"):
            groups[entry.manager, phrases.write_of(entry)].append(entry)
    for (controller, verb), writes in groups.items():
        last, objects = writes[-1], {entry.about for entry in writes}
        what = count(len(objects), "object") if len(objects) > 1 else phrases.title(last.about)
        text = f"Oarlock's {controller} {verb} {what} {repeats(writes, times)}"
        text = with_last_message(text, [write.message for write in writes])
        yield Finding(writes[0], text, Weight.NOTABLE)


def _gaps(entries: Sequence[Entry], times: LocalTime) -> Iterator[Finding]:
    # An upgrade can leave a gap for every controller, and most never write to this workload.
    writers = {name for entry in entries if entry.source == "write" for name in (entry.manager, "")}
    gaps = [
        entry
        for entry in entries
        if entry.source == "gap"
        and (entry.about.kind != "Write" or entry.details.get("controller", "") in writers)
    ]
    for run in runs([gap for gap in gaps if gap.reason == "changes_missed"], timedelta()):
        when = between(run[0].time, max(gap.end for gap in run), times)
        only_writes = all(gap.about.kind == "Write" for gap in run)
        text = f"gap {when}: {phrases.missed(run)} may be missing"
        yield Finding(run[0], text, Weight.NOTABLE if only_writes else Weight.ESSENTIAL, Tone.WARN)
    if unread := [gap for gap in gaps if gap.reason != "changes_missed"]:
        when = between(unread[0].time, unread[-1].time, times)
        text = f"gap {when}: {count(len(unread), 'record')} could not be read"
        yield Finding(unread[0], text, Weight.NOTABLE, Tone.WARN)
