"""What Kubernetes derives from all of a pod's containers: its QoS class, and its total CPU."""

from typing import Literal, NamedTuple

from oarlock.keys import Object
from oarlock.objects import is_sidecar
from oarlock_cpu_boost.model.cpu import Amounts, CpuByContainer

QosClass = Literal["BestEffort", "Burstable", "Guaranteed"]


class _InitContainer(NamedTuple):
    cpu: Amounts
    is_sidecar: bool


class PodResources:
    """Answers for a pod as if its regular containers had the given CPU."""

    def __init__(self, pod: Object) -> None:
        spec = pod["spec"]
        init = spec.get("initContainers") or ()
        self._init_containers = [_InitContainer(Amounts.of(c), is_sidecar(c)) for c in init]
        self._memory = [Amounts.of(c, "memory") for c in (*spec["containers"], *init)]

    def qos_class(self, cpu: CpuByContainer) -> QosClass:
        amounts = [*cpu.values(), *(init.cpu for init in self._init_containers), *self._memory]
        if not any(request or limit for request, limit in amounts):
            return "BestEffort"
        if all(limit and request == limit for request, limit in amounts):
            return "Guaranteed"
        return "Burstable"

    def total_cpu(self, cpu: CpuByContainer) -> Amounts:
        """The most that the pod uses at once, as LimitRanges and quotas count it."""
        return Amounts(request=self._peak(cpu, side=0), limit=self._peak(cpu, side=1))

    def _peak(self, cpu: CpuByContainer, side: int) -> int:
        """Init containers run one at a time, each beside the sidecars that started before it."""
        sidecars = while_starting = 0
        for init in self._init_containers:
            amount = init.cpu[side] or 0
            while_starting = max(while_starting, sidecars + amount)
            if init.is_sidecar:
                sidecars += amount
        while_running = sidecars + sum(amounts[side] or 0 for amounts in cpu.values())
        return max(while_starting, while_running)
