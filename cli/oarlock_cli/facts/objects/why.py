"""Why an object is as it is: each key that has to do with it, its runs and what it waits for."""

import asyncio
import contextlib
from collections.abc import Awaitable, Callable, Hashable, Sequence
from dataclasses import dataclass
from datetime import UTC, timedelta
from typing import TypeVar

from oarlock import times
from oarlock.errors import OarlockError
from oarlock.keys import POD, Key
from oarlock.kube import Forbidden
from oarlock.v1 import controller_pb2
from oarlock.v1 import gateway_pb2 as pb
from oarlock_cli.client.health import is_down
from oarlock_cli.client.kinds import NODE
from oarlock_cli.client.object_names import no_such_object
from oarlock_cli.client.remedies import describe_with_remedy
from oarlock_cli.client.session import Session
from oarlock_cli.errors import AccessDenied, NoAnswer
from oarlock_cli.facts.objects import past_writes, pod_boost, transitions, workload_boost
from oarlock_cli.facts.objects.past_writes import PastWrites
from oarlock_cli.output.wording import kind_name, kind_plural, short_duration, short_key

T = TypeVar("T")

_MOST_RELATIONS = 20
_MOST_READS = 6


class NotAnsweredYet(NoAnswer):
    """An Asker has stopped waiting."""


class Asker:
    """Puts the questions that can cost a controller seconds. This one waits for each answer."""

    def wants_status(self, relation: pb.Relation) -> bool:
        return True

    async def ask(self, question: Hashable, read: Callable[[], Awaitable[T]]) -> T:
        return await read()


@dataclass(frozen=True)
class RelatedKey:
    """A controller's key that reconciles the object, reads it, or lately wrote it."""

    relation: pb.Relation
    inspection: pb.InspectResponse
    """What the gateway knows of the key."""
    status: str = ""
    """The controller's own words on it."""
    status_error: str = ""
    """Why the controller could not be asked."""


@dataclass(frozen=True)
class Explanation:
    key: Key
    exists: bool
    relations: Sequence[pb.Relation]
    """All of them, those that reconcile or wrote the object first."""
    related: Sequence[RelatedKey]
    """The first few of `relations`, looked into."""
    held: transitions.PodTransitions | None
    boost: pod_boost.PodBoost | None
    workload_boosts: Sequence[workload_boost.WorkloadBoost]
    down: dict[str, str]
    """The problem of each controller that is down."""
    past: PastWrites

    @property
    def controllers(self) -> set[str]:
        return {each.controller for each in self.relations}


async def explain(
    session: Session, key: Key, reading: Awaitable[PastWrites], asker: Asker
) -> Explanation:
    """The caller reads the history meanwhile, so that it has that even if this raises."""
    answer = await session.ask_gateway(pb.RelatedRequest(object=str(key)), pb.RelatedResponse)
    exists = answer.cached or await _exists(session, key)
    # The gateway remembers a deleted pod's keys for a while, but `timeline` explains it better.
    if not exists and (key.kind == POD or not answer.relations):
        raise no_such_object(key, session.options)
    relations = sorted(answer.relations, key=lambda each: (not each.root, not each.wrote))
    controllers = await _controllers(session)
    inspected = (_inspect(session, each, asker) for each in relations[:_MOST_RELATIONS])
    shown = await asyncio.gather(*inspected)
    held = None
    if key.kind == NODE and (not controllers or transitions.CONTROLLER in controllers):
        held = await _holds(key, asker, lambda: transitions.check_node(session, key.name))
    elif key.kind == POD and any(each.controller == transitions.CONTROLLER for each in relations):
        held = await _holds(key, asker, lambda: transitions.check_pods(session, [key]))
    boost = await pod_boost.read(session, key, controllers or None)
    boosts: Sequence[workload_boost.WorkloadBoost] = ()
    with contextlib.suppress(NotAnsweredYet):
        boosts = await asker.ask(
            ("boosts", key), lambda: workload_boost.read(session, key, controllers or None)
        )
    down = {name: status.problem for name, status in controllers.items() if is_down(status)}
    past = await reading
    if past.problem and controllers and past_writes.OBSERVER not in controllers:
        past = PastWrites(problem="there is no observer to keep them")
    return Explanation(key, exists, relations, shown, held, boost, boosts, down, past)


def has_timeline(key: Key) -> bool:
    return key.kind.group in workload_boost.WORKLOAD_GROUPS or key.kind in (POD, NODE)


async def _exists(session: Session, key: Key) -> bool:
    """An object that the user may not read is taken to exist."""
    with contextlib.suppress(Forbidden):
        kube = await session.kube()
        return await kube.get(key) is not None
    return True


async def _controllers(session: Session) -> dict[str, pb.ControllerStatus]:
    with contextlib.suppress(AccessDenied):  # a user of one namespace gets no overview
        return {each.name: each for each in (await session.overview()).controllers}
    return {}


async def _holds(
    key: Key, asker: Asker, check: Callable[[], Awaitable[transitions.PodTransitions]]
) -> transitions.PodTransitions:
    try:
        return await asker.ask(("holds", key), check)
    except NotAnsweredYet as error:
        return transitions.PodTransitions(0, problems={str(error)})


async def _inspect(session: Session, relation: pb.Relation, asker: Asker) -> RelatedKey:
    controller, key = relation.controller, relation.key
    request = pb.InspectRequest(controller=controller, key=key)
    inspection = await session.ask_gateway(request, pb.InspectResponse)
    if not asker.wants_status(relation):
        return RelatedKey(relation, inspection)
    try:
        status = await asker.ask(
            ("key status", controller, key),
            lambda: session.ask_service(
                controller, controller_pb2.StatusRequest(key=key), controller_pb2.StatusResponse
            ),
        )
    except OarlockError as error:
        return RelatedKey(relation, inspection, status_error=describe_with_remedy(error))
    return RelatedKey(relation, inspection, status.key_status)


def verb(relation: pb.Relation, key: Key) -> str:
    if relation.wrote and not relation.root:
        return "wrote"
    if relation.key == str(key):
        return "reconciles"
    return "follows" if relation.root else "reads"


def waits_for(inspection: pb.InspectResponse, namespace: str) -> str:
    if inspection.state == pb.KEY_STATE_RUNNING:
        return "the end of the reconcile in hand"
    if inspection.state == pb.KEY_STATE_QUEUED:
        return "a free replica"
    read = [short_key(inspection.key, namespace)] if inspection.rooted else []
    read = list(dict.fromkeys([*read, *map(_describe_query, inspection.dependencies)]))
    if len(read) > _MOST_READS + 1:
        read[_MOST_READS:] = [f"{len(read) - _MOST_READS} more"]
    waits = [f"a change to {', '.join(read)}"] if read else []
    if inspection.state == pb.KEY_STATE_SCHEDULED:
        left = inspection.next_run_time.ToDatetime(UTC) - times.now()
        what = "a retry" if inspection.failures else "a timer"
        when = f"in {short_duration(left)}" if left > timedelta() else "that is due"
        waits.insert(0, f"{what} {when}")
    return ", or ".join(waits) or "nothing"


def _describe_query(query: pb.Query) -> str:
    return f"{kind_name(query.kind)}/{query.name}" if query.name else kind_plural(query.kind)
