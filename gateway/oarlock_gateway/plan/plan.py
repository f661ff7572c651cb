"""One plan, from its inputs through its rounds to its end."""

from collections import deque
from collections.abc import Callable, Collection, Iterator, Sequence

import grpc

from oarlock.keys import NAMESPACE, SECRET, Key, Kind
from oarlock.kube.reflector import State
from oarlock.rpc.access import Caller, PermissionDenied
from oarlock.rpc.handlers import RpcError
from oarlock.util.time_slices import TimeSlice
from oarlock.v1 import plan_pb2 as pb
from oarlock_gateway.cache.change import Change
from oarlock_gateway.gateway import Gateway
from oarlock_gateway.plan.agenda import Agenda, Job, Wake
from oarlock_gateway.plan.effects import Effects, Send
from oarlock_gateway.plan.objects import inputs
from oarlock_gateway.plan.objects.inputs import Input
from oarlock_gateway.plan.objects.overlay import Overlay
from oarlock_gateway.plan.objects.snapshot import Snapshot
from oarlock_gateway.plan.participant import Participant
from oarlock_gateway.plan.pauses import PlannedPauses
from oarlock_gateway.plan.rights import Rights
from oarlock_gateway.plan.rounds import Rounds

_MOST_LEARNT = 500
"""Keys that a plan runs only to learn what they read."""


class Plan:
    """Call `close` at the end."""

    def __init__(
        self, gateway: Gateway, caller: Caller, send: Send, plans_at_once: Callable[[], int]
    ) -> None:
        self._gateway = gateway
        self._caller = caller
        self._send = send
        self._participants = {
            name: Participant(gateway.dispatchers[name]) for name in sorted(gateway.dispatchers)
        }
        self._snapshot = Snapshot(gateway, _managers(self._participants.values()))
        self._overlay = Overlay(self._snapshot)
        self._rights = Rights(caller)
        self._agenda = Agenda(self._participants, gateway.cache)
        self._pauses = PlannedPauses(gateway, self._overlay)
        self._effects = Effects(self._overlay, self._rights, self._agenda, self._pauses, send)
        self._rounds = Rounds(
            gateway,
            self._participants,
            self._overlay,
            self._rights,
            self._agenda,
            self._pauses,
            self._effects,
            plans_at_once,
        )

    def close(self) -> None:
        self._snapshot.close()

    async def of_everything(self, namespace: str) -> None:
        if namespace:
            await self._require_some_right(namespace)
            self._require_namespace(namespace)
        self._agenda.wake_all(Wake("every key runs"), namespace=namespace, cluster_too=True)
        self._rounds.only_namespace = namespace
        self._rights.known_namespaces.add(namespace)
        await self._run(has_inputs=False)

    async def of_inputs(self, given: Sequence[Input], default_namespace: str) -> None:
        await inputs.place(given, self._overlay, default_namespace)
        for each in given:
            await self._require_rights(each.key)
        namespaces = {each.key.namespace for each in given}
        self._rights.known_namespaces |= namespaces
        await self._learn_dependencies(namespaces)
        laid, time_slice = deque[list[Change]](), TimeSlice()
        for each in given:
            result, changes = await inputs.lay(
                each,
                self._overlay,
                is_followed=self._is_followed(each.key.kind),
                covers=self._gateway.settings.covers,
            )
            laid.append(changes)
            await self._send(pb.PlanResponse(input=result))
            if time_slice.is_over():
                await time_slice.give_way()
        for each in given:
            origin = Wake("", input=each.index)
            # A change keeps its objects decoded, at several times their size, so it is let go.
            await self._effects.of_changes(laid.popleft(), origin)
            if each.defines:
                wake = origin._replace(reason=f"{each.defines} is served", object=each.key)
                self._agenda.wake_for_new_kind(each.defines, wake)
            if time_slice.is_over():
                await time_slice.give_way()
        await self._run(has_inputs=True)

    def end(self, limit: str) -> pb.PlanEnd:
        self._note_pauses()
        controllers = [participant.report() for participant in self._participants.values()]
        return pb.PlanEnd(
            controllers=controllers,
            loops=self._effects.loops,
            limit=limit,
            hidden=self._rights.hidden,
            warnings=sorted(self._snapshot.gaps),
            rounds=self._effects.round,
            runs=sum(each.runs for each in controllers),
        )

    async def _run(self, *, has_inputs: bool) -> None:
        self._note_pauses()
        self._snapshot.gaps.update(self._why_keys_may_be_unknown(has_inputs=has_inputs))
        await self._rounds.run(self._send, has_inputs=has_inputs)

    def _note_pauses(self) -> None:
        for name, participant in self._participants.items():
            participant.paused = self._pauses.of_controller(name)

    async def _require_rights(self, key: Key) -> None:
        """Even whether an input changes anything tells of the stored object."""
        if key.namespace:
            await self._caller.require("inspect", "", key.namespace)
        if key.kind != SECRET and not await self._rights.may_get(key):
            raise PermissionDenied(f"{self._caller.name} may not get {key}")

    async def _require_some_right(self, namespace: str) -> None:
        """Otherwise the plan could tell nothing but which kinds the namespace holds."""
        kinds = sorted({kind for each in self._participants.values() for kind in each.roots})
        for kind in kinds:
            if await self._caller.may_know(kind, namespace):
                return
        if kinds:
            raise PermissionDenied(
                f"{self._caller.name} may list none of the kinds that the controllers follow "
                f"in the namespace {namespace}"
            )

    def _require_namespace(self, name: str) -> None:
        """A misspelt one has nothing to write, and so would pass."""
        is_cached = NAMESPACE in self._snapshot.cached_kinds
        if is_cached and not self._overlay.known(Key("", NAMESPACE, name)):
            raise RpcError(grpc.StatusCode.NOT_FOUND, f"there is no namespace {name}")

    def _is_followed(self, kind: Kind) -> bool:
        is_root = any(kind in each.roots for each in self._participants.values())
        return is_root or bool(self._gateway.cache.existing(kind))

    async def _learn_dependencies(self, namespaces: Collection[str]) -> None:
        """No dependency can wake a key that has never run, so the plan runs it for itself."""
        for name, participant in self._participants.items():
            keys = [
                key
                for key in participant.keys_never_run()
                if "" in namespaces or not key.namespace or key.namespace in namespaces
            ]
            if not keys:
                continue
            await self._rounds.learn([Job(name, key) for key in sorted(keys)[:_MOST_LEARNT]])
            if not participant.can_run():
                participant.is_unknown = True
            elif len(keys) > _MOST_LEARNT:
                self._snapshot.gaps.add(
                    f"{name} has not yet run all its keys, so the plan may miss some that read "
                    "the inputs"
                )

    def _why_keys_may_be_unknown(self, *, has_inputs: bool) -> Iterator[str]:
        gateway = self._gateway
        if gateway.discovering and not gateway.discovery.synced:
            yield "the gateway has not found its controllers yet"
        descriptions = filter(None, (each.description for each in self._participants.values()))
        root_kinds = {root.kind for each in descriptions for root in each.roots}
        # No real key runs for a kind that the gateway may not watch, so an input wakes none.
        harmless = (State.NOT_SERVED, State.FORBIDDEN) if has_inputs else (State.NOT_SERVED,)
        for watch in filter(None, map(gateway.cache.existing, root_kinds)):
            if watch.reflector.state in harmless:
                continue
            if watch.kind not in self._snapshot.cached_kinds:
                why = watch.reflector.problem or "it is listing"
                yield f"the gateway has not loaded {watch.kind}: {why}"
            elif watch.stale:
                yield watch.stale


def _managers(participants: Collection[Participant]) -> set[str]:
    """Those that controllers ask to see, and their own, on which an apply depends."""
    descriptions = [each.description for each in participants if each.description]
    asked = {name for each in descriptions for name in each.message.field_managers}
    return asked | {f"oarlock-{each.name}" for each in participants}
