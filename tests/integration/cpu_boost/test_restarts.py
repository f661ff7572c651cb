"""Boosting a container again when it restarts."""

import pytest

from oarlock.testing import eventually
from tests.support.cpu_boost.builders import boost, container, cpu_of, marks_of, quota
from tests.support.cpu_boost.namespace import BOOSTED, KIND, NAME, ORIGINAL, marked, starting
from tests.support.faults.api_proxy import ApiProxy


@pytest.fixture(scope="module", autouse=True)
def _boosting_on_restart(sandbox):
    with sandbox.changed(NAME, env={"BOOST_ON_RESTART": "true", "REMOVE_LIMITS": "true"}):
        yield


def wait_state(space, state, cpu):
    eventually(lambda: (marks_of(p := space.pod())["state"], cpu_of(p)) == (state, cpu))
    return marks_of(space.pod())


def test_only_the_restarted_container_is_boosted_again_and_keeps_its_limit(sandbox, space):
    space.add_boost(boost())
    admitted = space.create(starting(container(), container(name="b")))
    assert cpu_of(admitted) == "750m/none 750m/none"
    space.make_ready()
    marks = wait_state(space, "Reverted", f"{ORIGINAL} {ORIGINAL}")
    space.wait_counts(0, 2)

    for _ in range(2):
        space.tell_node(crash="1", ready_after="never", back_off="1s")
        renewed = wait_state(space, "Active", f"{BOOSTED} {ORIGINAL}")
        assert renewed["timestamp"] > marks["timestamp"]
        space.wait_running()
        space.make_ready()
        marks = wait_state(space, "Reverted", f"{ORIGINAL} {ORIGINAL}")
        assert not sandbox.trigger(NAME, space.key()).changed
    space.wait_event("Boosted")
    sandbox.trigger(NAME, space.key(kind=KIND))
    space.wait_counts(0, 2)


def test_a_pod_that_the_first_release_reverted_is_boosted_again(space):
    text = (
        '{"state":"Reverted","timestamp":"2026-01-31T10:00:00.000000Z",'
        '"initCPURequests":{"app":"500m"},"initCPULimits":{"app":"1"}}'
    )
    space.add_boost(boost())
    space.create(marked(text))
    space.wait_for_condition("Ready")
    space.tell_node(crash="1", ready_after="never", back_off="1s")
    wait_state(space, "Active", BOOSTED)
    space.wait_running()
    space.make_ready()
    wait_state(space, "Reverted", ORIGINAL)


def test_a_second_boost_that_the_quota_refuses_is_reported_once(sandbox, space):
    space.add_boost(boost())
    space.create(starting())
    space.make_ready()
    wait_state(space, "Reverted", ORIGINAL)
    space.add_bound(quota({"cpu": "600m"}))
    space.tell_node(crash="1", ready_after="never", back_off="1s")
    assert "exceeded quota" in space.wait_event("BoostRefused")["message"]
    assert wait_state(space, "Reverted", ORIGINAL)["terminations"] == {"app": 1}
    assert not sandbox.trigger(NAME, space.key()).changed


@pytest.mark.slow
def test_a_resize_that_races_a_second_boost_stands(sandbox, space):
    def resize_once_marked_again(write):
        if write.endswith(f"/{space.name}/pods/web") and marks_of(space.pod())["state"] == "Active":
            space.resize({"requests": {"cpu": "900m"}})

    with ApiProxy(sandbox) as proxy, proxy.in_front_of(NAME):
        space.add_boost(boost())
        space.create(starting())
        space.make_ready()
        wait_state(space, "Reverted", ORIGINAL)
        proxy.after_write = resize_once_marked_again
        space.tell_node(crash="1", ready_after="never", back_off="1s")
        wait_state(space, "Active", "900m/1")
        space.wait_running()
        space.make_ready()
        wait_state(space, "Reverted", "900m/1")


def test_no_marks_are_kept_for_a_boost_that_is_gone(space):
    space.add_boost(boost())
    space.create(starting())
    space.api.delete(KIND, "web", space.name)
    space.wait_reverted()
