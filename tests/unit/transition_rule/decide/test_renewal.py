"""Keeping a refused request open."""

import pytest

from oarlock_transition_rule.decide.renewal import needs_renewal, renewed
from oarlock_transition_rule.model.changes import Request
from oarlock_transition_rule.model.ledger import GUARD_REQUEST, Entry, Ledger

NOW = 1000


def entry(seconds_left):
    return Entry("u", 1, requests={"job": NOW + seconds_left})


def request(ttl, uid="u", request_id="job"):
    return Request(uid, "PreCheck", request_id, NOW + ttl)


@pytest.mark.parametrize(
    ("request_id", "left", "ttl", "due"),
    [
        pytest.param("job", 599, 600, True, id="a caller gets all of its ttl"),
        pytest.param("job", 600, 600, False, id="it has what it asks for"),
        pytest.param("job", 600, 10, False, id="it has more"),
        pytest.param(GUARD_REQUEST, 61, 120, False, id="the guard's is less than a minute short"),
        pytest.param(GUARD_REQUEST, 60, 120, True, id="it is a minute short"),
    ],
)
def test_when_a_renewal_is_due(request_id, left, ttl, due):
    stored = Entry("u", 1, requests={request_id: NOW + left})
    assert needs_renewal(stored, request(ttl, request_id=request_id)) == due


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
