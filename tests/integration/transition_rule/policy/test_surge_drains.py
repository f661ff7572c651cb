"""Real drains under a surge rule, on two replicas and beside the other services."""

import contextlib

import pytest

from oarlock.objects import controller_of, is_true, labels
from oarlock.testing import eventually
from oarlock.v1 import transition_pb2 as pb
from oarlock_transition_rule.model.pods import name_of, uid_of
from tests.support import story
from tests.support.cli.user import User
from tests.support.faults.killer import killable
from tests.support.transition_rule.builders import budget, policy
from tests.support.transition_rule.space import NAME, POLICY, Space, refusal
from tests.support.transition_rule.surge_trials import (
    NODE,
    ReadyWatch,
    deployment,
    hpa,
    make_ready,
    released,
    start,
)
from tests.support.transition_rule.surging import SURGE

pytestmark = pytest.mark.slow

NO_FORCE = "--force=false"
"""A drain then refuses a pod that has no controller."""


@pytest.fixture(scope="module")
def sandbox(module_sandbox_factory):
    settings = {NAME: {"surge": True}}
    return module_sandbox_factory(replicas={NAME: 2}, settings=settings, tracing=False)


@pytest.fixture
def space(sandbox, namespace):
    space = Space(sandbox, namespace, POLICY)
    space.opt_in()
    return space


def pdb(name, **limit):
    return {
        "apiVersion": "policy/v1",
        "kind": "PodDisruptionBudget",
        "metadata": {"name": name},
        "spec": {"selector": {"matchLabels": {"app": name}}, **limit},
    }


def why(space, target):
    return User.of(space.sandbox).sees("why", target, "-n", space.name)


def uids(pods):
    return set(map(uid_of, pods))


def test_no_deployment_has_fewer_ready_pods_whatever_else_acts_on_it(space, tmp_path):
    plain = ["hpa-fixed", "hpa-room", "applied", "rolled", "pdb-min", "pdb-one", "pdb-none"]
    manifests = {name: deployment(space, name) for name in (*plain, "deleted", "stuck")}
    manifests["three"] = deployment(space, "three", 3)
    manifests["stuck"]["spec"]["template"]["spec"]["nodeSelector"] = {
        "kubernetes.io/hostname": NODE
    }
    old = start(space, *manifests.values())
    assert {pod["spec"]["nodeName"] for pod in old} == {NODE}
    (stuck,) = space.pods("app=stuck")
    for obj in (
        hpa("hpa-fixed", 1),
        hpa("hpa-room", 3),
        pdb("pdb-min", minAvailable=1),
        pdb("pdb-one", maxUnavailable=1),
        pdb("pdb-none", maxUnavailable=0),
        pdb("three", minAvailable="100%"),
    ):
        space.create(obj)
    space.patch("Deployment", "three", {"spec": {"paused": True}})
    space.add_rules(policy(SURGE))

    def only_the_stuck_pod_is_left():
        make_ready(space)
        space.api.apply(manifests["applied"], space.name, manager="gitops")
        left = [name_of(pod) for pod in space.pods() if uid_of(pod) in uids(old)]
        assert left == [name_of(stuck)]

    with ReadyWatch(space, tmp_path / "pods") as watch:
        with space.draining(NODE, tmp_path / "first", NO_FORCE) as first:
            eventually(lambda: released(space) == sorted(manifests))
            eventually(lambda: len(space.pods()) == len(old) + len(manifests))
            first.kill()
            assert uids(old) <= uids(space.pods())

            template = {"metadata": {"labels": {"version": "2"}}}
            space.patch("Deployment", "rolled", {"spec": {"template": template}})
            space.api.delete("Deployment", "deleted", space.name)
            eventually(lambda: not space.pods("app=deleted"))

            with space.draining(NODE, tmp_path / "second", NO_FORCE) as second:
                eventually(only_the_stuck_pod_is_left, 120)
                message = refusal(space.evict, name_of(stuck)).message
                assert "Deployment stuck has 0 of 1 other pods available" in message
                _, new = sorted(
                    space.pods("app=stuck"), key=lambda pod: uid_of(pod) != uid_of(stuck)
                )
                cause = f"whose pod {name_of(new)} cannot be scheduled: 0/"
                eventually(lambda: cause in why(space, f"pod/{name_of(stuck)}"))
                assert cause in why(space, "dpol/db")
                assert second.poll() is None
                space.edit_rules(budget(0))
                eventually(lambda: uids(space.pods("app=stuck")) == {uid_of(stuck)})

        wanted = dict.fromkeys(manifests, 1) | {"three": 3, "deleted": 0}
        eventually(lambda: space.pods("version=2"))
        eventually(lambda: make_ready(space) or len(space.pods()) == sum(wanted.values()))
        assert watch.fewest_ready() == wanted

    (back,) = space.pods("app=stuck")
    assert labels(back) == labels(stuck)
    assert controller_of(back)["uid"] == controller_of(stuck)["uid"]
    assert len(space.pods("app=rolled,version=2")) == 1
    eventually(lambda: not space.ledger().surges)
    space.wait_event("SurgeReturned")
    writes = space.sandbox.audit.writes(account=f"oarlock-{NAME}", namespace=space.name)
    changed = {(write.verb, write.resource) for write in writes if write.resource != "events"}
    assert changed == {("patch", "pods"), ("patch", "disruptionpolicies")}


def test_a_drain_under_an_hpa_and_a_return_outlast_a_kill_after_each_write(space, tmp_path):
    (old,) = start(space, deployment(space, "cart"))
    space.create(hpa("cart", 1))
    space.add_rules(policy(budget(1), SURGE))

    log, drains, cordon = tmp_path / "drain", [], contextlib.ExitStack()

    def has_drained():
        """A dying webhook ends a drain, so it is run again."""
        if not drains or drains[-1].poll():
            drains.append(cordon.enter_context(space.draining(NODE, log, NO_FORCE)))
        return drains[-1].poll() == 0

    with (
        ReadyWatch(space, tmp_path / "pods") as watch,
        killable(space.sandbox, NAME) as killer,
        killer.after_each_write() as deaths,
    ):
        with cordon:
            eventually(lambda: not has_drained() and "has 0 of 1 other" in log.read_text(), 120)
            eventually(lambda: len(space.pods()) == 2)
            make_ready(space)
            eventually(has_drained, 120)
        eventually(lambda: uid_of(old) not in uids(space.pods()))
        (new,) = space.pods()
        assert new["spec"]["nodeName"] != NODE

        eventually(lambda: refusal(space.evict, name_of(new)) and released(space), 120)
        space.api.delete(POLICY, "db", space.name)
        eventually(lambda: not space.api.find(POLICY, "db", space.name), 120)
        eventually(lambda: uids(space.pods()) == {uid_of(new)})
        assert not released(space)
        assert watch.fewest_ready() == {"cart": 1}
    assert sum("/pods/" in death.write for death in deaths) >= 3


def test_a_grpc_caller_gets_a_surge_and_its_release_returns_the_pod(space):
    (old,) = map(name_of, start(space, deployment(space, "cart")))
    space.add_rules(policy(SURGE, guard="None"))
    assert "has 0 of 1 other pods" in space.request(old, ttl={"seconds": 3600}).message
    assert f"{old} is being replaced by Deployment cart" in why(space, "dpol/db")
    eventually(lambda: make_ready(space) or space.check(old).verdict == pb.VERDICT_PASSED)
    assert space.request(old).verdict == pb.VERDICT_PASSED
    space.release()
    eventually(lambda: not released(space) and len(space.pods()) == 1)


def test_a_revisions_boosted_pod_is_replaced_and_its_timeline_has_both(space, tmp_path):
    def marked_deployment():
        (found,) = space.api.list("Deployment", space.name)
        return story.MARKED in labels(found) and found["metadata"]["generation"]

    story.install_boost(space.api, space.name)
    space.create(story.revision())
    eventually(lambda: len(space.available()) == 2)
    old, generation = space.pods()[0], eventually(marked_deployment)
    space.add_rules(policy(SURGE, selector=story.SELECTOR))

    with ReadyWatch(space, tmp_path / "pods") as watch:
        with space.sandbox.frozen("kube-scheduler"):
            assert "has 1 of 2 other pods" in refusal(space.evict, name_of(old)).message
            assert story.cpu(space.get("Pod", name_of(old))) == "200m"
            story.warm_up(space.api, space.name, name_of(old))
            eventually(lambda: story.cpu(space.get("Pod", name_of(old))) == "100m")
        eventually(lambda: not refusal(space.evict, name_of(old)))
        eventually(lambda: uid_of(old) not in uids(space.pods()))
        assert watch.fewest_ready() == {"hello": 2}
    assert list(map(story.cpu, space.pods())) == ["200m"] * 2
    assert marked_deployment() == generation
    eventually(lambda: is_true(space.get("Revision", "hello"), "Ready"))

    def timeline():
        text = User.of(space.sandbox).sees("timeline", "revision/hello", "-n", space.name)
        assert "release the pod from ReplicaSet" in text
        assert f"pod/{name_of(old)} evicted by the API" in text

    eventually(timeline)
