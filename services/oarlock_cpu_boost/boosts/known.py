"""The boosts of both kinds that this replica has in memory."""

from oarlock import Attention, Key, Service
from oarlock_cpu_boost.model.boost import Boost
from oarlock_cpu_boost.model.boost_parser import parse_boost
from oarlock_cpu_boost.model.kinds import BOOST, CLUSTER_BOOST


class KnownBoosts:
    def __init__(self, service: Service) -> None:
        self._mirrors = {
            BOOST: service.mirror(BOOST, parse_boost),
            # Another install may bring the CRD to one whose own roles do not know of it.
            CLUSTER_BOOST: service.mirror(CLUSTER_BOOST, parse_boost, optional=True),
        }

    def needs_attention(self) -> list[Attention]:
        mirror = self._mirrors[CLUSTER_BOOST]
        if not mirror.forbidden:
            return []
        return [Attention(f"none of them applies: {mirror.problem}", "the cluster boosts")]

    def get(self, key: Key) -> Boost | None:
        return self._mirrors[key.kind].get(key.namespace, key.name)

    def in_namespace(self, namespace: str) -> list[Boost]:
        """The StartupCPUBoosts there."""
        return list(self._mirrors[BOOST].in_namespace(namespace).values())

    def cluster_wide(self) -> list[Boost]:
        return list(self._mirrors[CLUSTER_BOOST].in_namespace("").values())

    def for_namespace(self, namespace: str) -> list[Boost]:
        """All that a pod in the namespace is matched against, the namespaced ones first."""
        return self.in_namespace(namespace) + self.cluster_wide()

    def all(self) -> list[Boost]:
        namespaces = list(self._mirrors[BOOST].namespaces())
        namespaced = [boost for namespace in namespaces for boost in self.in_namespace(namespace)]
        return namespaced + self.cluster_wide()
