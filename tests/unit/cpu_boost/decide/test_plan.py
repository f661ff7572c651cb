import pytest

from oarlock_cpu_boost.decide.plan import plan_boost
from oarlock_cpu_boost.model.boost_parser import parse_boost
from oarlock_cpu_boost.model.constraints import Constraints
from oarlock_cpu_boost.model.cpu import Amounts
from oarlock_cpu_boost.model.quotas import Quota
from tests.support.cpu_boost.builders import boost, container, percent, pod


@pytest.mark.parametrize(("room", "siblings", "boosted"), [(3000, 3, True), (3000, 4, False)])
def test_room_is_kept_for_the_siblings_unboosted(room, siblings, boosted):
    constraints = Constraints(quotas=[Quota("quota", Amounts(room))], siblings=siblings)
    plan = plan_boost(pod(container("400m/none")), parse_boost(boost(percent(300))), constraints)
    assert bool(plan.boosted) is boosted
    assert ("4 more of its controller's pods" in "".join(plan.warnings)) is not boosted
