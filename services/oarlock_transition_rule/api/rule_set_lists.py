"""Lists a namespace's rule sets of both kinds, live, for the guard and for gRPC."""

import asyncio
from collections.abc import Sequence

from oarlock import Kind, Object
from oarlock.errors import NotServed
from oarlock.kube import Kube, NotFound
from oarlock.objects import is_terminating
from oarlock.util.shared_reads import SharedReads
from oarlock_transition_rule.model.names import POLICY, RULE_SET
from oarlock_transition_rule.model.rule_set import RuleSet, parse_rule_set


class RuleSetLists:
    def __init__(self, kube: Kube, skipped_types: Sequence[str]) -> None:
        self._kube = kube
        self._skipped_types = skipped_types
        self._lists: SharedReads[list[RuleSet]] = SharedReads()

    async def of(self, namespace: str) -> list[RuleSet]:
        """Those that are not being deleted, in the order in which a pod passes them."""
        return await self._lists.get(namespace, lambda: self._list_both(namespace))

    async def _list_both(self, namespace: str) -> list[RuleSet]:
        rule_sets, policies = await asyncio.gather(
            self._list(RULE_SET, namespace), self._list(POLICY, namespace)
        )
        found = (obj for obj in (*rule_sets, *policies) if not is_terminating(obj))
        parsed = (parse_rule_set(obj, self._skipped_types) for obj in found)
        return sorted(parsed, key=lambda rule_set: rule_set.rank)

    async def _list(self, kind: Kind, namespace: str) -> list[Object]:
        """Empty if the kind is not served. Any other failure is raised, and so refuses the pod."""
        try:
            return await self._kube.list(kind, namespace)
        except NotServed:
            return []
        except NotFound:  # its CRD was removed, or a proxy has answered
            if await self._kube.discovery.serves(kind):
                raise
            return []
