"""What a summary says of the pods: how they failed, or that they came up."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from datetime import timedelta

from oarlock_cli.explain.story import phrases
from oarlock_cli.explain.story.entries import Entry, Name
from oarlock_cli.explain.story.findings import Finding, Weight, repeats, runs
from oarlock_cli.explain.story.rollouts import Rollout
from oarlock_cli.output.local_time import LocalTime
from oarlock_cli.output.page import BAD, GOOD, WARN
from oarlock_cli.output.wording import count

_EPISODE_ENDS_AFTER = timedelta(hours=2)
_NEW_FOR = timedelta(days=1)
_AFTERMATH = timedelta(minutes=10)
"""A pod's lesser troubles this close to its failure are not told beside it."""
_LONGEST_MESSAGE = 160
_ECHOES = ("BackOff", "Failed", "FailedScheduling", "Evicted")
"""The Warning Events that say again what a pod's own records do."""
_READINESS = ("created", "ready", "not_ready", "succeeded", "failed", "terminating", "deleted")


def failures(
    entries: Sequence[Entry], rollouts: Sequence[Rollout], root: Name, times: LocalTime
) -> Iterator[Finding]:
    rollout_of = {uid: rollout for rollout in rollouts for uid in rollout.pods}
    groups: dict[tuple[str, Rollout | None, Name | None], list[Entry]] = defaultdict(list)
    for entry, words in _failures(entries):
        owner = entry.owner if root.kind == "Node" else None
        groups[words, rollout_of.get(entry.uid), owner].append(entry)
    for (words, rollout, owner), group in groups.items():
        *earlier, latest = runs(group, _EPISODE_ENDS_AFTER)
        for episode in filter(None, ([entry for run in earlier for entry in run], latest)):
            first, pods = episode[0], {entry.uid for entry in episode}
            when = f"{'from' if len(episode) > 1 else 'at'} {times.short(first.time)}"
            text = f"{when}, {_who(episode, rollout, owner)} {words}"
            last = times.short(episode[-1].time)
            notes = [f"{len(episode)} times"] if len(episode) > len(pods) else []
            notes += [f"the last at {last}"] if last != times.short(first.time) else []
            text += f" ({', '.join(notes)})" if notes else ""
            said = "" if first.reason == "not_ready" else first.details.get("message")
            text = phrases.with_message(text, said, _LONGEST_MESSAGE)
            lesser = first.reason in ("not_ready", "disrupted")
            yield Finding(first, text, Weight.NOTABLE if lesser else Weight.ESSENTIAL, BAD)


def _failures(entries: Sequence[Entry]) -> Iterator[tuple[Entry, str]]:
    warnings = [entry for entry in entries if entry.source == "pod" and entry.warning]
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


def _who(episode: Sequence[Entry], rollout: Rollout | None, owner: Name | None) -> str:
    pods = {entry.uid: entry.about for entry in episode}
    if rollout and episode[0].time - rollout.entry.time < _NEW_FOR:
        return _share(len(pods), rollout)
    if len(pods) == 1:
        return phrases.title(episode[0].about)
    return count(len(pods), "pod") + (f" of {phrases.title(owner)}" if owner and owner.name else "")


def _share(number: int, rollout: Rollout) -> str:
    return f"{number} of {count(len(rollout.pods), 'pod' if rollout.is_first else 'new pod')}"


def outcomes(
    entries: Sequence[Entry], rollouts: Sequence[Rollout], times: LocalTime
) -> Iterator[Finding]:
    """For each rollout whose pods did not fail, how many came up."""
    failed = {entry.uid for entry, _ in _failures(entries) if _cause(entry)}
    came_up = {e.uid: e for e in reversed(entries) if e.is_a("pod", "ready", "succeeded")}
    for rollout in rollouts:
        if not rollout.pods or failed & rollout.pods.keys():
            continue
        up = sorted((came_up[uid] for uid in rollout.pods if uid in came_up), key=lambda e: e.time)
        share = _share(len(up), rollout)
        if not up:
            first = next(iter(rollout.pods.values()))
            text = f"from {times.short(first.time)}, {share} became ready"
            yield Finding(first, text, Weight.ESSENTIAL, WARN)
        elif not rollout.is_first:
            text = f"from {times.short(up[0].time)}, {share} became ready"
            yield Finding(up[0], text, Weight.NOTABLE, GOOD if len(up) == len(rollout.pods) else "")


def warning_events(entries: Sequence[Entry], times: LocalTime) -> Iterator[Finding]:
    """Those that tell something new, such as a failed mount or an exceeded quota."""
    failed = {entry.about for entry, _ in _failures(entries)}
    nodes_told = any(entry.is_a("change", "node_condition") for entry in entries)
    groups: dict[tuple[str, str], list[Entry]] = defaultdict(list)
    for entry in entries:
        echo = entry.reason in _ECHOES and entry.about in failed
        echo |= entry.reason == "NodeNotReady" and nodes_told
        if entry.source == "event" and entry.warning and not echo:
            groups[entry.about.kind, entry.reason].append(entry)
    for (kind, reason), group in groups.items():
        objects = {entry.about for entry in group}
        noun = "pod" if kind == "Pod" else kind
        who = count(len(objects), noun) if len(objects) > 1 else phrases.title(group[0].about)
        text = f"Event {reason} for {who} {repeats(group, times)}"
        text = phrases.with_message(text, group[-1].message, _LONGEST_MESSAGE)
        yield Finding(group[0], text, Weight.NOTABLE, WARN)


def still_unready(entries: Sequence[Entry]) -> Counter[str]:
    """The pods that were last seen neither ready nor finished, counted by their status."""
    pods = [entry for entry in entries if entry.source == "pod"]
    status = {entry.uid: entry.status for entry in pods}
    state = {entry.uid: entry.reason for entry in pods if entry.reason in _READINESS}
    over = {e.uid for e in pods if e.reason in ("succeeded", "failed", "terminating", "deleted")}
    waiting = {entry.uid for entry in pods if entry.reason == "container_waiting"}
    return Counter(
        status[uid] or "unknown"
        for uid in (state.keys() | waiting) - over
        if state.get(uid) != "ready"
    )
