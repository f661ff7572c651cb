"""The gateway's state as Overview, Inspect and Related show it."""

import asyncio
import itertools
from datetime import timedelta
from typing import Any

from oarlock import times
from oarlock.host.tracing import VERSION
from oarlock.keys import Key
from oarlock.kube.reflector import Reflector, State
from oarlock.roots import Root
from oarlock.v1 import gateway_pb2 as pb
from oarlock_gateway.cache.change import ObjectVersion
from oarlock_gateway.dispatch.dispatcher import Dispatcher
from oarlock_gateway.dispatch.keys.states import KeyState
from oarlock_gateway.gateway import Gateway

_MAX_NOTES = 20

_WATCH_STATES = {
    State.LISTING: pb.WATCH_STATE_LISTING,
    State.WATCHING: pb.WATCH_STATE_WATCHING,
    State.NOT_SERVED: pb.WATCH_STATE_NOT_SERVED,
    State.FORBIDDEN: pb.WATCH_STATE_FORBIDDEN,
    State.UNAVAILABLE: pb.WATCH_STATE_UNAVAILABLE,
}


def overview(gateway: Gateway) -> pb.OverviewResponse:
    elector = gateway.elector
    led_by_another = not gateway.leading and elector.leader != elector.identity
    response = pb.OverviewResponse(
        identity=elector.identity,
        leading=gateway.leading,
        version=VERSION,
        namespaces=gateway.settings.namespaces,
    )
    for name in sorted(gateway.dispatchers):
        response.controllers.append(controller_status(gateway, gateway.dispatchers[name]))
    if gateway.leading:
        response.leader, response.leader_address = elector.identity, elector.address
    elif led_by_another:
        response.leader, response.leader_address = elector.leader, elector.leader_address
    for watch in gateway.cache.reported():
        status = _watch_status(watch.reflector)
        status.objects, status.lists = len(watch.store), watch.lists
        status.unreadable = len(watch.store.unreadable)
        for key, cause in itertools.islice(watch.store.unreadable.items(), _MAX_NOTES):
            status.unreadable_objects.add(key=str(key), message=cause)
        response.watches.append(status)
    problems = {"the Lease": elector.problem, "pauses": gateway.pauses.reflector.problem}
    if gateway.discovering:
        problems["controllers' Services"] = gateway.discovery.problem
    response.problems.extend(f"cannot read {what}: {why}" for what, why in problems.items() if why)
    return response


def _watch_status(reflector: Reflector[Any]) -> pb.WatchStatus:
    status = pb.WatchStatus(
        kind=str(reflector.kind),
        state=_WATCH_STATES[reflector.state],
        problem=reflector.problem,
        synced=reflector.synced,
        resource_version=reflector.version,
        metadata_only=reflector.metadata_only,
    )
    if reflector.last_contact:
        status.last_contact_time.FromDatetime(reflector.last_contact)
    return status


def controller_status(gateway: Gateway, dispatcher: Dispatcher) -> pb.ControllerStatus:
    status = pb.ControllerStatus(
        name=dispatcher.name,
        problem=dispatcher.replicas.problem or _main_watch_problem(gateway, dispatcher),
        keys=len(dispatcher.scheduler.key_states),
        depth=dispatcher.queue.depth(),
        running=len(dispatcher.queue.running),
        scheduled=dispatcher.queue.scheduled,
        paused_reason=gateway.pauses.of_controller(dispatcher.name),
        observing_reason=dispatcher.runner.observing_reason,
    )
    if dispatcher.description:
        status.version = dispatcher.description.message.version
        status.main_kind = str(dispatcher.description.main_kind)
    for replica in dispatcher.replicas:
        status.replicas.add(
            address=replica.peer.address,
            ready=replica.ready,
            problem=replica.problem,
            running=replica.running,
            version=replica.description.message.version if replica.description else "",
        )
    for key, state in dispatcher.scheduler.key_states.items():
        status.failing += bool(state.error)
        status.paused += bool(state.paused)
        for notes, message in (
            (status.failing_keys, state.error),
            (status.paused_keys, state.paused),
            (status.throttled_keys, state.throttled),
        ):
            if message and len(notes) < _MAX_NOTES:
                notes.add(key=str(key), message=message, failures=state.failures)
    return status


def _main_watch_problem(gateway: Gateway, dispatcher: Dispatcher) -> str:
    description = dispatcher.description
    watch = gateway.cache.existing(description.main_kind) if description else None
    if not (description and watch) or watch.synced:
        return ""
    # A cluster may have the CRDs of only some of a controller's kinds.
    others = (gateway.cache.existing(root.kind) for root in description.roots if _is_whole(root))
    if watch.reflector.state is State.NOT_SERVED and any(each and each.synced for each in others):
        return ""
    return f"waiting for {watch.kind}: {watch.reflector.problem or 'it is listing'}"


def _is_whole(root: Root) -> bool:
    """Whether every object of its kind is a key."""
    return not (root.key or root.selector or root.having)


def inspect(dispatcher: Dispatcher, key: Key) -> pb.InspectResponse:
    state = dispatcher.scheduler.key_states.get(key) or KeyState()
    response = pb.InspectResponse(
        key=str(key),
        state=pb.KEY_STATE_IDLE,
        failures=state.failures,
        paused=state.paused,
        throttled=state.throttled,
        dependencies=[query.to_proto() for query in sorted(state.dependencies, key=str)],
        runs=dispatcher.runner.history.of(str(key)),
        rooted=key in dispatcher.scheduler.root_keys,
    )
    if (when := dispatcher.queue.scheduled_for(key)) is not None:
        response.state = pb.KEY_STATE_SCHEDULED
        wait = timedelta(seconds=when - asyncio.get_running_loop().time())
        response.next_run_time.FromDatetime(times.now() + wait)
    if key in dispatcher.queue.running:
        response.state = pb.KEY_STATE_RUNNING
    elif dispatcher.queue.is_due(key):
        response.state = pb.KEY_STATE_QUEUED
    return response


def related(gateway: Gateway, obj: Key) -> pb.RelatedResponse:
    watch = gateway.cache.existing(obj.kind)
    entry = watch.store.get(obj.namespace, obj.name) if watch else None
    dependents = watch.dependencies.naming(obj.namespace, obj.name) if watch else set()
    if watch and entry:
        dependents |= watch.dependencies.matching(ObjectVersion(entry))
    response = pb.RelatedResponse(cached=bool(entry))
    for name, dispatcher in sorted(gateway.dispatchers.items()):
        root_keys, history = dispatcher.scheduler.root_keys, dispatcher.runner.history
        roots = {str(key) for key in root_keys.keys_from(obj.kind, entry)} if entry else set()
        if obj in root_keys or history.of(str(obj)):
            roots.add(str(obj))
        reads = {
            str(dependent.key)
            for dependent in dependents
            if dependent.owner is dispatcher.scheduler
        }
        wrote = history.writers_of(str(obj))
        for key in sorted(roots | reads | wrote):
            response.relations.add(
                controller=name, key=key, root=key in roots, reads=key in reads, wrote=key in wrote
            )
    return response
