"""The objects whose records make up a story: all that its root owns, at any depth."""

import re
import sqlite3
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from oarlock.keys import POD, SERVICE, Kind
from oarlock_observer.store.history import MAX_INTEGER
from oarlock_observer.store.owners import Owned, Owner, namespaces_under, owned_by
from oarlock_observer.store.sql import scalar, to_json

_GENERATED_NAMES = {
    "Deployment.apps": ("ReplicaSet.apps", re.compile("[b-z0-9]{5,10}")),
    "CronJob.batch": ("Job.batch", re.compile("[0-9]{8}")),
}
"""For the kinds that name a child after themselves: its kind, and what they add to the name."""

NAMED_AFTER_OWNER = tuple(Kind.parse(kind) for kind, _ in _GENERATED_NAMES.values())


class Stay(NamedTuple):
    """A time, in microseconds since 1970, during which a node had some of the pods."""

    node: str
    arrived: int
    departed: int


def kinds_named(db: sqlite3.Connection, namespace: str, name: str) -> list[Kind]:
    """The kinds of all the objects that have had this name. An Event may leave out the group.

    A Service with no group is the core kind, also beside Knative's.
    """
    scope = "AND namespace IN ('', :namespace)" if namespace else ""
    rows = db.execute(
        f"""
        SELECT CAST(owner_kind AS TEXT), '' FROM owners INDEXED BY owners_by_owner
        WHERE namespace IN (SELECT value FROM json_each(:below)) AND owner = :name
        UNION SELECT CAST(kind AS TEXT), coalesce(json_extract(body, '$.object.apiVersion'), '')
        FROM records INDEXED BY by_object
        WHERE name = :name {scope} AND kind != 'Pod' AND json_valid(body)
        """,
        {"namespace": namespace, "name": name, "below": to_json(namespaces_under(db, namespace))},
    )
    kinds = set()
    for kind, version in rows:
        bare, _, group = kind.partition(".")
        kinds.add(Kind(bare, group or str(version).rpartition("/")[0]))
    grouped = {kind.name for kind in kinds if kind.group} - {SERVICE.name}
    return sorted(kind for kind in kinds if kind.group or kind.name not in grouped)


def members_of(db: sqlite3.Connection, root: Owner, pods_since: int) -> list[Owned]:
    """Without the root, and without the pods that ended before `pods_since`."""
    found: dict[str, Owned] = {}
    owners = [root]
    while owners:
        children = owned_by(db, owners, pods_since)
        children += [child for owner in owners for child in _unrecorded_children(db, owner)]
        new = {child.uid: child for child in children if child.uid not in found}
        found |= new
        owners = [
            Owner(child.kind, child.namespace, child.name, child.uid)
            for child in new.values()
            if child.kind != POD.name
        ]
    return list(found.values())


def _unrecorded_children(db: sqlite3.Connection, owner: Owner) -> Iterator[Owned]:
    """Those that only their pods tell of, as they were gone before their kind was followed."""
    if owner.kind not in _GENERATED_NAMES:
        return
    kind, pattern = _GENERATED_NAMES[owner.kind]
    rows = db.execute(
        """
        SELECT owner, owner_uid, uid, min(began), max(coalesce(ended, :never))
        FROM owners AS pod INDEXED BY owners_by_owner
        WHERE owner > :name || '-' AND owner < :name || '.' AND namespace = :namespace
            AND instr(substr(owner, length(:name) + 2), '-') = 0 AND owner_kind = :kind
            AND NOT EXISTS (SELECT 1 FROM owners WHERE uid = pod.owner_uid)
        GROUP BY owner, owner_uid
        """,
        {"name": owner.name, "namespace": owner.namespace, "kind": kind, "never": MAX_INTEGER},
    ).fetchall()
    for name, uid, pod_uid, began, ended in rows:
        suffix = name.removeprefix(f"{owner.name}-")
        if pattern.fullmatch(suffix) and (kind == "Job.batch" or _hash_of(db, pod_uid) == suffix):
            lifetime = (began, None if ended == MAX_INTEGER else ended)
            yield Owned(uid, kind, owner.namespace, name, owner.kind, owner.name, "", *lifetime)


def _hash_of(db: sqlite3.Connection, pod_uid: str) -> object:
    """The label that a Deployment gives its pods, and no other owner of ReplicaSets does."""
    sql = """
        SELECT json_extract(body, '$.labels."pod-template-hash"') FROM records INDEXED BY by_uid
        WHERE uid = ? AND source = 'pod' AND json_valid(body) LIMIT 1
    """
    return scalar(db, sql, pod_uid)


def stays_of(members: Sequence[Owned], slack: int) -> list[Stay]:
    """Each is `slack` longer than the pods stayed. Those that overlap are joined."""
    stays: list[Stay] = []
    for pod in sorted((one for one in members if one.node), key=lambda p: (p.node, p.arrived or 0)):
        left = pod.ended if pod.departed is None else pod.departed
        stay = Stay(pod.node, pod.arrived or 0, MAX_INTEGER if left is None else left + slack)
        if stays and stays[-1].node == stay.node and stays[-1].departed >= stay.arrived:
            stays[-1] = stays[-1]._replace(departed=max(stays[-1].departed, stay.departed))
        else:
            stays.append(stay)
    return stays
