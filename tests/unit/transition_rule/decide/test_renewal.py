"""Keeping a refused request open."""

import pytest

from oarlock_transition_rule.decide.renewal import needs_renewal, renewed
from oarlock_transition_rule.model.changes import Request
from oarlock_transition_rule.model.ledger import Entry, Ledger

NOW = 1000


def entry(seconds_left):
    return Entry("u", 1, requests={"job": NOW + seconds_left})


def request(ttl, uid="u", request_id="job"):
    return Request(uid, "PreCheck", request_id, NOW + ttl)


@pytest.mark.parametrize(
    ("left", "ttl", "due"),
    [
        pytest.param(6, 10, False, id="more than half is left"),
        pytest.param(5, 10, True, id="half is left"),
        pytest.param(541, 600, False, id="a long one is less than a minute short"),
        pytest.param(540, 600, True, id="it is a minute short"),
        pytest.param(600, 10, False, id="it has more than it asks for"),
    ],
)
def test_when_a_renewal_is_due(left, ttl, due):
    assert needs_renewal(entry(left), request(ttl), NOW) == due


@pytest.mark.parametrize(
    ("left", "asked", "left_after"),
    [
        pytest.param(5, request(60), 60, id="an open request is extended"),
        pytest.param(90, request(60), 90, id="none is shortened"),
        pytest.param(0, request(60), 0, id="none is revived"),
        pytest.param(5, request(60, request_id="other"), 5, id="none is opened"),
        pytest.param(5, request(60, uid="other"), 5, id="no pod enters"),
    ],
)
def test_a_renewal_only_extends(left, asked, left_after):
    assert renewed(Ledger(entries=[entry(left)]), [asked], NOW).entries == [entry(left_after)]
