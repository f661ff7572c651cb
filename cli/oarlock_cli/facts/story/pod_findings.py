"""What a summary says of the pods: how they failed, or that they came up."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from datetime import timedelta

from oarlock_cli.facts.story import phrases
from oarlock_cli.facts.story.entries import Entry, Name
from oarlock_cli.facts.story.findings import (
    Finding,
    Tone,
    Weight,
    at,
    repeats,
    runs,
    with_last_message,
)
from oarlock_cli.facts.story.rollouts import Rollout
from oarlock_cli.output.local_time import LocalTime
from oarlock_cli.output.wording import count

_EPISODE_ENDS_AFTER = timedelta(hours=2)
_NEW_FOR = timedelta(days=1)
_AFTERMATH = timedelta(minutes=10)
"""A pod's lesser troubles this close to its failure are not told beside it."""
_ECHOES = ("BackOff", "Failed", "FailedScheduling", "Evicted")
"""The Warning Events that say again what a pod's own records do."""
_REMOVALS = ("evicted", "disrupted")
"""These are done to a pod, whatever its template."""
_ENDS = ("succeeded", "failed", "terminating", "deleted")
_READINESS = ("created", "ready", "not_ready", *_ENDS)

_Failures = Sequence[tuple[Entry, str]]
"""Each record that tells of one, with the words for it."""


def findings(
    entries: Sequence[Entry], rollouts: Sequence[Rollout], root: Name, times: LocalTime
) -> Iterator[Finding]:
    failures = list(_failures(entries))
    yield from _episodes(entries, failures, rollouts, root, times)
    yield from _outcomes(entries, failures, rollouts, times)
    yield from _warning_events(entries, failures, times)


def _episodes(
    entries: Sequence[Entry],
    failures: _Failures,
    rollouts: Sequence[Rollout],
    root: Name,
    times: LocalTime,
) -> Iterator[Finding]:
    rollout_of = {uid: rollout for rollout in rollouts for uid in rollout.pods}
    containers = {entry.container for entry in entries if entry.source == "pod"} - {""}
    groups: dict[tuple[str, Rollout | None, str, Name | None], list[Entry]] = defaultdict(list)
    for entry, words in failures:
        if entry.container and len(containers) > 1:
            words += f" in container {entry.container}"
        if entry.reason in _REMOVALS:  # one finding for a drain, however many workloads it meets
            groups[words, None, "", None].append(entry)
        else:
            owner = entry.owner if root.spans_workloads else None
            groups[words, rollout_of.get(entry.uid), entry.namespace, owner].append(entry)
    for (words, rollout, _, owner), group in groups.items():
        *earlier, latest = runs(group, _EPISODE_ENDS_AFTER)
        for episode in filter(None, ([entry for run in earlier for entry in run], latest)):
            who = _who(episode, rollout, owner, times) + phrases.in_namespaces(episode, root)
            yield _episode(episode, f"{who} {words}", times)


def _episode(episode: Sequence[Entry], words: str, times: LocalTime) -> Finding:
    first, pods = episode[0], {entry.uid for entry in episode}
    start, end = times.short(first.time), times.short(episode[-1].time)
    when = f"from {start}" if len(episode) > 1 and not first.found_late else at(first, times)
    notes = [f"{len(episode)} times"] if len(episode) > len(pods) else []
    notes += [f"the last at {end}"] if end != start else []
    text = f"{when}, {words}" + (f" ({', '.join(notes)})" if notes else "")
    if first.reason != "not_ready":
        text = with_last_message(text, [phrases.message_of(entry) for entry in episode])
    lesser = first.reason in ("not_ready", "disrupted")
    return Finding(first, text, Weight.NOTABLE if lesser else Weight.ESSENTIAL, Tone.BAD)


def _failures(entries: Sequence[Entry]) -> Iterator[tuple[Entry, str]]:
    warnings = [entry for entry in entries if entry.source == "pod" and entry.warning]
    evictions = {entry.uid: entry for entry in warnings if entry.reason == "evicted"}
    warnings = [entry for entry in warnings if not _is_part_of(evictions.get(entry.uid), entry)]
    explained = {
        (entry.uid, _period(entry) + step)
        for entry in warnings
        if _cause(entry)
        for step in (-1, 0, 1)
    }
    for entry in warnings:
        words = _cause(entry)
        if not words and (entry.uid, _period(entry)) not in explained:
            words = _symptom(entry)
        if words:
            yield entry, words


def _is_part_of(eviction: Entry | None, entry: Entry) -> bool:
    """An eviction stops the containers, which is no second failure."""
    if not eviction or entry.seq <= eviction.seq or entry.details.get("reason") == "OOMKilled":
        return False
    return abs(entry.time - eviction.time) < _AFTERMATH


def _period(entry: Entry) -> int:
    return int(entry.time.timestamp() // _AFTERMATH.total_seconds())


def _cause(entry: Entry) -> str:
    match entry.reason:
        case "container_terminated":
            return phrases.exit_of(entry)
        case "container_waiting" if entry.details.get("reason") != "CrashLoopBackOff":
            return phrases.wait_of(entry)
        case "unschedulable":
            return "could not be scheduled"
        case "evicted":
            return f"evicted by the {entry.details.get('by', 'cluster')}"
        case "resize_failed":
            return "could not be resized"
    return ""


def _symptom(entry: Entry) -> str:
    match entry.reason:
        case "failed" if entry.status != "Terminating":
            return "failed"
        case "disrupted":
            return f"disrupted ({entry.details.get('reason', 'no reason given')})"
        case "not_ready":
            return "turned not ready"
        case "container_waiting":
            return phrases.wait_of(entry)
    return ""


def _who(
    episode: Sequence[Entry], rollout: Rollout | None, owner: Name | None, times: LocalTime
) -> str:
    first, pods = episode[0], {entry.uid for entry in episode}
    if rollout and first.time - rollout.time < _NEW_FOR:
        return f"{len(pods)} of {_pods_of(rollout, first, times)}"
    if len(pods) == 1:
        return phrases.title(first.about)
    return count(len(pods), "pod") + (f" of {phrases.title(owner)}" if owner and owner.name else "")


def _pods_of(rollout: Rollout, told_with: Entry, times: LocalTime) -> str:
    """They are new only until the next rollout, whose pods they must not be taken for."""
    number = len(rollout.pods)
    if rollout.replaced and told_with.time >= rollout.replaced and told_with.time > rollout.time:
        return f"{count(number, 'pod')} of the earlier rollout ({times.short(rollout.time)})"
    return count(number, "pod" if rollout.is_first else "new pod")


def _outcomes(
    entries: Sequence[Entry], failures: _Failures, rollouts: Sequence[Rollout], times: LocalTime
) -> Iterator[Finding]:
    """For each rollout, how many of its pods came up, unless their failure tells more."""
    causes = [entry for entry, _ in failures if _cause(entry)]
    failed = {entry.uid for entry in causes}
    died = {entry.uid for entry in causes if entry.reason == "container_terminated"}
    ready = {entry.uid: entry for entry in reversed(entries) if entry.is_a("pod", "ready")}
    # Any pod that exits cleanly when it is told to stop ends in the phase Succeeded.
    done = {e.uid: e for e in entries if e.is_a("pod", "succeeded") and e.status != "Terminating"}
    for rollout in rollouts:
        if not rollout.pods or not died.isdisjoint(rollout.pods):
            continue
        oldest = next(iter(rollout.pods.values()))
        up = [ready[uid] for uid in rollout.pods if uid in ready]
        if oldest.owner.kind == "Job" or not up:
            up = [done[uid] for uid in rollout.pods if uid in done] or up
        first = min(up, key=lambda one: one.time, default=oldest)
        text = f"from {times.short(first.time)}, {len(up)} of {_pods_of(rollout, first, times)}"
        tone = Tone.GOOD if len(up) == len(rollout.pods) else Tone.PLAIN
        if first.reason == "succeeded":
            yield Finding(first, f"{text} succeeded", Weight.NOTABLE, tone)
        elif up and not rollout.is_first:
            yield Finding(first, f"{text} became ready", Weight.NOTABLE, tone)
        elif not up and failed.isdisjoint(rollout.pods):
            yield Finding(first, f"{text} seen ready", Weight.ESSENTIAL, Tone.WARN)


def _warning_events(
    entries: Sequence[Entry], failures: _Failures, times: LocalTime
) -> Iterator[Finding]:
    """Those that tell something new, such as a failed mount or an exceeded quota."""
    failed = {entry.about for entry, _ in failures}
    nodes_told = any(entry.is_a("change", "node_condition") for entry in entries)
    without_metrics = {e.about for e in entries if e.is_a("event", "FailedGetResourceMetric")}
    groups: dict[tuple[str, str], list[Entry]] = defaultdict(list)
    for entry in entries:
        echo = entry.reason in _ECHOES and entry.about in failed
        echo |= entry.reason == "NodeNotReady" and nodes_told
        echo |= entry.reason == "FailedComputeMetricsReplicas" and entry.about in without_metrics
        if entry.source == "event" and entry.warning and not echo:
            groups[entry.about.kind, entry.reason].append(entry)
    for (kind, reason), group in groups.items():
        objects = {entry.about for entry in group}
        noun = "pod" if kind == "Pod" else kind
        who = count(len(objects), noun) if len(objects) > 1 else phrases.title(group[0].about)
        text = f"Event {reason} for {who} {repeats(group, times)}"
        text = with_last_message(text, [entry.message for entry in group])
        yield Finding(group[0], text, Weight.NOTABLE, Tone.WARN)


def still_unready(entries: Sequence[Entry]) -> Counter[str]:
    """The pods that were last seen neither ready nor finished, counted by their status."""
    # Their times come from several clocks, so the order of arrival is the true one.
    pods = sorted((entry for entry in entries if entry.source == "pod"), key=lambda one: one.seq)
    status = {entry.uid: entry.status for entry in pods}
    state = {entry.uid: entry.reason for entry in pods if entry.reason in _READINESS}
    over = {entry.uid for entry in pods if entry.reason in _ENDS}
    # In a pod that is running, the one that waits is a debug container.
    waiting = {e.uid for e in pods if e.reason == "container_waiting" and e.status != "Running"}
    return Counter(
        status[uid] or "unknown"
        for uid in sorted((state.keys() | waiting) - over)
        if state.get(uid) != "ready"
    )
