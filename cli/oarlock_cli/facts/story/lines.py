"""The body of a story: a line for each record, or for each set of records that say the same."""

import re
from collections.abc import Hashable, Sequence
from datetime import timedelta
from typing import NamedTuple

from oarlock_cli.client.kinds import NODE
from oarlock_cli.facts.story import phrases
from oarlock_cli.facts.story.entries import REPLICA_SET, Entry, Name
from oarlock_cli.output.wording import count

_PAUSES = (timedelta(minutes=15), timedelta(hours=2), timedelta(hours=26), timedelta.max)
"""Records further apart get separate lines. A longer pause is tried while there are too many."""
_FEW_LINES = 150
_SAME_OUTAGE = timedelta(minutes=1)
_ECHOES = ("Scheduled", "Pulling", "Pulled", "Created", "Started", "Killing")
_OWNERS_ECHOES = ("SuccessfulCreate", "SuccessfulDelete", "ScalingReplicaSet", "SawCompletedJob")
"""Normal Events that say again what the records of a pod, or of what an owner made, do."""
_EXACT = ("created", "container_terminated", "resized", "resize_requested")
"""The transitions whose numbers matter, so that they share a line only if those are equal."""
_DIGIT = re.compile("[0-9]")


class Line(NamedTuple):
    entries: list[Entry]

    @property
    def objects(self) -> list[Name]:
        return list(dict.fromkeys(entry.about for entry in self.entries))

    @property
    def occurrences(self) -> int:
        return sum(entry.count for entry in self.entries)

    @property
    def tells_all(self) -> bool:
        """Whether its words sum up all of its records, and are not those of the last."""
        first = self.entries[0]
        return first.source == "gap" or first.is_scaling or first.is_a("pod", "scheduled")


def worth_showing(entries: Sequence[Entry]) -> list[Entry]:
    """Without the routine steps that other records imply."""
    recorded = {entry.about.name for entry in entries if entry.source in ("pod", "change")}
    evictions = {_what_was_said(entry) for entry in entries if entry.is_a("pod", "evicted")}
    return [
        entry
        for entry in entries
        if not _is_routine(entry, recorded)
        if not (entry.is_a("pod", "disrupted") and _what_was_said(entry) in evictions)
    ]


def _what_was_said(entry: Entry) -> tuple[str, str | None]:
    return entry.uid, entry.details.get("message")


def _is_routine(entry: Entry, recorded: set[str]) -> bool:
    if entry.source == "write":
        return bool(entry.details.get("routine"))
    if entry.source == "event" and not entry.warning:
        if entry.reason in _OWNERS_ECHOES:
            named = set(re.split("[ ,]", entry.message)) - {entry.about.name}
            return not named.isdisjoint(recorded)
        # The kubelet also gives `Killing` for a failed probe, which nothing else tells.
        plain = entry.reason != "Killing" or entry.message.startswith("Stopping container")
        return plain and entry.reason in _ECHOES and entry.about.name in recorded
    if entry.source != "pod":
        return False
    if entry.reason == "container_terminated":
        return not entry.warning and entry.details.get("exitCode") == "0"
    leaving = entry.reason in ("succeeded", "failed") and entry.status == "Terminating"
    expected = entry.reason == "not_ready" and not entry.warning
    return leaving or expected or entry.reason == "container_started"


def fold(entries: Sequence[Entry], root: Name) -> list[Line]:
    keys = [_key(entry, root) for entry in entries]
    lines: list[Line] = []
    for pause in _PAUSES:
        lines = []
        unfinished: dict[Hashable, Line] = {}
        for entry, key in zip(entries, keys, strict=True):
            if _starts_afresh(entry, root):
                unfinished.clear()
            elif entry.is_a("change", "node_condition") and pause == _PAUSES[0]:
                unfinished = {
                    k: v for k, v in unfinished.items() if not _follows_node(v.entries[0])
                }
            line = unfinished.get(key)
            if not line or entry.time - line.entries[-1].time > _pause_for(entry, pause):
                lines.append(line := Line([]))
                unfinished[key] = line
            line.entries.append(entry)
        if len(lines) <= _FEW_LINES:
            break
    return lines


def _starts_afresh(entry: Entry, root: Name) -> bool:
    """Neither it nor what follows it may be counted on a line above it."""
    is_release = bool(entry.template_changes) or entry.is_a("event", "TrafficMoved")
    return is_release or (entry.about == root and entry.is_a("change", "deleted"))


def _follows_node(entry: Entry) -> bool:
    return entry.about.kind == NODE.name or (entry.source == "pod" and not entry.container)


def _pause_for(entry: Entry, pause: timedelta) -> timedelta:
    """Gaps share a line only if they began together, as those of several feeds do."""
    return _SAME_OUTAGE if entry.source == "gap" and pause == _PAUSES[0] else pause


def _key(entry: Entry, root: Name) -> Hashable:
    """Equal for records that can share a line."""
    if entry.is_a("gap", "changes_missed"):
        return entry.reason, entry.about.kind == "Write"
    if entry.about.kind == "Pod":
        group: Hashable = entry.namespace, _group(entry, root)
    else:
        group = entry.about.kind if entry.about.kind == "Job" else entry.about
    if entry.is_scaling:
        return group, "scaling", entry.manager
    if entry.source == "change":
        return group, _change(entry)
    words = describe(Line([entry]))
    if entry.is_a("pod", "scheduled"):
        words = ""
    elif entry.source != "pod" or entry.reason not in _EXACT:
        # A message often has a name, a count or a duration in it.
        words = " ".join(word for word in words.split() if not _DIGIT.search(word))
    return group, entry.source, entry.reason, entry.container, entry.warning, words


def _group(pod: Entry, root: Name) -> Name | None:
    """The owner, where pods of several are in one story and must be told apart."""
    return pod.owner if pod.owner.kind == REPLICA_SET or root.spans_workloads else None


def subject(line: Line, root: Name) -> str:
    first, objects = line.entries[0], line.objects
    if first.source == "gap":
        return "gap"
    where = phrases.in_namespaces([first], root)
    if len(objects) == 1:
        return phrases.title(first.about) + where
    if first.about.kind != "Pod":
        return count(len(objects), first.about.kind)
    owner = _group(first, root)
    whose = f" of {owner.name}" if owner and owner.name else ""
    return count(len(objects), "pod") + whose + where


def describe(line: Line) -> str:
    """Where the records' words differ, the latest's."""
    entries, last = line.entries, line.entries[-1]
    match last.source:
        case "pod" if last.reason == "scheduled":
            return f"scheduled to {phrases.listing(entry.node for entry in entries)}"
        case "pod":
            return _transition(last)
        case "change" if last.is_scaling:
            return f"{phrases.scaling(entries)}{phrases.by(last)}"
        case "change":
            return _change(last)
        case "event":
            return phrases.with_message(f"Event {last.reason}", last.message)
        case "write":
            changed = phrases.changes(last.changes, 4) if last.reason != "create" else ""
            words = f"Oarlock's {last.manager} {phrases.write_of(last)} it"
            return phrases.with_message(f"{words} ({changed})" if changed else words, last.message)
        case "gap" if last.reason == "changes_missed":
            words = f"{phrases.missed(entries)} may be missing"
            return phrases.with_message(words, last.details.get("cause"))
    return last.message


def _transition(entry: Entry) -> str:
    said, container = phrases.message_of(entry), f"container {entry.container}"
    match entry.reason:
        case "created":
            return f"created{phrases.with_images(phrases.images_of(entry))}"
        case "ready" | "succeeded" | "terminating" | "deleted":
            return entry.reason
        case "not_ready":
            return "not ready"
        case "container_terminated":
            return phrases.with_message(f"{container} {phrases.exit_of(entry)}", said)
        case "container_restarted":
            return f"{container} restarted"
        case "container_waiting":
            backing_off = entry.details.get("reason") == "CrashLoopBackOff"
            words = f"{container} {phrases.wait_of(entry)}"
            return words if backing_off else phrases.with_message(words, said)
    words = re.sub("^Pod (was |is )?", "", entry.message).replace("Container", "container", 1)
    return words if said and said in words else phrases.with_message(words, said)


def _change(entry: Entry) -> str:
    who = phrases.by(entry)
    match entry.reason:
        case "created":
            # From a list, it has the images of that later time. A ReplicaSet keeps its own.
            known = not entry.backfilled or entry.about.kind == REPLICA_SET
            return f"created{who}{phrases.with_images(phrases.images_of(entry) if known else [])}"
        case "changed":
            return (f"changed{who}: " if who else "") + phrases.changes(entry.changes)
        case "deleted":
            return entry.reason
        case "cordoned" | "uncordoned":
            return f"{entry.reason}{who}"
        case "node_condition":
            said = entry.details.get("message") or entry.details.get("reason")
            return phrases.with_message(phrases.condition_of(entry), said if entry.warning else "")
    return entry.message[:1].lower() + entry.message[1:]
