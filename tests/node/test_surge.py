"""A surge as a client sees it. In test_traffic.py, the same eviction with none loses requests."""

from types import SimpleNamespace

from oarlock.testing import eventually
from oarlock_transition_rule.model.names import GUARD_LABEL
from oarlock_transition_rule.model.pods import name_of
from tests.node.site import PATIENCE, values
from tests.node.traffic import calling, serve_web
from tests.support.transition_rule.builders import policy
from tests.support.transition_rule.space import NAME, POLICY, Space, refusal
from tests.support.transition_rule.surging import SURGE

# The node's API server runs OwnerReferencesPermissionEnforcement.
WITH_SURGE = {
    "settings": {"surge": True},
    "extraRules": [{"apiGroups": [""], "resources": ["pods"], "verbs": ["delete"]}],
}


def test_no_request_fails_while_the_only_pod_is_evicted(suite, namespace):
    suite.install("oarlock", values(**{NAME: WITH_SURGE}))
    try:
        evict_under_surge(suite, namespace)
    finally:
        suite.install("oarlock", values())


def evict_under_surge(site, namespace):
    space = Space(SimpleNamespace(api=site.api), namespace, POLICY)
    site.api.patch("Namespace", namespace, "", {"metadata": {"labels": {GUARD_LABEL: "enabled"}}})
    eventually(lambda: space.create(policy(SURGE, selector={"matchLabels": {"app": "web"}})))

    with calling(site, namespace, serve_web(site, namespace)) as client:
        client.wait_for()
        (old,) = map(name_of, space.pods("app=web"))

        def is_guarded():
            refusal(space.evict, old, dryRun=["All"])
            return "waiting for a replacement" in str(site.api.warnings)

        eventually(is_guarded, PATIENCE)
        assert "waiting for a replacement" in refusal(space.evict, old).message
        eventually(lambda: not refusal(space.evict, old), PATIENCE)
        eventually(lambda: not site.api.find("Pod", old, namespace), PATIENCE)
        client.wait_for()
        assert not client.failures()
    assert len(space.pods("app=web")) == 1
