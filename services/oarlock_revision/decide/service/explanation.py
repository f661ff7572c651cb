"""A Service in words: which Revision serves, which is waited for, and whether to call a person."""

from collections.abc import Iterator
from dataclasses import replace

from oarlock.attention import Attention
from oarlock.errors import Lines
from oarlock.fields import dig
from oarlock.keys import Object
from oarlock.pause import ANNOTATION_PATH
from oarlock.times import format_time
from oarlock_revision.decide.attention import attention_for
from oarlock_revision.decide.service.observed import Observed
from oarlock_revision.model.conditions import ACTIVE, stored_condition
from oarlock_revision.model.names import REVISION
from oarlock_revision.model.route_record import revisions_of


def summary(service: Object) -> str:
    name, ready = service["metadata"]["name"], stored_condition(service)
    if ready.status != "True":
        return f"{name} is not Ready: {ready}"
    caveat = f", but {ready}" if ready.message else ""
    return f"{name} is Ready at {dig(service, 'status', 'url')}{caveat}"


def explain(service: Object, observed: Observed) -> str:
    """A line for each fact. The first is the summary."""
    first = summary(service)
    lines = [first, *_serving(service, observed), *_awaited(observed, said=first)]
    lines += _pauses(service, observed)
    for name, end in observed.record.draining.items():
        if end:
            lines.append(f"{name} is draining until {format_time(end)}")
    return Lines(lines)


def attention(service: Object, stored: Object, observed: Observed) -> list[Attention]:
    """At most one item, which stands for the children and the Revisions too.

    `stored` differs from `service` in a dry run, whose status is not written.
    """
    items = attention_for(service, stored)
    for name, revision in observed.revisions.items():
        found = attention_for(revision, revision)
        items += [replace(item, problem=f"{name} is {item.problem}") for item in found]
    if not items:
        return []
    first = min(items, key=lambda item: item.grace)
    shares = [target.revision for target in observed.record.settled if target.percent]
    serving = [name for name in dict.fromkeys(shares) if _is_up(observed.revisions.get(name))]
    note = f"; the traffic stays on {' and '.join(serving)}" if serving else ""
    if gone := [name for name in dict.fromkeys(shares) if name not in observed.revisions]:
        note = f"; the requests for {' and '.join(gone)} fail"
    return [replace(first, problem=first.problem + note)]


def _serving(service: Object, observed: Observed) -> Iterator[str]:
    entries = dig(service, "status", "traffic", default=())
    if not entries:
        yield "no Revision serves yet"
    for entry in entries:
        name = entry["revisionName"]
        roles = [f"{entry['percent']}% of the traffic"] if entry.get("percent") else []
        if entry.get("tag"):
            roles.append(f"the tag {entry['tag']} at {entry.get('url')}")
        role = f"serves {' and '.join(roles)}" if roles else "is kept running at 0%"
        yield f"{name} {role}, {_state_of(observed.revisions.get(name))}"
        if roles and name not in observed.revisions:
            is_made_again = name == observed.latest_created
            remedy = (
                "it is made again" if is_made_again else "spec.traffic leads to another Revision"
            )
            yield f"those requests fail until {remedy}"


def _pauses(service: Object, observed: Observed) -> Iterator[str]:
    """A paused child stops a release with no word in any status."""
    name, namespace = service["metadata"]["name"], service["metadata"]["namespace"]
    parts = [(child.kind, name, child.owned) for child in (observed.configuration, observed.route)]
    parts += [(REVISION.name, each, revision) for each, revision in observed.revisions.items()]
    for kind, each, obj in parts:
        if dig(obj, *ANNOTATION_PATH) is not None:
            resume = f"oarlock resume {kind.lower()}.{REVISION.group}/{each} -n {namespace}"
            yield f"the {kind} {each} is paused, and its status may be out of date: `{resume}`"


def _state_of(revision: Object | None) -> str:
    if not revision:
        return "but no longer exists"
    if not _is_up(revision):
        return f"but is not ready: {_trouble(revision)}"
    pods = dig(revision, "status", "actualReplicas", default=0)
    return f"with {pods} ready pod{'' if pods == 1 else 's'}"


def _awaited(observed: Observed, said: str) -> Iterator[str]:
    serving, wanted = revisions_of(observed.record.settled), revisions_of(observed.wanted)
    for name in observed.revision_names:
        if name in serving:
            continue
        revision = observed.revisions.get(name)
        ready = stored_condition(revision)
        if not revision:
            yield f"it waits for {name}, which does not exist"
        elif name not in wanted and name == observed.latest_ready and ready.status == "True":
            yield f"{name} is the latest Revision, and spec.traffic gives it nothing"
        elif _is_up(revision):
            yield f"it waits for the traffic to move to {name}, {_state_of(revision)}"
        else:
            state = "has failed" if ready.status == "False" else "is not ready yet"
            cause = "" if ready.message and ready.message in said else f": {_trouble(revision)}"
            yield f"it waits for {name}, which {state}{cause}"


def _is_up(revision: Object | None) -> bool:
    return stored_condition(revision).status == stored_condition(revision, ACTIVE).status == "True"


def _trouble(revision: Object) -> str:
    """A parked Revision is Ready, and only its condition Active tells that it has no pods."""
    ready = stored_condition(revision)
    cause = stored_condition(revision, ACTIVE) if ready.status == "True" else ready
    return str(cause) or "it has no status yet"
