"""From the latest release to policies, one part at a time, with grants outstanding."""

import pytest

from oarlock.objects import annotations
from oarlock.sandbox.manifests import Component
from oarlock.testing import eventually
from oarlock.v1 import transition_pb2 as pb
from oarlock_transition_rule.model.names import LEDGER_ANNOTATION
from tests.support import release
from tests.support.cli.user import User
from tests.support.deploy.chart import SYSTEM
from tests.support.transition_rule.approval_server import APPROVE
from tests.support.transition_rule.builders import budget, policy, rule_set, webhook
from tests.support.transition_rule.space import NAME, POLICY, Space, refusal

pytestmark = pytest.mark.slow

HOUR = {"seconds": 3600}


def apply_roles(sandbox, *, released):
    def is_new(rule):
        return any(name.startswith(("disruption", "nodes")) for name in rule["resources"])

    for role in Component(NAME).access(SYSTEM):
        if role["kind"] == "ClusterRole":
            rules = [rule for rule in role["rules"] if not (released and is_new(rule))]
            sandbox.api.patch("ClusterRole", role["metadata"]["name"], "", {"rules": rules})


def upgrade(sandbox, process):
    assert release.is_run_by(sandbox, process)
    sandbox.restart(process, env=release.checkout_environment())
    assert not release.is_run_by(sandbox, process)


def test_the_releases_grants_carry_on_through_every_step(sandbox_factory, server):
    env = dict.fromkeys(("gateway", NAME), release.environment())
    sandbox = sandbox_factory(services=[NAME], env=env, optional_crds=False, tracing=False)
    apply_roles(sandbox, released=True)
    space = Space(sandbox, sandbox.create_namespace())
    space.opt_in()
    space.add_workload("StatefulSet", "db", 4)
    space.add_rules(rule_set(budget(2), webhook(server.serve(APPROVE)), guard="eviction"))
    eventually(lambda: space.request("db-0", ttl=HOUR).in_stage_and_passed)
    space.enter("db-1")
    space.wait_passed("db-1")
    assert space.request("db-2", "waiting", ttl=HOUR).verdict == pb.VERDICT_BLOCKED
    eventually(lambda: not sandbox.trigger(NAME, space.key()).changed)
    ledger, calls = annotations(space.rule_set())[LEDGER_ANNOTATION], len(server.calls())

    def holders():
        return [entry.uid for entry in space.ledger().entries if entry.slot_since]

    def carries_on():
        assert holders() == [space.uid("db-0"), space.uid("db-1")]
        for name in ("db-0", "db-1"):
            assert space.check(name).states[0].verdict == pb.VERDICT_PASSED
        assert "2 of 4 pods are down, missing or granted" in refusal(space.evict, "db-2").message
        assert len(server.calls()) == calls

    # The service first: under the old gateway and the old roles, with no new CRD.
    upgrade(sandbox, NAME)
    eventually(lambda: "4 selected, 2 passed, 1 held" in sandbox.trigger(NAME, space.key()).summary)
    assert annotations(space.rule_set())[LEDGER_ANNOTATION] == ledger
    carries_on()
    for process in ("gateway", NAME):
        assert "disruption" not in str(sandbox.logs(process, level="warning")).lower()
    assert not sandbox.audit.requests(account=f"oarlock-{NAME}", code=403)

    # Policies that may exist, and cannot be read, hold the pods until the roles are new.
    sandbox.install_optional_crds(NAME)
    eventually(lambda: "cannot list resource" in refusal(space.evict, "db-2").message)
    apply_roles(sandbox, released=False)
    eventually(carries_on)
    policies = Space(sandbox, space.name, POLICY)
    policies.add_rules(policy(budget(0)))

    upgrade(sandbox, "gateway")
    carries_on()
    assert space.release() == ["db"]
    eventually(lambda: "DisruptionPolicy db, rule budget" in refusal(space.evict, "db-2").message)

    # A replica that is rolled back ignores the policy, and doctor says so.
    sandbox.restart(NAME, env=release.environment())
    eventually(lambda: "from before policies" in User.of(sandbox).sees("doctor", code=1))
    space.evict("db-2")
