"""The budget's promise with two replicas, and what happens when parts are down."""

import contextlib
import copy
import threading
from concurrent.futures import ThreadPoolExecutor

import grpc
import pytest

from oarlock.testing import eventually
from oarlock.v1 import transition_pb2 as pb
from oarlock_transition_rule.model.names import GUARD_LABEL
from oarlock_transition_rule.model.pods import uid_of
from tests.support.faults.api_proxy import ApiProxy
from tests.support.transition_rule.approval_server import FINISHED, start_task
from tests.support.transition_rule.builders import PRE, budget, label_check, rule_set, webhook
from tests.support.transition_rule.history import History
from tests.support.transition_rule.space import NAME, Space, refusal

REPLICAS = (NAME, f"{NAME}-2")
GUARD_VERDICTS = "oarlock_transition_guard_verdicts_total"


@pytest.fixture(scope="module")
def sandbox(module_sandbox_factory):
    """An Eviction with the label `second` goes to the second replica."""
    private = module_sandbox_factory(services=[NAME], replicas={NAME: 2}, tracing=False)
    config = private.api.get("ValidatingWebhookConfiguration", f"oarlock-{NAME}")
    first = next(hook for hook in config["webhooks"] if hook["name"].startswith("eviction."))
    second = copy.deepcopy(first) | {"name": f"second.{first['name']}"}
    address = private.process(REPLICAS[1]).settings["admission-address"]
    second["clientConfig"]["url"] = f"https://{address}/guard-pod"
    for hook, operator in ((first, "DoesNotExist"), (second, "Exists")):
        hook["objectSelector"] = {"matchExpressions": [{"key": "second", "operator": operator}]}
    private.api.replace(config | {"webhooks": [*config["webhooks"], second]})
    return private


@pytest.fixture
def storm(guarded):
    """Twenty pods of two workloads. At no time may more than one be granted or down."""
    guarded.add_workload("Deployment", "d", 10)
    guarded.add_workload("StatefulSet", "s", 10)
    guarded.add_rules(rule_set(budget(1), guard="eviction"))
    eventually(lambda: not guarded.sandbox.trigger(NAME, guarded.key()).changed)
    with History(guarded) as history:
        yield Storm(guarded, history)


class Storm:
    def __init__(self, space, history):
        self.space, self.history = space, history
        self.victims = [(pod["metadata"]["name"], uid_of(pod)) for pod in space.pods()]

    def wave(self):
        """Evict all that are left at once, half through each replica. Returns how many had gone."""
        present = set(map(uid_of, self.space.pods()))
        left = [(i, *victim) for i, victim in enumerate(self.victims) if victim[1] in present]
        start = threading.Barrier(len(left) or 1)

        def evict(victim):
            index, name, uid = victim
            labels = {"second": "yes"} if index % 2 else {}
            start.wait()
            return refusal(self.space.evict, name, labels=labels, preconditions={"uid": uid})

        with ThreadPoolExecutor(20) as pool:
            codes = {error.code for error in pool.map(evict, left) if error}
        if codes - {404, 409, 429, 500} or self.history.advance() < 19:
            pytest.fail(f"the answers were {codes}, after:\n{self.history.trail}")
        return len(self.victims) - len(left)

    def until_gone(self, count):
        eventually(lambda: self.wave() >= count, 200)
        assert self.history.finish() == 19


@contextlib.contextmanager
def proxied(sandbox, name):
    with ApiProxy(sandbox) as proxy, proxy.in_front_of(name):
        yield proxy


def test_twenty_evictions_through_two_replicas_go_one_at_a_time(sandbox, storm):
    storm.until_gone(5)
    for replica in REPLICAS:
        assert sandbox.metrics(replica).value(GUARD_VERDICTS, verdict="refused") >= 9


def test_the_promise_holds_with_a_frozen_watch(sandbox, storm):
    with proxied(sandbox, "gateway") as proxy:
        sandbox.trigger(NAME, storm.space.key())
        with proxy.stale("/pods"):
            storm.until_gone(3)


@pytest.mark.slow
@pytest.mark.timeout(900)
def test_the_promise_holds_with_a_kill_after_each_write(sandbox, storm):
    """A replica that dies of every write allows nothing, so there is a lull after each round."""
    with contextlib.ExitStack() as stack:
        proxies = {name: stack.enter_context(proxied(sandbox, name)) for name in REPLICAS}
        for gone in (1, 2):
            first, second = (proxy.killing_after_writes(name) for name, proxy in proxies.items())
            with first as deaths, second as more_deaths:
                while len(deaths) + len(more_deaths) < 6:
                    storm.wave()
                    sandbox.wait_ready(*REPLICAS)
            storm.until_gone(gone)


@pytest.mark.slow
def test_with_no_gateway_the_guard_and_approvals_still_work(sandbox, guarded, server):
    guarded.add_workload("StatefulSet", "s", 2)
    server.serve(FINISHED, "/ask/poll")
    hook = webhook(server.serve(start_task()), poll={"intervalSeconds": 1})
    with sandbox.stopped("gateway"):
        guarded.create(rule_set(budget(1), hook, guard="eviction"))
        assert "rule hook: waiting" in refusal(guarded.evict, "s-0").message
        assert "rule budget" in refusal(guarded.evict, "s-1", labels={"second": "yes"}).message
        eventually(lambda: guarded.evict("s-0", labels={"second": "yes"}))
        assert server.calls("/ask")[0].pods == ["s-0"]


def test_with_every_replica_down_kubelets_delete_and_one_command_frees_a_drain(
    sandbox, guarded, tmp_path
):
    guarded.add_pods("static", "drained", labels={"test": guarded.name})
    guarded.add_rules(rule_set(label_check(), guard="eviction,delete"))
    node = guarded.get("Pod", "drained")["spec"]["nodeName"]
    here = "-n", guarded.name
    sandbox.kubectl("create", "role", "kubelet", "--verb=delete", "--resource=pods", *here)
    sandbox.kubectl("create", "rolebinding", "k", "--role=kubelet", "--group=system:nodes", *here)
    kubelet = f"--as=system:node:{node}", "--as-group=system:nodes"

    with sandbox.stopped(*REPLICAS):
        assert "failed calling webhook" in refusal(guarded.delete, "static").message
        sandbox.kubectl("delete", "pod", "static", "--wait=false", *here, *kubelet)
        eventually(lambda: guarded.available() == ["drained"] and len(guarded.pods()) == 1)
        with guarded.draining(node, log := tmp_path / "drain.log") as drain:
            assert drain.wait(90) == 1
            assert "failed calling webhook" in log.read_text()

        sandbox.kubectl("label", "namespace", guarded.name, f"{GUARD_LABEL}-")
        eventually(lambda: not refusal(guarded.evict, "drained", dryRun=["All"]))
        with guarded.draining(node, log) as drain:
            assert drain.wait(90) == 0
        assert not guarded.pods()


@pytest.mark.slow
def test_a_polling_task_is_resumed_after_every_replica_is_killed(sandbox, space, server):
    space.add_pods("a", labels={PRE: "1"})
    server.serve({}, "/ask/poll")
    poll = {"intervalSeconds": 1, "timeoutSeconds": 600}
    space.add_rules(rule_set(webhook(server.serve(start_task()), poll=poll)))
    space.wait_held("a", "hook", "waiting for the approval task t1")
    with sandbox.stopped(*REPLICAS, how=9):
        server.serve(FINISHED, "/ask/poll")
    space.wait_passed("a")
    assert len(server.calls("/ask")) == 1


@pytest.mark.slow
def test_what_cannot_be_read_grants_nothing(sandbox, guarded):
    guarded.add_workload("StatefulSet", "s", 2)
    guarded.add_rules(rule_set(budget(1), guard="eviction"))
    with sandbox.stopped("gateway"), proxied(sandbox, NAME) as proxy:
        with proxy.answering("GET .*/statefulsets", 403):
            answer = guarded.request("s-0")
            assert answer.verdict == pb.VERDICT_PENDING
            assert "cannot read the pods' owners" in answer.message
        with proxy.answering("PATCH .*/podtransitionrules/db(\\?|$)", 409):
            assert "changed under 8 attempts" in guarded.request("s-0").message
        with proxy.answering("GET .*/pods", 500):
            assert refusal(guarded.evict, "s-0").code == 429
            with pytest.raises(grpc.RpcError) as raised:
                guarded.check("s-0")
            assert raised.value.code() == grpc.StatusCode.UNAVAILABLE
        with proxy.frozen():
            error = refusal(guarded.evict, "s-0")
            assert (error.code, "within 8s" in error.message) == (429, True)
        assert not any(entry.slot_since for entry in guarded.ledger().entries)


@pytest.mark.slow
def test_a_pod_is_annotated_only_after_the_status_and_always_in_the_end(sandbox, space):
    space.add_pods("a", labels={PRE: "1"})
    with sandbox.stopped(REPLICAS[1]), proxied(sandbox, NAME) as proxy:
        with proxy.answering("PATCH .*/pods/a", 500) as annotating:
            with proxy.answering("PATCH .*/db/status", 500) as publishing:
                space.create(rule_set(budget(1)))
                eventually(lambda: publishing.hits >= 2)
                assert not annotating.hits
            eventually(lambda: annotating.hits)
            assert space.rule_set()["status"]["details"][0]["passed"]
        space.wait_passed("a")


@pytest.mark.slow
def test_it_only_observes_while_kuperator_is_installed(sandbox):
    space = Space(sandbox, sandbox.create_namespace())
    space.opt_in()
    space.add_pods("a", "b", labels={PRE: "1"})
    kind, name = "ValidatingWebhookConfiguration", "kusionstack-controller-manager-validating"
    version = "admissionregistration.k8s.io/v1"
    sandbox.api.create({"apiVersion": version, "kind": kind, "metadata": {"name": name}})
    try:
        for replica in REPLICAS:
            eventually(lambda r=replica: "Kuperator" in sandbox.status(r).observing_reason)
        created = space.create(rule_set(label_check(), guard="eviction"))
        result = sandbox.trigger(NAME, space.key())
        assert result.changed
        assert result.dry_run_reason.startswith("Kuperator is installed")
        assert "Kuperator is installed" in space.request("a").message
        space.evict("b")
        assert (space.rule_set(), space.verdict("a")) == (created, None)
    finally:
        sandbox.api.delete(kind, name)
    space.wait_held("a", "labels")
