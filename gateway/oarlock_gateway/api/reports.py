"""The gateway's state as Overview, Inspect and Related show it."""

import asyncio
import itertools
from datetime import timedelta
from typing import Any

from oarlock import times
from oarlock.host.tracing import VERSION
from oarlock.keys import Key
from oarlock.kube.reflector import Reflector, State
from oarlock.v1 import gateway_pb2 as pb
from oarlock_gateway.cache.entries import Side
from oarlock_gateway.dispatch.dispatcher import Lane
from oarlock_gateway.dispatch.keys.states import KeyState
from oarlock_gateway.gateway import Gateway

_NOTES = 20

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
        controllers=[controller_status(gateway, gateway.lanes[n]) for n in sorted(gateway.lanes)],
    )
    if gateway.leading:
        response.leader, response.leader_address = elector.identity, elector.address
    elif led_by_another:
        response.leader, response.leader_address = elector.leader, elector.leader_address
    for watch in sorted(gateway.cache, key=lambda watch: watch.kind):
        status = _watch_status(watch.reflector)
        status.objects, status.lists = len(watch.store), watch.lists
        status.unreadable = len(watch.store.unreadable)
        for key, cause in itertools.islice(watch.store.unreadable.items(), _NOTES):
            status.unreadable_objects.add(key=str(key), message=cause)
        response.watches.append(status)
    own = {"the Lease": elector.problem, "pauses": gateway.pauses.switches.reflector.problem}
    if gateway.discovering:
        own["controllers' Services"] = gateway.discovery.problem
    response.problems.extend(f"cannot read {what}: {why}" for what, why in own.items() if why)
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


def controller_status(gateway: Gateway, lane: Lane) -> pb.ControllerStatus:
    status = pb.ControllerStatus(
        name=lane.name,
        problem=lane.replicas.problem or _waiting_for(gateway, lane),
        keys=len(lane.memory),
        depth=lane.queue.depth(),
        running=len(lane.queue.running),
        scheduled=lane.queue.scheduled,
        paused_reason=gateway.pauses.of_controller(lane.name),
        observing_reason=lane.observing_reason,
    )
    if lane.description:
        status.version = lane.description.message.version
        status.main_kind = str(lane.description.main_kind)
    for replica in lane.replicas:
        status.replicas.add(
            address=replica.peer.address,
            ready=replica.ready,
            problem=replica.problem,
            running=replica.running,
            version=replica.description.message.version if replica.description else "",
        )
    for key, state in lane.memory.items():
        status.failing += bool(state.error)
        status.paused += bool(state.paused)
        for notes, message in (
            (status.failing_keys, state.error),
            (status.paused_keys, state.paused),
            (status.throttled_keys, state.throttled),
        ):
            if message and len(notes) < _NOTES:
                notes.add(key=str(key), message=message, failures=state.failures)
    return status


def _waiting_for(gateway: Gateway, lane: Lane) -> str:
    watch = gateway.cache.existing(lane.description.main_kind) if lane.description else None
    if watch and not watch.synced:
        return f"waiting for {watch.kind}: {watch.reflector.problem or 'it is listing'}"
    return ""


def inspect(lane: Lane, key: Key) -> pb.InspectResponse:
    state = lane.memory.get(key) or KeyState()
    response = pb.InspectResponse(
        key=str(key),
        state=pb.KEY_STATE_IDLE,
        failures=state.failures,
        paused=state.paused,
        throttled=state.throttled,
        dependencies=[query.to_proto() for query in sorted(state.dependencies, key=str)],
        runs=lane.history.of(str(key)),
        rooted=key in lane.keys,
    )
    if (when := lane.queue.scheduled_for(key)) is not None:
        response.state = pb.KEY_STATE_SCHEDULED
        wait = timedelta(seconds=when - asyncio.get_running_loop().time())
        response.next_run_time.FromDatetime(times.now() + wait)
    if key in lane.queue.running:
        response.state = pb.KEY_STATE_RUNNING
    elif lane.queue.is_due(key):
        response.state = pb.KEY_STATE_QUEUED
    return response


def related(gateway: Gateway, obj: Key) -> pb.RelatedResponse:
    watch = gateway.cache.existing(obj.kind)
    entry = watch.store.get(obj.namespace, obj.name) if watch else None
    readers = watch.dependencies.waiting_for(obj.namespace, obj.name) if watch else set()
    if watch and entry:
        readers |= watch.dependencies.readers_of(Side(entry))
    response = pb.RelatedResponse(cached=bool(entry))
    for name, lane in sorted(gateway.lanes.items()):
        roots = {str(key) for key in lane.keys.keys_from(obj.kind, entry)} if entry else set()
        if obj in lane.keys or lane.history.of(str(obj)):
            roots.add(str(obj))
        reads = {str(reader.key) for reader in readers if reader.owner is lane}
        wrote = lane.history.writers_of(str(obj))
        for key in sorted(roots | reads | wrote):
            response.relations.add(
                controller=name, key=key, root=key in roots, reads=key in reads, wrote=key in wrote
            )
    return response
