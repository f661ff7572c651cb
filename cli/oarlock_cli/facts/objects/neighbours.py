"""What acts on an object, and what the object and its reconciles act on."""

import asyncio
import contextlib
from collections.abc import Sequence
from dataclasses import dataclass, field

from oarlock.errors import InvalidInput, OarlockError
from oarlock.fields import dig
from oarlock.keys import POD, Key, Kind, Object
from oarlock.kube import Kube
from oarlock.v1 import gateway_pb2 as pb
from oarlock_cli.client.kinds import NODE, REVISION
from oarlock_cli.client.remedies import describe_with_remedy
from oarlock_cli.facts.kept_answers import KeptAnswers
from oarlock_cli.facts.objects import past_writes
from oarlock_cli.facts.objects.names import NameList, list_names
from oarlock_cli.facts.objects.past_writes import PastWrites
from oarlock_cli.facts.objects.why import Explanation
from oarlock_cli.output.wording import kind_plural

MOST_CHILDREN = 200
_MOST_LOOKED_UP = 12
_CHILD_KINDS = {
    "Deployment.apps": Kind("ReplicaSet", "apps"),
    "ReplicaSet.apps": POD,
    "StatefulSet.apps": POD,
    "DaemonSet.apps": POD,
    "Job.batch": POD,
    "CronJob.batch": Kind("Job", "batch"),
    "Configuration.serving.knative.dev": REVISION,
}
_VERB_ORDER = ("owns", "runs", "reconciles", "wakes", "writes", "reads")


@dataclass
class Neighbour:
    """An object, a controller's own key for the object, or a list that a reconcile reads."""

    key: Key | None = None
    query: pb.Query | None = None
    verbs: list[str] = field(default_factory=list)
    controllers: list[str] = field(default_factory=list)
    """Those that do the reading and writing."""
    is_missing: bool = False


@dataclass
class Neighbours:
    above: dict[str, Neighbour] = field(default_factory=dict)
    """These act on the object: its owners, its node, and controllers' keys."""
    below: dict[str, Neighbour] = field(default_factory=dict)
    """Its children, and what its own reconciles read and write."""
    notes: list[str] = field(default_factory=list)
    """What is left out."""


async def gather(
    kube: Kube,
    lists: KeptAnswers,
    key: Key,
    obj: Object | None,
    why: Explanation | None,
    past: PastWrites,
) -> Neighbours:
    """`obj` and `why` are None where they cannot be had. The rest is still found."""
    found = Neighbours()
    if obj:
        await _add_owners(found, kube, key, obj)
    if why:
        _add_keys(found, why)
    _add_past_writers(found, key, past)
    uid = dig(obj, "metadata", "uid")
    named = [each for each in found.below.values() if each.key]
    await asyncio.gather(*(_look_up(kube, each, uid) for each in named[:_MOST_LOOKED_UP]))
    if obj:
        await _add_children(found, kube, lists, key, obj)
    return found


def _link(
    side: dict[str, Neighbour], to: Key | pb.Query | None, verb: str, controller: str = ""
) -> None:
    """With no `to`, the neighbour is the controller itself."""
    if isinstance(to, pb.Query):
        identity = f"{to.namespace}/{to.kind}?{describe_list(to)}"
        neighbour = side.setdefault(identity, Neighbour(query=to))
    else:
        neighbour = side.setdefault(str(to or controller), Neighbour(to))
    _add_verb(neighbour, verb)
    if controller and controller not in neighbour.controllers:
        neighbour.controllers.append(controller)


def _add_verb(neighbour: Neighbour, verb: str) -> None:
    neighbour.verbs = sorted({*neighbour.verbs, verb}, key=_VERB_ORDER.index)


def _parsed(text: str) -> Key | None:
    with contextlib.suppress(InvalidInput):
        return Key.parse(text)
    return None


async def _add_owners(found: Neighbours, kube: Kube, key: Key, obj: Object) -> None:
    for owner in dig(obj, "metadata", "ownerReferences") or ():
        kind, namespace = Kind.of(owner), key.namespace
        with contextlib.suppress(OarlockError):  # its kind may be gone
            if not (await kube.discovery.resolve(kind)).namespaced:  # as a static pod's Node is
                namespace = ""
        _link(found.above, Key(namespace, kind, owner["name"]), "owns")
    if key.kind == POD and (node := dig(obj, "spec", "nodeName")):
        _link(found.above, Key("", NODE, node), "runs")


def _add_keys(found: Neighbours, why: Explanation) -> None:
    for relation in why.relations:
        other = None if relation.key == str(why.key) else _parsed(relation.key)
        if relation.root and other:  # the object names that key, as an HPA names its target
            _link(found.below, other, "wakes", relation.controller)
        elif relation.root:
            _link(found.above, None, "reconciles", relation.controller)
        if relation.wrote:
            _link(found.above, other, "writes", relation.controller)
        if relation.reads and (other or not relation.root):
            _link(found.above, other, "reads", relation.controller)
    for related in why.related:
        if related.relation.key == str(why.key):
            _add_own_reconciles(found, why.key, related.relation.controller, related.inspection)


def _add_own_reconciles(
    found: Neighbours, key: Key, controller: str, inspection: pb.InspectResponse
) -> None:
    for query in inspection.dependencies:
        if not query.name:
            _link(found.below, query, "reads", controller)
        elif (read := _parsed(f"{query.namespace}/{query.kind}/{query.name}")) and read != key:
            _link(found.below, read, "reads", controller)
    for run in inspection.runs:
        for action in () if run.result.dry_run else run.result.actions:
            if (written := _parsed(action.object)) and written != key:
                _link(found.below, written, "writes", controller)


def _add_past_writers(found: Neighbours, key: Key, past: PastWrites) -> None:
    """The gateway remembers only a key's last few runs."""
    for record in (*past.writes, *past.routine):
        made_for = _parsed(record.details.get("key", ""))
        _link(found.above, None if made_for == key else made_for, "writes", record.manager)
    for record in past.to_children:
        if (child := str(past_writes.key_of(record))) in found.below:
            _add_verb(found.below[child], "writes")


async def _look_up(kube: Kube, neighbour: Neighbour, owner_uid: str | None) -> None:
    """Finds out whether it exists, and is a child. What the user may not read stays as it is."""
    assert neighbour.key
    with contextlib.suppress(OarlockError):
        obj = await kube.get(neighbour.key)
        neighbour.is_missing = obj is None
        if any(each["uid"] == owner_uid for each in dig(obj, "metadata", "ownerReferences") or ()):
            _add_verb(neighbour, "owns")


async def _add_children(
    found: Neighbours, kube: Kube, lists: KeptAnswers, key: Key, obj: Object
) -> None:
    is_node = key.kind == NODE
    kind = POD if is_node else _CHILD_KINDS.get(str(key.kind))
    if not kind:
        return

    async def read() -> NameList:
        return await list_names(
            kube,
            await kube.discovery.resolve(kind),
            key.namespace,
            most=MOST_CHILDREN,
            labels=_label_selector(key, kind, obj),
            fields=f"spec.nodeName={key.name}" if is_node else "",
        )

    try:  # the API server may go through every pod of the namespace for it
        listing = (await lists.get(("children", key), read)).value
    except OarlockError as error:
        problem = describe_with_remedy(error)
        found.notes.append(f"Its {kind_plural(str(kind))} are not shown: {problem}.")
        return
    for name in listing.names:
        if is_node or any(owner.uid == obj["metadata"]["uid"] for owner in name.owners):
            _link(found.below, listing.key(name), "runs" if is_node else "owns")
    if not listing.is_whole:
        found.notes.append(
            f"Only the first {MOST_CHILDREN} {kind_plural(str(kind))} were looked at."
        )


def _label_selector(key: Key, child_kind: Kind, obj: Object) -> str:
    """It only narrows the list. Owner references decide."""
    if child_kind == REVISION:
        return f"serving.knative.dev/configuration={key.name}"
    wanted = dig(obj, "spec", "selector", "matchLabels", default={})
    return ",".join(f"{name}={value}" for name, value in wanted.items())


def describe_list(query: pb.Query) -> str:
    """Which objects of its kind a query reads."""
    conditions: Sequence[str] = [query.label_selector] if query.label_selector else []
    if query.HasField("field_value"):
        path = ".".join(query.field_value.path.segments)
        conditions = [*conditions, f"{path}={query.field_value.value}"]
    return ", ".join(conditions) or (f"all in {query.namespace}" if query.namespace else "all")
