"""Policies while the service only observes, and after it has gone."""

import time

import pytest

from oarlock.host.installation import WEBHOOK_KINDS
from oarlock.objects import annotations
from oarlock.testing import eventually
from oarlock_transition_rule.model.names import LEDGER_ANNOTATION
from tests.support.cli.user import User
from tests.support.deploy import chart
from tests.support.deploy.cleanup import cleanup
from tests.support.transition_rule.builders import budget, policy
from tests.support.transition_rule.gates import approval, disruption_approval
from tests.support.transition_rule.space import NAME, POLICY, Space, refusal
from tests.support.transition_rule.zoning import zone_budget

pytestmark = pytest.mark.slow

ALL_BUT_CORE = {
    "apiGroups": ["oarlock.dev", "admissionregistration.k8s.io"],
    "resources": ["*"],
    "verbs": ["get", "list"],
}
KUPERATOR = {
    "apiVersion": "admissionregistration.k8s.io/v1",
    "kind": WEBHOOK_KINDS["validating"].name,
    "metadata": {"name": "kusionstack-controller-manager-validating"},
}


def findings(sandbox, user=None):
    found = (user or User.of(sandbox)).json("doctor")["findings"]
    return [(each["level"], each["message"]) for each in found if each["check"] == "policies"]


def test_no_policy_is_enforced_by_an_observer_and_cleanup_lets_go_of_it(sandbox_factory):
    sandbox = sandbox_factory(services=[NAME], tracing=False)
    space = Space(sandbox, sandbox.create_namespace(), POLICY)
    assert findings(sandbox) == []
    space.add_pods("a", "b", "c")
    space.add_rules(policy(budget(0), approval()))
    ((level, message),) = findings(sandbox)
    assert (level, "until the namespace has the label" in message) == ("warning", True)
    space.opt_in()
    eventually(lambda: findings(sandbox) == [("ok", "1 DisruptionPolicy in force")])

    space.edit_rules(
        zone_budget(), zone_budget(label={"nodeLabel": "off"}, name="off", disabled=True)
    )
    assert findings(sandbox) == [("ok", "1 DisruptionPolicy in force")]
    space.edit_rules(zone_budget(label={"nodeLabel": "zome"}))
    mistyped = f"No node has the label zome, so the zoneBudget of {space.name}/db holds its pods"
    assert findings(sandbox) == [("warning", mistyped)]
    token = sandbox.token("no-nodes", space.name, rules=[ALL_BUT_CORE])
    user = User(KUBECONFIG=sandbox.kubeconfig_for(token))
    eventually(lambda: findings(sandbox, user) == [("ok", "1 DisruptionPolicy in force")])

    space.edit_rules(budget(0), approval())
    assert refusal(space.evict, "c").code == 429

    def is_not_enforced(pod, cause):
        since = time.time()
        space.evict(pod)
        assert sandbox.trigger(NAME, space.key()).dry_run
        assert "it is not enforced" in sandbox.inspect(NAME, space.key()).attention[0].problem
        ((level, message),) = findings(sandbox)
        assert (level, cause in message, f"{space.name}/db" in message) == ("error", True, True)
        assert User.of(sandbox).run("doctor").returncode == 1
        assert not sandbox.audit.writes(since, account=f"oarlock-{NAME}")

    with sandbox.changed(NAME, {"observe-only": True}):
        is_not_enforced("a", "observe-only is set")
        sandbox.api.create(KUPERATOR)
    is_not_enforced("b", "Kuperator is installed")
    sandbox.api.delete(KUPERATOR["kind"], KUPERATOR["metadata"]["name"])

    sandbox.stop("gateway", NAME)
    me = sandbox.kubectl("auth", "whoami", "-o=jsonpath={.status.userInfo.username}").stdout
    space.create(disruption_approval(space.get("Pod", "c"), me))
    assert LEDGER_ANNOTATION in annotations(space.rule_set())
    objects = chart.render({"components": [NAME]}, chart.AS_IN_A_CLUSTER)
    access = chart.of_kind(objects, *chart.RBAC_KINDS)
    sandbox.cluster.apply_all(obj for obj in access if "helm.sh/hook" in annotations(obj))
    as_hook = sandbox.kubeconfig_for(sandbox.cluster.token("oarlock-cleanup", chart.SYSTEM))
    result = cleanup(as_hook, NAME)
    assert result.returncode == 0, result.stdout + result.stderr
    metadata = space.rule_set()["metadata"]
    assert (metadata.get("finalizers"), metadata.get("annotations")) == (None, None)
    assert space.rule_set()["status"].keys() & {"conditions", "targets"} == {"targets"}
    assert len(space.api.list("DisruptionApproval", space.name)) == 1
