"""Who may approve, and `oarlock approve`. The users reach the API server, and no gateway."""

from datetime import timedelta

import pytest

from oarlock.testing import eventually
from oarlock.times import parse_time
from tests.support.cli.user import User
from tests.support.transition_rule.builders import budget, policy
from tests.support.transition_rule.gates import approval, approver_rules, disruption_approval
from tests.support.transition_rule.space import NAME, refusal

pytestmark = pytest.mark.slow

APPROVAL = "DisruptionApproval"
ALL_BUT_APPROVE = [
    {"apiGroups": [""], "resources": ["pods", "pods/eviction", "pods/status"], "verbs": ["*"]},
    {"apiGroups": ["oarlock.dev"], "resources": ["disruptionapprovals"], "verbs": ["*"]},
    {"apiGroups": ["oarlock.dev"], "resources": ["disruptionpolicies"], "verbs": ["get", "list"]},
]


@pytest.fixture(scope="module")
def sandbox(module_sandbox_factory):
    return module_sandbox_factory(services=[NAME], tracing=False)


@pytest.fixture
def space(guarded):
    guarded.add_pods("a", "b")
    guarded.add_rules(policy(approval("8h")))
    return guarded


class Account:
    """With these rights in the test's namespace alone."""

    def __init__(self, space, name, rules):
        token = space.sandbox.token(name, space.name, rules=rules, only_in=space.name)
        self.name = f"system:serviceaccount:{space.name}:{name}"
        self.api = space.api.with_token(token)
        self.user = User(KUBECONFIG=space.sandbox.kubeconfig_for(token))
        eventually(lambda: self.api.get("Pod", "a", space.name))


def test_every_right_on_pods_is_not_the_right_to_approve(space):
    account = Account(space, "operator", ALL_BUT_APPROVE)
    own = disruption_approval(space.get("Pod", "a"), account.name)
    error = refusal(account.api.create, own, space.name)
    assert error.code == 403
    assert f"{account.name} lacks the verb approve on the DisruptionPolicy db" in error.message
    assert "lacks the verb approve" in account.user.is_told(4, "approve", "a", "-n", space.name)
    assert space.api.list(APPROVAL, space.name) == []
    assert "needs approval" in refusal(space.evict, "a").message


def test_an_approver_gives_their_own_name_for_their_own_policy_and_changes_nothing_after(space):
    only_db = {**ALL_BUT_APPROVE[2], "verbs": ["approve"], "resourceNames": ["db"]}
    account = Account(space, "lead", [*ALL_BUT_APPROVE, only_db])
    pod, api = space.get("Pod", "a"), account.api

    false_name = refusal(api.create, disruption_approval(pod, "someone-else"), space.name)
    assert f"spec.approver must be your own name, {account.name}" in false_name.message
    other = refusal(api.create, disruption_approval(pod, account.name, policy="web"), space.name)
    assert "lacks the verb approve on the DisruptionPolicy web" in other.message

    postdated = disruption_approval(pod, account.name)
    postdated["metadata"]["creationTimestamp"] = "2999-01-01T00:00:00Z"
    created = api.create(postdated, space.name)["metadata"]
    assert not created["creationTimestamp"].startswith("2999")
    for edit in ({"podUID": space.uid("b")}, {"approver": "someone-else"}, {"reason": "later"}):
        error = refusal(api.patch, APPROVAL, created["name"], space.name, {"spec": edit})
        assert "an approval is immutable" in error.message
    assert "needs approval" in refusal(space.evict, "b").message
    space.evict("a")


def test_the_role_alone_is_enough_to_list_approve_and_revoke(space, sandbox):
    account, here = Account(space, "on-call", approver_rules()), ("-n", space.name)
    user, uid = account.user, space.uid("a")
    with sandbox.stopped("gateway"):
        nobody = user.sees("approve", *here)
        assert "No pod of the namespace" in nobody
        assert "oarlock approve -A" in nobody
        command = refusal(space.evict, "a").message.partition("needs approval: ")[2]
        eventually(lambda: refusal(space.evict, "a") and space.rule_set()["status"]["details"])
        assert command in user.sees("approve", *here)
        (waiting,) = User.of(sandbox).json("approve", "-A", "--policy", "db")["waiting"][-1:]
        assert waiting.keys() == {"namespace", "pod", "uid", "policy", "reason"}

        given = user.json(*command.split()[1:], "--reason", "CHG-41")
        stored = space.get(APPROVAL, given["approval"])
        assert (
            stored["spec"]
            == disruption_approval(space.get("Pod", "a"), account.name, reason="CHG-41")["spec"]
        )
        created = parse_time(stored["metadata"]["creationTimestamp"])
        assert (given["uid"], parse_time(given["expiresAt"])) == (uid, created + timedelta(hours=8))
        account.api.delete(APPROVAL, given["approval"], space.name)
        assert "needs approval" in refusal(space.evict, "a").message

        shown = user.run("approve", "pod/a", *here).stdout
        assert uid in shown
        assert ", in 8h" in shown
        space.evict("a")


def test_the_sandbox_has_the_role_that_the_manual_binds(space):
    account = Account(
        space, "bound", [{"apiGroups": [""], "resources": ["pods"], "verbs": ["get"]}]
    )
    binding = ("--clusterrole", "oarlock-approver", "--user", account.name)
    space.sandbox.kubectl("create", "rolebinding", "approvers", "-n", space.name, *binding)
    own = disruption_approval(space.get("Pod", "a"), account.name)
    eventually(lambda: account.api.create(own, space.name))
    space.evict("a")


def test_who_approved_cannot_be_looked_up_without_the_observer(space, sandbox):
    told = User.of(sandbox).is_told(3, "timeline", "dpol/db", "-n", space.name)
    assert "no replica of observer is ready, or it is not installed" in told


def test_the_command_says_what_is_wrong(space):
    user = Account(space, "on-call", approver_rules()).user
    space.add_pods("c", labels={"tier": "web"})
    space.add_rules(policy(budget(1), name="plain"))
    space.add_rules(policy(approval(), name="second"))
    for code, words, *arguments in [
        (2, "give --policy, one of db, second", "a"),
        (2, "an approval is for one pod", "deploy/a"),
        (2, "need a pod", "--reason", "CHG-41"),
        (2, "spec.reason: Too long", "a", "--policy", "db", "--reason", "x" * 2000),
        (5, "there is no Pod", "absent"),
        (5, f"has the UID {space.uid('a')}, not 123", "a", "--uid", "123"),
        (5, "no DisruptionPolicy asks for approval", "c"),
        (5, "does not select it", "c", "--policy", "db"),
        (5, "has no approval rule", "a", "--policy", "plain"),
        (5, "there is no DisruptionPolicy", "a", "--policy", "absent"),
    ]:
        assert words in user.is_told(code, "approve", "-n", space.name, *arguments)
    assert "ask for the role oarlock-approver" in user.is_told(4, "approve", "-n", "default")
    assert space.api.list(APPROVAL, space.name) == []
