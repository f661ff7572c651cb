"""The real service on a ModelCluster, with a cache that lags and a death after any write."""

import contextlib
import copy

from oarlock import POD, Conflict, Key, Retry
from oarlock.admission import Allow, Review
from oarlock.offline.gateway import MemoryGateway
from oarlock.offline.service import OfflineService
from oarlock.offline.transport import MemoryTransport
from oarlock.v1.controller_pb2 import Dispatch
from oarlock_transition_rule.controller import TransitionRuleController
from oarlock_transition_rule.model.names import POLICY
from oarlock_transition_rule.settings import TransitionRuleSettings
from tests.support.transition_rule.model_cluster import HOME

POLICY_KEY = Key(HOME, POLICY, "db")
_CONTROLLER = "replicaset-controller"


class _Killed(BaseException):
    """No handler of the service may catch it."""


class _MortalTransport(MemoryTransport):
    writes_left = None
    """The replica dies as the last of them lands."""

    async def request(self, method, path, **options):
        self._check_alive()
        answer = await super().request(method, path, **options)
        if method != "GET" and self.writes_left:
            self.writes_left -= 1
        self._check_alive()
        return answer

    def _check_alive(self):
        if self.writes_left == 0:
            raise _Killed


def frozen(cluster):
    """The cluster as a cache has it now, and for good."""
    view = copy.copy(cluster)
    view.objects = dict(cluster.objects)
    return view


class ModelReplica:
    def __init__(self, cluster):
        self._transport = _MortalTransport(cluster)
        settings = TransitionRuleSettings(surge=True, workload_controllers=(_CONTROLLER,))
        self._service = OfflineService(
            TransitionRuleController, settings, self._transport, cluster.clock
        )
        self._controller = TransitionRuleController(self._service)

    async def start(self):
        await self._controller.start()
        (self._guard,) = (w.handle for w in self._controller.webhooks() if w.path == "/guard-pod")
        return self

    def die_after(self, writes):
        self._transport.writes_left = writes

    @property
    def is_dead(self):
        return self._transport.writes_left == 0

    async def reconcile(self, cache, key=POLICY_KEY):
        """Returns whether it ran to its end."""
        gateway = MemoryGateway(cache, tuple, lambda *_: None)
        with contextlib.suppress(_Killed, Conflict, Retry):
            dispatch = Dispatch(run_id="run", pause_checked=True)
            ctx = await self._service.context(key, dispatch=dispatch, cache=gateway)
            await self._controller.reconcile(ctx)
            return True
        return False

    async def refusal(self, pod, *, by_controller=False):
        """Of an eviction, or of a delete by the pod's ReplicaSet. Empty if it is allowed."""
        name = pod["metadata"]["name"]
        if by_controller:
            review = Review("DELETE", POD, HOME, name, old_object=pod, user=_CONTROLLER)
        else:
            review = Review("CREATE", POD, HOME, name, "eviction", object={}, user="drainer")
        try:
            verdict = await self._guard(review)
        except _Killed:
            return "the replica died"
        return "" if isinstance(verdict, Allow) else verdict.message
