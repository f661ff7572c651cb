"""One controller in a plan: which of its keys a change wakes, and whether it can run them."""

from collections import defaultdict
from collections.abc import Iterator

import grpc

from oarlock.errors import describe
from oarlock.keys import Key, Kind
from oarlock.rpc.handlers import RpcError
from oarlock.v1 import plan_pb2 as pb
from oarlock.v1.controller_pb2 import (
    OUTCOME_RETRY,
    Dispatch,
    ReconcileRequest,
    ReconcileResponse,
)
from oarlock_gateway.cache.change import Change
from oarlock_gateway.dispatch.calls.client import REPLICA_FAILURE_CODES, call_reconcile
from oarlock_gateway.dispatch.calls.replicas import Replica
from oarlock_gateway.dispatch.dispatcher import Dispatcher
from oarlock_gateway.dispatch.keys.roots import RootFilter


class Participant:
    """It only looks at the dispatcher: even a replica that fails is left to the real probes."""

    def __init__(self, dispatcher: Dispatcher) -> None:
        self.name = dispatcher.name
        self.scheduler = dispatcher.scheduler
        self.paused = ""
        self.affected = False
        self.runs = 0
        self._dispatcher = dispatcher
        self._observing = dispatcher.runner.observing_reason
        self._failed: dict[Replica, str] = {}
        self._absence: tuple[pb.PlanPart.ValueType, str] | None = None
        """Once a key could not run, a replica that comes back does not make the plan whole."""
        # During a rollout the description in force may be an old replica's.
        offered = [dispatcher.description, *(replica.description for replica in self._replicas())]
        able = (each for each in offered if each and each.message.plan)
        self.description = next(able, dispatcher.description)
        self.is_unknown = not self.description
        """Its roots are not known, or what some of its keys read. Any change may affect it."""
        self.roots: defaultdict[Kind, list[RootFilter]] = defaultdict(list)
        self._plan_only: set[RootFilter] = set()
        if self.description:
            self._plan_only = set(map(RootFilter, self.description.plan_roots))
            for each in (*map(RootFilter, self.description.roots), *self._plan_only):
                self.roots[each.root.kind].append(each)

    def keys_woken_by(self, change: Change) -> Iterator[Key]:
        for each in self.roots.get(change.key.kind, ()):
            if change.new or each not in self._plan_only:
                yield from each.keys_woken_by(change)

    def has_real(self, key: Key) -> bool:
        return key in self.scheduler.root_keys or bool(self.scheduler.key_states.get(key))

    def keys_never_run(self) -> list[Key]:
        """Real keys whose dependencies this gateway does not know yet, as after a failover."""
        queue, states = self._dispatcher.queue, self.scheduler.key_states
        if not (queue.depth() or queue.running):
            return []
        return [
            key
            for key in self.scheduler.root_keys
            if not (state := states.get(key)) or state.attention is None
        ]

    def can_run(self) -> bool:
        if not (self._absence or (self.description and self._replicas())):
            self._absence = self._why_absent()
        return not (self.paused or self._absence)

    async def reconcile(self, key: Key, dispatch: Dispatch) -> ReconcileResponse | None:
        """On the key's own replica if that can plan, or else on another. None if none can."""
        request = ReconcileRequest(key=str(key), dry_run=True, dispatch=dispatch)
        while self.can_run():
            replicas, owner = self._replicas(), self._dispatcher.replicas.owner(key)
            replica = owner if owner and owner in replicas else replicas[0]
            assert replica.description
            try:
                response = await call_reconcile(replica.peer, replica.description, request)
            except RpcError as error:
                if error.code in REPLICA_FAILURE_CODES or not replica.ready:
                    self._failed[replica] = f"{replica.peer.address}: {describe(error)}"
                    continue
                late = error.code is grpc.StatusCode.DEADLINE_EXCEEDED
                summary = "no result in time" if late else describe(error)
                response = ReconcileResponse(outcome=OUTCOME_RETRY, summary=summary)
            else:
                self._observing = self._observing if response.paused else response.dry_run_reason
            self.runs += 1
            return response
        return None

    def report(self) -> pb.PlanController:
        if not self.runs:
            self.can_run()
        if self.paused:
            part, reason = pb.PLAN_PART_PAUSED, self.paused
        elif self._absence:
            part, reason = self._absence
        else:
            part = pb.PLAN_PART_OBSERVE_ONLY if self._observing else pb.PLAN_PART_TOOK_PART
            reason = self._observing
        return pb.PlanController(
            name=self.name, part=part, reason=reason, affected=self.affected, runs=self.runs
        )

    def _replicas(self) -> list[Replica]:
        return [
            replica
            for replica in self._dispatcher.replicas.ready
            if replica.description and replica.description.message.plan
            if replica not in self._failed
        ]

    def _why_absent(self) -> tuple[pb.PlanPart.ValueType, str]:
        replicas, failures = self._dispatcher.replicas, "; ".join(self._failed.values())
        if replicas.ready and self.description and not self._failed:
            return pb.PLAN_PART_TOO_OLD, "no replica announces `plan` in its description"
        return pb.PLAN_PART_DOWN, replicas.problem or failures or "it had not answered yet"
