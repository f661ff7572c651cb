import pytest

from oarlock.errors import InvalidInput
from oarlock.v1 import controller_pb2 as pb
from oarlock_gateway.dispatch.calls.description import Description


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"protocol_version": 2}, "it speaks protocol version 2, and this gateway speaks 1"),
        ({"name": "other"}, "it is the controller 'other', not mine"),
        ({"main_kind": ""}, "malformed kind"),
        ({"roots": [{"kind": "Secret"}]}, "Secrets are never cached"),
        ({"roots": [{"kind": "Pod", "label_selector": "a=("}]}, "malformed label selector"),
    ],
)
def test_a_description_that_cannot_be_served_is_refused(changes, cause):
    sound = {"protocol_version": 1, "name": "mine", "main_kind": "Pod"}
    assert Description.parse("mine", pb.DescribeResponse(**sound)).concurrency == 1
    with pytest.raises(InvalidInput, match=cause):
        Description.parse("mine", pb.DescribeResponse(**sound | changes))
