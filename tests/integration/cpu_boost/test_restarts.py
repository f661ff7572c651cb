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


def wait_state(ns, state, cpu):
    eventually(lambda: (marks_of(p := ns.pod())["state"], cpu_of(p)) == (state, cpu))
    return marks_of(ns.pod())


def test_only_the_restarted_container_is_boosted_again_and_keeps_its_limit(sandbox, ns):
    ns.add_boost(boost())
    admitted = ns.create(starting(container(), container(name="b")))
    assert cpu_of(admitted) == "750m/none 750m/none"
    ns.make_ready()
    marks = wait_state(ns, "Reverted", f"{ORIGINAL} {ORIGINAL}")
    ns.wait_counts(0, 2)

    for _ in range(2):
        ns.tell_node(crash="1", ready_after="never", back_off="1s")
        renewed = wait_state(ns, "Active", f"{BOOSTED} {ORIGINAL}")
        assert renewed["timestamp"] > marks["timestamp"]
        ns.wait_running()
        ns.make_ready()
        marks = wait_state(ns, "Reverted", f"{ORIGINAL} {ORIGINAL}")
        ns.wait_counted()
        assert not sandbox.trigger(NAME, ns.key()).changed
    ns.wait_event("Boosted")
    sandbox.trigger(NAME, ns.key(kind=KIND))
    ns.wait_counts(0, 2)


def test_a_pod_that_the_first_release_reverted_is_boosted_again(ns):
    text = (
        '{"state":"Reverted","timestamp":"2026-01-31T10:00:00.000000Z",'
        '"initCPURequests":{"app":"500m"},"initCPULimits":{"app":"1"}}'
    )
    ns.add_boost(boost())
    ns.create(marked(text))
    ns.wait_for_condition("Ready")
    ns.tell_node(crash="1", ready_after="never", back_off="1s")
    wait_state(ns, "Active", BOOSTED)
    ns.wait_running()
    ns.make_ready()
    wait_state(ns, "Reverted", ORIGINAL)


def test_a_second_boost_that_the_quota_refuses_is_reported_once(sandbox, ns):
    ns.add_boost(boost())
    ns.create(starting())
    ns.make_ready()
    wait_state(ns, "Reverted", ORIGINAL)
    ns.add_constraint(quota({"cpu": "600m"}))
    ns.tell_node(crash="1", ready_after="never", back_off="1s")
    assert "exceeded quota" in ns.wait_event("BoostRefused")["message"]
    assert wait_state(ns, "Reverted", ORIGINAL)["terminations"] == {"app": 1}
    ns.wait_counted()
    assert not sandbox.trigger(NAME, ns.key()).changed


@pytest.mark.slow
def test_a_resize_that_races_a_second_boost_stands(sandbox, ns):
    def resize_once_marked_again(write):
        if write.endswith(f"/{ns.name}/pods/web") and marks_of(ns.pod())["state"] == "Active":
            ns.resize({"requests": {"cpu": "900m"}})

    with ApiProxy(sandbox) as proxy, proxy.in_front_of(NAME):
        ns.add_boost(boost())
        ns.create(starting())
        ns.make_ready()
        wait_state(ns, "Reverted", ORIGINAL)
        proxy.after_write = resize_once_marked_again
        ns.tell_node(crash="1", ready_after="never", back_off="1s")
        wait_state(ns, "Active", "900m/1")
        ns.wait_running()
        ns.make_ready()
        wait_state(ns, "Reverted", "900m/1")


@pytest.mark.slow
def test_a_refused_second_boost_is_unmarked_though_the_pod_changed_meanwhile(sandbox, ns):
    def touch_once_marked_again(write):
        if write.endswith(f"/{ns.name}/pods/web") and marks_of(ns.pod())["state"] == "Active":
            ns.api.patch("Pod", "web", ns.name, {"metadata": {"labels": {"touched": "yes"}}})

    with ApiProxy(sandbox) as proxy, proxy.in_front_of(NAME):
        ns.add_boost(boost())
        ns.create(starting())
        ns.make_ready()
        wait_state(ns, "Reverted", ORIGINAL)
        ns.add_constraint(quota({"cpu": "600m"}))
        proxy.after_write = touch_once_marked_again
        ns.tell_node(crash="1", ready_after="never", back_off="1s")
        ns.wait_event("BoostRefused")
        assert wait_state(ns, "Reverted", ORIGINAL)["terminations"] == {"app": 1}
        assert "touched" in ns.pod()["metadata"]["labels"]


def test_no_marks_are_kept_for_a_boost_that_is_gone(ns):
    ns.add_boost(boost())
    ns.create(starting())
    ns.api.delete(KIND, "web", ns.name)
    ns.wait_reverted()
