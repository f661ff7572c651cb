"""`status` leads with what needs attention, and the commands that it suggests work."""

import shlex

import pytest

from oarlock.testing import eventually
from tests.support.cli.user import User
from tests.support.cpu_boost import builders as boosts
from tests.support.cpu_boost.builders import boost, limit_range
from tests.support.cpu_boost.namespace import BoostNamespace, starting
from tests.support.observer.endpoint import Endpoint
from tests.support.observer.observers import event, write_routes
from tests.support.revision.builders import on_node, revision
from tests.support.transition_rule.builders import budget, rule_set
from tests.support.transition_rule.space import Space, refusal

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def sandbox(module_sandbox_factory):
    """Its own, since `status` speaks of every namespace."""
    return module_sandbox_factory(settings={"transition-rule": {"long-hold": "2s"}})


def reported(user, controller, *flags):
    return [i for i in user.json("status", *flags)["attention"] if i["controller"] == controller]


def paste(user, item):
    program, *words = shlex.split(item["next"])
    assert program == "oarlock"
    return user.sees(*words)


def test_a_revision_that_crash_loops_through_restarts_until_it_is_deleted(sandbox, namespace):
    user, scope = User.of(sandbox), ("-n", namespace)
    sandbox.api.create(revision("slow", annotations=on_node(ready_after="never")), namespace)
    sandbox.api.create(revision(annotations=on_node(crash_loop="OOMKilled")), namespace)
    [item] = eventually(lambda: reported(user, "revision", *scope))

    def is_shown():
        """It is not while the container runs for the second time, or a lost race is retried."""
        seen = user.sees("status", *scope)
        assert seen.startswith(f"1 thing needs attention. Revision {namespace}/web, since ")
        assert "keeps exiting with code 137: OOMKilled" in seen
        assert "revision attention 1/1" in seen
        assert "OOMKilled (ExitCode137) Attention needed for that, since " in paste(user, item)

    eventually(is_shown)
    assert reported(user, "revision", "-n", "default") == []

    for process in ("gateway", "revision"):
        sandbox.restart(process)
        eventually(lambda: reported(user, "revision", *scope) == [item])

    sandbox.api.delete("Revision", "web", namespace)
    eventually(lambda: user.sees("status", *scope).startswith("Nothing needs attention."))


def test_a_drain_that_is_held_names_the_pod_with_the_slot(sandbox, namespace):
    user, space = User.of(sandbox), Space(sandbox, namespace)
    space.add_pods("kafka-0", "kafka-1", "kafka-2")
    space.add_rules(rule_set(budget(1), guard="eviction"))
    space.opt_in()
    space.request("kafka-0", ttl={"seconds": 600})

    def held():
        assert refusal(space.evict, "kafka-1").message.endswith(": kafka-0 holds a slot")
        items = reported(user, "transition-rule", "-n", namespace)
        return [item for item in items if item["object"] == f"{namespace}/Pod/kafka-1"]

    [item] = eventually(held)
    assert item["problem"].startswith("its eviction is held by the PodTransitionRule db, rule ")
    assert item["problem"].endswith(": kafka-0 holds a slot")
    assert "kafka-0 holds a slot Budget budget: of 3 pods, 1 with a slot" in paste(user, item)

    space.release()
    eventually(lambda: space.evict("kafka-1") or True)
    eventually(lambda: not reported(user, "transition-rule", "-n", namespace))


def test_a_boost_that_cannot_be_reverted(sandbox, namespace):
    user, ns = User.of(sandbox), BoostNamespace(sandbox, namespace)
    ns.add_boost(boost())
    ns.create(starting())
    ns.add_constraint(limit_range(min="600m"))
    ns.make_ready()
    [item] = eventually(lambda: reported(user, "cpu-boost", "-n", namespace))
    assert item["problem"].startswith("its CPU boost cannot be reverted: ")
    assert "minimum cpu" in paste(user, item)

    sandbox.api.delete("LimitRange", "range", namespace)

    def is_reverted():
        sandbox.trigger("cpu-boost", ns.key())  # its retries may be far apart by now
        assert not reported(user, "cpu-boost", "-n", namespace)

    eventually(is_reverted)


def test_a_revert_that_the_node_refuses_goes_with_its_pod(sandbox, namespace):
    """The pod has no marks by then, and its key's timer is an hour away."""
    user, ns = User.of(sandbox), BoostNamespace(sandbox, namespace)
    ns.add_boost(boost())
    pod = ns.create(boosts.pod(annotations=on_node(ready_after="never", resize="Infeasible")))
    ns.wait_running()
    ns.make_ready()
    [item] = eventually(lambda: reported(user, "cpu-boost", "-n", namespace))
    assert item["problem"].startswith("its node has not applied its CPU")

    sandbox.api.delete("Pod", pod["metadata"]["name"], namespace)
    eventually(lambda: not reported(user, "cpu-boost", "-n", namespace))


def test_a_receiver_that_is_away_and_then_refuses(sandbox, namespace, tmp_path):
    user = User.of(sandbox)
    with Endpoint() as pager:
        pager.answer = lambda request: 503
        route = {"match": [{"receiver": "pager", "reason": "Noted"}]}
        receivers = {"pager": {"webhook": {"endpoint": pager.url}}}
        routes = write_routes(tmp_path / "routes.yaml", receivers, route)
        with sandbox.changed("observer", {"routes-file": routes}):
            sandbox.api.create(event("first", namespace), namespace)
            [item] = eventually(lambda: reported(user, "observer"))
            assert item["subject"] == "receiver pager"
            assert "with a backlog of 1 record that can only grow" in item["problem"]
            assert "pager retrying 1 0 0" in paste(user, item)

            pager.answer = lambda request: 400
            eventually(lambda: "dead letters" in reported(user, "observer")[0]["problem"])
            seen = paste(user, item)
            assert f"Noted of {namespace}/Widget/thing: " in seen
            assert seen.endswith("oarlock receivers pager --replay")

            pager.answer = lambda request: 200
            assert user.sees("receivers", "pager", "--replay").startswith("Trying 1 dead letter")
            eventually(lambda: user.json("receivers")["receivers"][0]["delivered"] == 1)
            assert reported(user, "observer") == []
            assert "did you mean pager?" in user.is_told(5, "receivers", "pagr")
