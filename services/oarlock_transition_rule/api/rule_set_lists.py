"""Lists a namespace's rule sets of both kinds, live, for the guard and for gRPC."""

import asyncio
from collections.abc import Sequence

from oarlock import Kind, Object, Service
from oarlock.errors import NotServed
from oarlock.kube import NotFound
from oarlock.objects import is_terminating
from oarlock.util.shared_reads import SharedReads
from oarlock_transition_rule.model.names import POLICY, RULE_SET
from oarlock_transition_rule.model.rule_set import RuleSet, parse_rule_set

RECHECK_SECONDS = 5.0
"""How often to look for the CRD of policies while it is missing. The gateway looks as often."""


class RuleSetLists:
    def __init__(self, service: Service, skipped_types: Sequence[str]) -> None:
        self._kube = service.kube
        self._tasks = service.tasks
        self._skipped_types = skipped_types
        self._lists: SharedReads[list[RuleSet]] = SharedReads()
        self._awaiting_crd: asyncio.Task[None] | None = None
        """Runs while policies are not served, so that no request has to ask about them."""

    async def of(self, namespace: str) -> list[RuleSet]:
        """Those that are not being deleted, in the order in which a pod passes them."""
        return await self._lists.get(namespace, lambda: self._list_both(namespace))

    def saw(self, kind: Kind) -> None:
        """A key or a review of the kind has come, so a new policy need not wait for a recheck."""
        if kind == POLICY and self._awaiting_crd:
            self._awaiting_crd.cancel()
            self._awaiting_crd = None

    async def _list_both(self, namespace: str) -> list[RuleSet]:
        rule_sets, policies = await asyncio.gather(
            self._list(RULE_SET, namespace), self._list_policies(namespace)
        )
        found = (obj for obj in (*(rule_sets or ()), *policies) if not is_terminating(obj))
        parsed = (parse_rule_set(obj, self._skipped_types) for obj in found)
        return sorted(parsed, key=lambda rule_set: rule_set.rank)

    async def _list_policies(self, namespace: str) -> list[Object]:
        if self._is_awaiting_crd:
            return []
        policies = await self._list(POLICY, namespace)
        if policies is None and not self._is_awaiting_crd:
            self._awaiting_crd = self._tasks.keep_running(self._await_crd, "the CRD of policies")
        return policies or []

    async def _list(self, kind: Kind, namespace: str) -> list[Object] | None:
        """None if the kind is not served. Any other failure is raised, and so refuses the pod."""
        try:
            return await self._kube.list(kind, namespace)
        except NotServed:
            return None
        except NotFound:  # its CRD was removed, or a proxy has answered
            if await self._kube.discovery.serves(kind):
                raise
            return None

    @property
    def _is_awaiting_crd(self) -> bool:
        return self._awaiting_crd is not None and not self._awaiting_crd.done()

    async def _await_crd(self) -> None:
        while not await self._kube.discovery.serves(POLICY):
            await asyncio.sleep(RECHECK_SECONDS)
