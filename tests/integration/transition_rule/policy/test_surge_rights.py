"""A surge on a cluster that forbids it, and `oarlock cleanup` in the middle of one."""

import pytest

from oarlock.objects import annotations, controller_of, labels
from oarlock.sandbox.manifests import Component
from oarlock.testing import eventually
from oarlock_transition_rule.model.names import SURGE_KEY
from oarlock_transition_rule.model.pods import name_of, uid_of
from tests.support.deploy.chart import SYSTEM
from tests.support.deploy.cleanup import cleanup
from tests.support.transition_rule.builders import policy
from tests.support.transition_rule.space import NAME, POLICY, Space, refusal
from tests.support.transition_rule.surge_trials import deployment, released, start
from tests.support.transition_rule.surging import SURGE

pytestmark = pytest.mark.slow


def test_a_forbidden_surge_says_why_and_cleanup_returns_even_pods_with_no_policy(sandbox_factory):
    sandbox = sandbox_factory(services=[NAME], settings={NAME: {"surge": True}}, tracing=False)
    space = Space(sandbox, sandbox.create_namespace(), POLICY)
    space.opt_in()
    old = start(space, deployment(space, "cart"), deployment(space, "shop"))
    for app in ("cart", "shop"):
        space.add_rules(policy(SURGE, name=app, selector={"matchLabels": {"app": app}}))

    def refusals():
        return [refusal(space.evict, name_of(pod)).message for pod in old]

    def may_delete_pods():
        account = f"--as=system:serviceaccount:{SYSTEM}:oarlock-{NAME}"
        return not sandbox.kubectl(
            "auth", "can-i", "delete", "pods", account, check=False
        ).returncode

    # The chart's own rules, which do not satisfy OwnerReferencesPermissionEnforcement.
    sandbox.cluster.apply_all(Component(NAME).access(SYSTEM))
    eventually(lambda: not may_delete_pods())
    cause = "cannot set an ownerRef on a resource you can't delete"
    assert all("cannot surge: " in each and cause in each for each in refusals())
    message = space.wait_event("SurgeFailed")["message"]
    assert cause in message
    assert f"{NAME}.extraRules" in message
    assert not released(space)

    sandbox.cluster.apply_all(Component(NAME).access(SYSTEM, ["surge"]))
    eventually(lambda: all("waiting for a replacement" in each for each in refusals()), 120)
    eventually(lambda: len(space.pods()) == 4)

    sandbox.stop("gateway", NAME)
    space.patch(POLICY, "shop", {"metadata": {"finalizers": None}})
    space.api.delete(POLICY, "shop", space.name)
    assert cleanup(sandbox.kubeconfig, NAME, "--dry-run").stdout.count("return the pod") == 2
    assert released(space) == ["cart", "shop"]
    result = cleanup(sandbox.kubeconfig, NAME)
    assert result.returncode == 0, result.stdout + result.stderr

    def identities(pods):
        return [(uid_of(pod), labels(pod), controller_of(pod)) for pod in pods]

    eventually(lambda: identities(space.pods()) == identities(old))
    assert not any(SURGE_KEY in annotations(pod) for pod in space.pods())
    metadata = space.rule_set("cart")["metadata"]
    assert (metadata.get("finalizers"), metadata.get("annotations")) == (None, None)
