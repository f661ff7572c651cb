from datetime import timedelta

import pytest

from oarlock.objects import condition
from oarlock_cpu_boost.decide.shares import (
    ACTIVE_COUNT,
    MAX_COUNT,
    TOTAL_COUNT,
    own_view,
    share_after_removal,
    status_with_share,
)
from tests.support.cpu_boost.builders import boost, cluster_boost
from tests.support.cpu_boost.statuses import NOW


def share(active=1, total=1, status="True", generation=2):
    entry = {"type": "Active", "status": status, "reason": "Why", "message": "because"}
    entry |= {"observedGeneration": generation, "lastTransitionTime": "2026-01-01T00:00:00Z"}
    return {ACTIVE_COUNT: active, TOTAL_COUNT: total, "conditions": [entry]}


def written(**shares):
    obj = cluster_boost()
    obj["metadata"]["generation"] = 2
    for install, each in shares.items():
        obj["status"] = status_with_share(obj, install, each, NOW)
    return obj


def counts(obj):
    return obj["status"].get(ACTIVE_COUNT, 0), obj["status"].get(TOTAL_COUNT, 0)


def test_a_namespaced_boost_has_one_share_which_is_its_status():
    assert status_with_share(boost(), "east", share(), NOW) == share()


def test_the_counts_are_the_sums_whoever_writes_last():
    east, west = share(2, 5), share(1, 7)
    assert counts(written(east=east, west=west)) == (3, 12)
    assert written(east=east, west=west) == written(west=west, east=east)
    assert counts(written(east=share(1, MAX_COUNT), west=west)) == (2, MAX_COUNT)


@pytest.mark.parametrize(
    ("west", "status", "message"),
    [
        pytest.param(share(), "True", "because", id="all are active"),
        pytest.param(
            share(status="False"), "False", "because (says the install in west)", id="one"
        ),
        pytest.param(share(status="False", generation=1), "True", "because", id="an old verdict"),
    ],
)
def test_the_condition_is_the_worst_and_no_install_would_change_it(west, status, message):
    obj = written(east=share(), west=west)
    found = condition(obj, "Active")
    assert (found["status"], found["message"]) == (status, message)
    for install in ("east", "west"):
        own = own_view(obj, install)["status"]
        assert status_with_share(obj, install, own, NOW + timedelta(hours=1)) == obj["status"]


@pytest.mark.parametrize(("total", "names"), [(7, ["east", "west"]), (0, ["east"])])
def test_a_removed_install_leaves_only_its_total(total, names):
    obj = written(east=share(2, 5), west=share(1, total, "False"))
    obj["status"] = status_with_share(obj, "west", share_after_removal(obj, "west"), NOW)
    assert counts(obj) == (2, 5 + total)
    assert condition(obj, "Active")["status"] == "True"
    assert [entry["name"] for entry in obj["status"]["installs"]] == names
