"""The records of a story. Each builder takes the minute after START first, and gives a list."""

from copy import copy
from datetime import UTC, timedelta
from itertools import chain

from oarlock.keys import Key
from oarlock.times import format_time
from oarlock.v1 import observer_pb2 as pb
from oarlock_cli.explain.story.drawing import draw
from oarlock_cli.facts.story.question import Question
from oarlock_cli.options import ClientOptions
from oarlock_cli.output.local_time import LocalTime, Period
from tests.support.cli.builders import START

IMAGE = "spec.template.spec.containers[app].image"
MEMORY = "spec.template.spec.containers[app].resources.limits.memory"
REVISION = "metadata.annotations[deployment.kubernetes.io/revision]"
WEB = "Deployment/web"
TIMES = LocalTime(START + timedelta(hours=13), UTC)


def _at(minute):
    return START + timedelta(minutes=minute)


def record(minute, source, reason, about, owner="/", warning=False, changes=(), **fields):
    kind, name = about.split("/")
    owner_kind, owner_name = owner.split("/")
    made = pb.Record(
        time=_at(minute),
        observed_time=_at(fields.pop("seen", minute)),
        source=source,
        reason=reason,
        type="Warning" if warning else "Normal",
        object={"kind": kind, "namespace": "shop", "name": name, "uid": f"uid-{name}"},
        owner={"kind": owner_kind, "name": owner_name},
        **fields,
    )
    for path, before, after in changes:
        action = "changed" if bool(before) == bool(after) else "added" if after else "removed"
        made.changes.add(path=path, action=action, before=before, after=after)
    return [made]


def changed(minute, *changes, about=WEB, by="helm", **fields):
    return record(minute, "change", "changed", about, changes=changes, manager=by, **fields)


def replica_set(minute, name, image, owner=WEB):
    images = [(IMAGE, "", image)]
    return record(minute, "change", "created", f"ReplicaSet/{name}", owner, changes=images)


def pods(minute, reason, names, /, warning=False, status="", revision="", **details):
    """`web-a-1` is a pod of the ReplicaSet `web-a`, and `web-0` one of the CloneSet `web`."""
    fields = {"details": details, "pod_status": status, "container": "app", "node": "node-1"}
    fields["labels"] = {"controller-revision-hash": revision}
    made = []
    for name in names.split():
        owner = name.rpartition("-")[0]
        owner = f"{'ReplicaSet' if '-' in owner else 'CloneSet'}/{owner}"
        made += record(minute, "pod", reason, f"Pod/{name}", owner, warning, **fields)
    return made


def started(minute, names, image, revision=""):
    made = pods(minute, "created", names, revision=revision, images=image)
    return made + pods(minute, "ready", names, revision=revision)


def killed(minute, names, limit="256Mi"):
    details = {"exitCode": "137", "reason": "OOMKilled", "memoryLimit": limit}
    return pods(minute, "container_terminated", names, True, **details)


def event(minute, reason, about, message, delta=1, warning=True):
    fields = {"message": message, "event": {"delta": delta}}
    return record(minute, "event", reason, about, warning=warning, **fields)


def condition(minute, node, status, name="Ready"):
    bad = (status == "True") != (name == "Ready")
    details = {"condition": name, "conditionStatus": status}
    return record(minute, "change", "node_condition", f"Node/{node}", warning=bad, details=details)


def gap(minute, until, kind, **details):
    details |= {"until": format_time(_at(until)), "cause": "the feed began again"}
    return record(minute, "gap", "changes_missed", f"{kind}/", warning=True, details=details)


def drawn(*parts, key="shop/Deployment.apps/web", **response):
    """The page, and the lines of its summary."""
    records = sorted(map(copy, chain(*parts)), key=lambda each: each.time.ToDatetime())
    for seq, each in enumerate(records, 1):
        each.seq = each.seq or seq
    question = Question(Key.parse(key), Period(), TIMES, ClientOptions())
    return draw(question, pb.StoryResponse(records=records, **response))
