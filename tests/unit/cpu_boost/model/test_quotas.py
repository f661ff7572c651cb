import pytest

from oarlock_cpu_boost.model.cpu import Amounts
from oarlock_cpu_boost.model.quotas import parse_quota
from tests.support.cpu_boost.builders import pod, quota


def test_quota_room_is_what_is_left_under_the_lower_of_spec_and_status():
    status = {"hard": {"cpu": "3", "limits.cpu": "4"}, "used": {"cpu": "500m", "limits.cpu": "1"}}
    obj = quota({"cpu": "2", "limits.cpu": "8"}) | {"status": status}
    assert parse_quota(obj).room == Amounts(1500, 3000)


def priority(operator, *values):
    return {"scopeName": "PriorityClass", "operator": operator, "values": list(values)}


ACROSS = {
    "podAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [{"namespaces": ["a"]}]}
}


@pytest.mark.parametrize(
    ("scope", "spec", "covered"),
    [
        ({"scopeName": "Terminating"}, {"activeDeadlineSeconds": 5}, True),
        ({"scopeName": "NotTerminating"}, {"activeDeadlineSeconds": 5}, False),
        ({"scopeName": "NotBestEffort"}, {}, True),
        ({"scopeName": "BestEffort"}, {}, False),
        (priority("In", "high"), {"priorityClassName": "high"}, True),
        (priority("In", "high"), {}, False),
        (priority("NotIn", "high"), {}, True),
        (priority("Exists"), {}, False),
        (priority("DoesNotExist"), {}, True),
        ({"scopeName": "CrossNamespacePodAffinity"}, {"affinity": ACROSS}, True),
        ({"scopeName": "CrossNamespacePodAffinity"}, {}, False),
        ({"scopeName": "FromTheFuture"}, {}, True),
    ],
)
def test_quota_scopes(scope, spec, covered):
    scoped = quota({"cpu": "1"}, scopeSelector={"matchExpressions": [scope]})
    assert parse_quota(scoped).covers(pod(**spec)) is covered
