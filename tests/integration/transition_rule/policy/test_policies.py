"""A DisruptionPolicy through admission, the guard, gRPC and the command line."""

import pytest

from oarlock.objects import annotations, condition
from oarlock.testing import eventually
from oarlock.v1 import transition_pb2 as pb
from oarlock_transition_rule.model.names import GUARD_LABEL, LEDGER_ANNOTATION, POLICY_FINALIZER
from tests.support.cli.user import User
from tests.support.transition_rule import custom_workloads
from tests.support.transition_rule.builders import budget, label_check, policy, rule_set, webhook
from tests.support.transition_rule.gates import approval, between, every, window
from tests.support.transition_rule.space import KIND, NAME, POLICY, UNSTAGED, Space, refusal

pytestmark = pytest.mark.slow

ALWAYS = every("* * * * *", "1h")
PAST = between("2001-01-01T00:00", "2001-01-02T00:00")
ZONES = {"maxUnavailableValue": 1, "coolDown": "1m"}
PAUSED = "oarlock.dev/paused"


@pytest.fixture
def space(sandbox, namespace):
    return Space(sandbox, namespace, POLICY)


@pytest.fixture
def old(sandbox, namespace):
    """The same namespace, as its PodTransitionRules see it."""
    return Space(sandbox, namespace)


def enforced(space):
    found = condition(space.rule_set(), "Enforced")
    return found["status"], found["reason"]


def test_a_lenient_client_cannot_store_a_misspelt_or_broken_rule(space):
    for rule, words in [
        ({"windows": window(ALWAYS)["window"]}, "needs exactly one of window, freeze"),
        ({"surge": {}, "approval": {"validFor": "1h"}}, "needs exactly one of window, freeze"),
        ({"window": {"timezone": "UTC", "periods": [ALWAYS]}}, "timeZone: Required value"),
        (window({"cron": "0 0 * * *", "durations": "1h"}), "either cron and duration"),
        (window(ALWAYS | PAST), "either cron and duration"),
        (window(*[ALWAYS] * 51), "at most 50"),
        ({"approval": {"valid": "1h"}}, "validFor: Required value"),
        ({"zoneBudget": ZONES | {"nodelabel": "a"}}, "exactly one of nodeLabel and podLabel"),
        ({"zoneBudget": ZONES | {"nodeLabel": "a", "podLabel": "a"}}, "exactly one of nodeLabel"),
        ({"availablePolicy": {"maxUnavailable": 1}}, "needs maxUnavailableValue or"),
        (budget(1, filter={"matchLabels": {"a": "b"}}), "labelSelector: Required value"),
        (window(every("0 0 * * sat-sun", "1h")), "spec.rules[0].window: periods[0]: cron"),
        (window(ALWAYS, zone="../etc/passwd"), "is not a time zone"),
        (approval("0s"), "spec.rules[0].approval: validFor"),
    ]:
        error = refusal(space.create, policy({"name": "r"} | rule))
        assert (error.code, words in error.message) == (422, True), error.message
    assert "spec.guard: Unsupported value" in refusal(space.create, policy(guard="evict")).message


def test_admission_fills_in_defaults_warns_and_keeps_the_ledger(guarded, server):
    guarded.add_pods("a")
    hook = webhook(server.serve({"success": True}))
    guarded.add_rules(policy(budget(1), hook))
    assert guarded.rule_set()["spec"]["rules"][1]["webhook"]["failurePolicy"] == "Fail"
    eventually(lambda: guarded.request("a", ttl={"seconds": 900}).in_stage_and_passed)

    guarded.annotate("db", {LEDGER_ANNOTATION: "{}"}, POLICY)
    assert guarded.ledger().entries[0].slots == ["budget"]
    guarded.patch(POLICY, "db", {"spec": {"rules": [budget(0), {"name": "s", "surge": {}}]}})
    assert any("has a limit of 0" in warning for warning in guarded.api.warnings)


def test_enforced_follows_the_namespace_and_the_guard(sandbox, space):
    user = User.of(sandbox)
    space.add_rules(policy(budget(1)))
    assert enforced(space) == ("False", "NamespaceNotLabelled")
    table = sandbox.kubectl("get", "dpol", "-n", space.name).stdout.split()
    assert {"ENFORCED", "False", "NamespaceNotLabelled"} <= set(table)
    assert f"not enforced: nothing is guarded until the namespace has the label {GUARD_LABEL}" in (
        user.sees("why", "dpol/db", "-n", space.name)
    )
    (item,) = eventually(lambda: sandbox.inspect(NAME, space.key()).attention)
    assert item.problem.startswith("it is not enforced as written")

    space.opt_in()
    eventually(lambda: enforced(space) == ("True", "Guarding"))
    eventually(lambda: not sandbox.inspect(NAME, space.key()).attention)
    space.patch(POLICY, "db", {"spec": {"guard": "None"}})
    eventually(lambda: enforced(space) == ("False", "GuardOff"))
    assert not sandbox.trigger(NAME, space.key()).changed


def test_the_guard_field_decides_which_requests_ask(guarded):
    guarded.add_pods("a", "b", "c")
    guarded.add_rules(policy(window(PAST), guard="EvictionAndDelete"))
    for action in (guarded.evict, guarded.delete):
        error = refusal(action, "a")
        assert error.code == 429
        assert error.message.endswith(
            ": DisruptionPolicy db, rule window: closed, and no period lies ahead"
        )
    guarded.patch(POLICY, "db", {"spec": {"guard": "Eviction"}})
    assert refusal(guarded.evict, "a").code == 429
    guarded.delete("a")
    guarded.patch(POLICY, "db", {"spec": {"guard": "None"}})
    guarded.evict("b")
    assert guarded.request("c").verdict == pb.VERDICT_BLOCKED


def test_a_rule_set_and_a_policy_of_one_name_stay_apart(sandbox, guarded, old):
    guarded.add_pods("a", "b")
    old.add_rules(rule_set(budget(1), guard="eviction"))
    guarded.add_rules(policy(budget(0)))
    guarded.add_rules(policy(budget(2), name="a-first"))

    # Twice, as the second refusal comes from each one's own memo.
    for _ in range(2):
        assert "DisruptionPolicy db, rule budget: 0 of 2" in refusal(guarded.evict, "a").message
        assert "PodTransitionRule db, rule budget: 1 of 2" in refusal(guarded.evict, "b").message
    assert [entry.slots for entry in old.ledger().entries] == [["budget"], []]
    assert [entry.slots for entry in guarded.ledger().entries] == [[]]
    eventually(lambda: guarded.rule_set()["status"]["details"][0]["uid"] == guarded.uid("a"))
    old.wait_passed("a")
    assert len([key for key in annotations(guarded.get("Pod", "a")) if "detail" in key]) == 1

    answer = guarded.request("a")
    assert [(state.kind, state.name, state.verdict) for state in answer.states] == [
        (KIND, "db", pb.VERDICT_PASSED),
        (POLICY, "a-first", pb.VERDICT_PASSED),
        (POLICY, "db", pb.VERDICT_BLOCKED),
    ]
    assert [state.kind for state in guarded.request("b", stage="PostCheck").states] == [KIND]
    eventually(lambda: guarded.check("a").verdict == pb.VERDICT_BLOCKED)
    shown = User.of(sandbox).sees("why", "pod/a", "-n", guarded.name)
    assert "It is held in PreCheck Because DisruptionPolicy db, rule budget" in shown
    assert "PodTransitionRule db, budget: of 2 pods, 1 with a slot" in shown
    assert "DisruptionPolicy db, budget: of 2 pods, 0 with a slot" in shown
    request = pb.ReleaseTransitionRequest(namespace=guarded.name, request_id="job")
    released = guarded.transitions().ReleaseTransition(request, timeout=90)
    assert list(zip(released.rule_sets, released.kinds, strict=True)) == [
        ("a-first", POLICY),
        ("db", KIND),
        ("db", POLICY),
    ]

    assert guarded.rule_set()["metadata"]["finalizers"] == [POLICY_FINALIZER]
    guarded.api.delete(POLICY, "db", guarded.name)
    eventually(lambda: not guarded.api.find(POLICY, "db", guarded.name))
    assert not guarded.api.list("Event", guarded.name, fields="type=Warning")
    assert old.verdict("a") not in (None, UNSTAGED)
    guarded.evict("a")


def test_a_dry_run_judges_times_budgets_and_labels_and_writes_nothing(sandbox, guarded, server):
    def dry_run():
        return refusal(guarded.evict, "a", params={"dryRun": "All"})

    guarded.add_pods("a")
    guarded.add_rules(policy(approval(), budget(1)))
    for refusing in (window(PAST), label_check(), budget(0)):
        guarded.edit_rules(approval(), refusing)
        assert f"rule {refusing['name']}: " in dry_run().message

    guarded.edit_rules(webhook(server.serve({"success": True})), {"name": "surge", "surge": {}})
    assert "rule surge: cannot surge: " in dry_run().message
    assert not server.calls()

    guarded.edit_rules(window(ALWAYS), approval(), budget(1))
    sandbox.trigger(NAME, guarded.key())
    before = guarded.rule_set()
    assert dry_run() is None
    (warning,) = guarded.api.warnings
    assert warning.startswith("DisruptionPolicy db, rule on-call: needs approval: oarlock approve")
    assert guarded.rule_set() == before
    assert not guarded.api.list("Event", guarded.name, fields="reason=ApprovalNeeded")


def test_a_paused_policy_refuses_and_is_not_written(sandbox, guarded):
    guarded.add_pods("a")
    guarded.add_rules(policy(budget(1)))
    guarded.annotate("db", {PAUSED: "for a while"}, POLICY)
    before = guarded.rule_set()
    error = refusal(guarded.evict, "a")
    assert (error.code, "DisruptionPolicy db: it grants nothing" in error.message) == (429, True)
    assert guarded.request("a").verdict == pb.VERDICT_PENDING
    assert guarded.rule_set() == before
    guarded.annotate("db", {PAUSED: None}, POLICY)
    guarded.evict("a")


def test_pods_of_a_custom_workload_are_selected_by_their_labels_alone(sandbox, guarded):
    """Elsewhere, a reference to such a workload matched no pod, and every delete passed."""
    custom_workloads.install(sandbox)
    for kind in ("ScalableSet", "UnscalableSet"):
        owner = guarded.create(custom_workloads.manifest(kind, kind.lower(), 1))
        guarded.create(custom_workloads.pod_of(owner, kind.lower()))
    names = eventually(lambda: len(guarded.available()) == 2 and guarded.available())
    guarded.add_rules(policy(budget(0), guard="EvictionAndDelete"))
    assert guarded.rule_set()["status"]["targets"] == names
    for name in names:
        assert "0 of 2 pods are down" in refusal(guarded.delete, name).message


def test_why_shows_a_wrong_scale_and_a_whole_minimum_holds_despite_it(sandbox, guarded):
    custom_workloads.install(sandbox)
    owner = guarded.create(custom_workloads.manifest("ScalableSet", "w", 30))
    for name in "abc":
        guarded.create(custom_workloads.pod_of(owner, name))
    eventually(lambda: len(guarded.available()) == 3)
    guarded.add_rules(policy(budget(1)))
    assert "27 pods are missing from ScalableSet/w" in refusal(guarded.evict, "a").message
    shown = User.of(sandbox).sees("why", "dpol/db", "-n", guarded.name)
    assert "the scale of the ScalableSet w asks for 30, and it has 3" in shown
    assert "use a whole number in minAvailableValue" in shown

    guarded.edit_rules(budget(least=2))
    guarded.evict("a")
    for replicas in (30, 0):  # a scale of 0 comes with no number at all
        guarded.patch("ScalableSet", "w", {"spec": {"replicas": replicas}})
        assert "at least 2 must be" in refusal(guarded.evict, "b").message
