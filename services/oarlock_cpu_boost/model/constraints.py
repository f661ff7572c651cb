"""All the LimitRanges and ResourceQuotas that apply to one pod."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from oarlock.keys import Object
from oarlock_cpu_boost.model.cpu import Amounts
from oarlock_cpu_boost.model.figures.reasons import Reason, Shortfall
from oarlock_cpu_boost.model.limit_ranges import CpuRange
from oarlock_cpu_boost.model.quotas import Quota, quota_usage


@dataclass(frozen=True)
class Constraints:
    ranges: Sequence[CpuRange] = ()
    quotas: Sequence[Quota] = ()
    siblings: int = 0
    """Pods like it that are still to be created, for which quotas must keep room."""

    @property
    def need_limits(self) -> bool:
        """Without a limit, a container would be refused or given a default one."""
        return bool(self.ranges) or any(quota.room.limit is not None for quota in self.quotas)

    def violation(
        self, pod: Object, containers: Collection[Amounts], total: Amounts, unboosted: Amounts
    ) -> Shortfall | None:
        """What would refuse the pod with this CPU, or its siblings; None if nothing would.

        `total` is that of the whole pod, and `unboosted` that of each sibling.
        """
        for cpu_range in self.ranges:
            checked = [total] if cpu_range.per_pod else containers
            if not all(cpu_range.allows(cpu) for cpu in checked):
                message = f"the LimitRange {cpu_range.name} does not allow it"
                return Shortfall(Reason.LIMIT_RANGE, message)

        own, sibling = quota_usage(pod, total), quota_usage(pod, unboosted)
        needed = Amounts(
            (own.request or 0) + self.siblings * (sibling.request or 0),
            (own.limit or 0) + self.siblings * (sibling.limit or 0),
        )
        others = f" and {self.siblings} more of its controller's pods" if self.siblings else ""
        for quota in self.quotas:
            if not quota.has_room_for(needed):
                message = f"the ResourceQuota {quota.name} has no room for it{others}"
                return Shortfall(Reason.QUOTA, message)
        return None
