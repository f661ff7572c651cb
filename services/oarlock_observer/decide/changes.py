"""What has changed in a workload, an HPA or a node since the version that was seen last."""

import hashlib
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import msgspec

from oarlock.fields import dig
from oarlock.keys import Object
from oarlock.objects import annotations
from oarlock_observer.decide import rollouts
from oarlock_observer.decide.managers import Author, Managers
from oarlock_observer.decide.nodes import observe_conditions
from oarlock_observer.decide.tracked_fields import REVISION, Field, tracked_fields
from oarlock_observer.model.facts import Fact
from oarlock_observer.model.records import Details, FieldChange, Reference, Subject
from oarlock_observer.model.summaries import ObjectSummary
from oarlock_observer.model.timestamps import first_real_time

_MOST_CHANGES = 200
_CHANGES_IN_MESSAGE = 3
_CORDON = "spec.unschedulable"
_TEMPLATE = "spec.template"
_LISTED_AT_CREATION = re.compile(
    r"\.(replicas|m(in|ax)Replicas|image|unschedulable)$|^spec\.taints"
)


class Hasher(NamedTuple):
    """Tells that a value has changed, and nothing of it to whoever lacks the key."""

    key: bytes

    def of(self, *parts: object) -> str:
        text = msgspec.json.encode(parts, order="sorted")
        return hashlib.blake2b(text, key=self.key, digest_size=8).hexdigest()

    @property
    def id(self) -> str:
        return self.of("id")


class Version(NamedTuple):
    """One version of an object."""

    object: Object
    subject: Subject
    managed_fields: str = ""
    backfilled: bool = False
    """Versions before it were missed."""


def observe_object(
    before: ObjectSummary | None, seen: Version, hasher: Hasher
) -> tuple[ObjectSummary, list[Fact]]:
    """The new summary, and what has happened since `before`, which is left as it is."""
    obj, metadata = seen.object, seen.object["metadata"]
    name = (metadata.get("namespace", ""), metadata["name"], metadata["uid"])
    about = Reference(obj["apiVersion"], obj["kind"], *name)
    summary = msgspec.structs.replace(before) if before else ObjectSummary(about)
    summary.about, summary.version = about, metadata["resourceVersion"]
    summary.subject, summary.details, summary.missed = seen.subject, _details(obj), False
    summary.key, summary.spec = hasher.id, hasher.of(obj.get("spec"))
    summary.rest = hasher.of(seen.managed_fields, seen.subject.owner, summary.details)
    facts: list[Fact] = []
    # Most versions differ only in their status.
    if not before or (summary.spec, summary.rest) != (before.spec, before.rest):
        facts += _observe_fields(before, summary, seen, hasher)
    if about.group_kind == "Node":
        facts += observe_conditions(summary, obj, backfilled=seen.backfilled)
    else:
        facts += rollouts.observe_rollout(summary, obj)
    return summary, [f._replace(details=summary.details | (f.details or {})) for f in facts]


def deleted(summary: ObjectSummary, *, final_state_unknown: bool) -> Fact:
    text = f"{summary.about.kind} was deleted{' unobserved' if final_state_unknown else ''}"
    return Fact(
        "deleted", text, details=summary.details | {"finalStateUnknown": final_state_unknown}
    )


def _details(obj: Object) -> Details:
    target = dig(obj, "spec", "scaleTargetRef")
    details = {
        "revision": annotations(obj).get(REVISION),
        "targetKind": dig(target, "kind"),
        "targetName": dig(target, "name"),
    }
    return {key: value for key, value in details.items() if isinstance(value, str)}


def _observe_fields(
    before: ObjectSummary | None, summary: ObjectSummary, seen: Version, hasher: Hasher
) -> Iterator[Fact]:
    """Updates the summary."""
    fields = {field.place.path: field for field in tracked_fields(seen.object)}
    managers = Managers(seen.managed_fields, summary.managers)
    summary.managers = managers.times
    # The UID and the path keep equal values from having equal hashes.
    summary.fields = {
        path: (field.shown, "" if field.is_whole else hasher.of(summary.uid, path, field.value))
        for path, field in fields.items()
    }
    if not before:
        summary.rolling = not seen.backfilled or rollouts.is_under_way(seen.object)
        yield _created(summary, seen, managers)
        return
    changes = _differences(before, summary)
    summary.rolling |= any(change.path.startswith(_TEMPLATE) for change in changes)
    if not seen.backfilled:
        author = managers.of_write(fields[c.path] for c in changes if c.path in fields)
        yield from _changed(summary, changes, author, summary.version)
        return
    by_author: defaultdict[Author, list[FieldChange]] = defaultdict(list)
    for change in changes:
        field: Field | None = fields.get(change.path)
        by_author[managers.of_field(field) if field else Author()].append(change)
    for author, own in by_author.items():
        yield from _changed(summary, own, author, f"{summary.version}/{own[0].path}")


def _differences(before: ObjectSummary, after: ObjectSummary) -> list[FieldChange]:
    old, new, same_key = before.fields, after.fields, before.key == after.key
    changes = []
    for path in sorted(old.keys() | new.keys()):
        if path not in old:
            changes.append(FieldChange(path, "added", after=new[path][0]))
        elif path not in new:
            changes.append(FieldChange(path, "removed", before=old[path][0]))
        elif old[path][0] != new[path][0]:
            changes.append(FieldChange(path, "changed", old[path][0], new[path][0]))
        elif same_key and old[path] != new[path]:
            changes.append(FieldChange(path, "changed"))
    # Such as the order of the variables, which replaces every pod like any other change.
    has_template = any(path.startswith(_TEMPLATE) for path in new)
    if has_template and same_key and before.spec != after.spec and not changes:
        return [FieldChange(_TEMPLATE, "changed")]
    return _without_parts_of_containers(changes)


def _without_parts_of_containers(changes: Sequence[FieldChange]) -> list[FieldChange]:
    """Its image stands for a whole container that came or went."""
    images = [c.path for c in changes if c.action != "changed" and c.path.endswith("].image")]
    containers = tuple(path.removesuffix("image") for path in images)
    return [c for c in changes if c.path in images or not c.path.startswith(containers)]


def _created(summary: ObjectSummary, seen: Version, managers: Managers) -> Fact:
    """When backfilled, the values are those of today, and the creator is not known."""
    changes = [
        FieldChange(path, "added", after=shown)
        for path, (shown, _) in summary.fields.items()
        if _LISTED_AT_CREATION.search(path)
    ]
    manager = "" if seen.backfilled else managers.of_creation().manager
    return Fact(
        "created",
        f"{summary.about.kind} was created{_by(manager)}",
        first_real_time(seen.object["metadata"].get("creationTimestamp")),
        manager=manager,
        changes=tuple(changes[:_MOST_CHANGES]),
    )


def _changed(
    summary: ObjectSummary, changes: Sequence[FieldChange], author: Author, discriminator: str
) -> Iterator[Fact]:
    kind, by = summary.about.kind, _by(author.manager)
    fact = Fact("changed", "", author.time, discriminator=discriminator, manager=author.manager)
    if summary.about.group_kind == "Node" and any(c.path == _CORDON for c in changes):
        reason = "cordoned" if _CORDON in summary.fields else "uncordoned"
        yield fact._replace(reason=reason, message=f"Node was {reason}{by}")
        changes = [change for change in changes if change.path != _CORDON]
    if not changes:
        return
    # Images and other values that can be told come first, in case there are too many.
    changes = sorted(
        changes, key=lambda c: (not c.path.endswith(".image"), not (c.before or c.after))
    )
    words = [_in_words(change) for change in changes[:_CHANGES_IN_MESSAGE]]
    if more := len(changes) - len(words):
        words.append(f"and {more} more")
    details: Details = {}
    if len(changes) > _MOST_CHANGES:
        details["omittedChanges"] = len(changes) - _MOST_CHANGES
    if kind == "Deployment" and any(change.path.startswith(_TEMPLATE) for change in changes):
        details["revision"] = ""  # the controller numbers it later
    yield fact._replace(
        message=f"{kind} was changed{by}: {', '.join(words)}",
        details=details,
        changes=tuple(changes[:_MOST_CHANGES]),
    )


def _in_words(change: FieldChange) -> str:
    name = change.path.removeprefix(f"{_TEMPLATE}.").removeprefix("spec.")
    if change.action == "changed" and (change.before or change.after):
        return f"{name} from {change.before} to {change.after}"
    if value := change.after or change.before:
        return f"{name} {change.action} ({value})"
    return f"{name} {change.action}"


def _by(manager: str) -> str:
    return f" by {manager}" if manager else ""
