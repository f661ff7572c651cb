"""From a kubeconfig alone: through the real API server's port-forward, to servers with TLS."""

import json
import re

import pytest

from oarlock import times
from oarlock.sandbox.manifests import grant
from oarlock.testing import eventually
from oarlock_issuer.certificates import new_authority
from tests.support.cli.forwarded_cluster import DAY, PEOPLE, SYSTEM, Cluster
from tests.support.cli.user import User

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def cluster(module_sandbox_factory, tmp_path_factory):
    return Cluster(module_sandbox_factory, tmp_path_factory.mktemp("pki"))


def test_a_viewer_reaches_the_leader_and_a_service_but_may_not_act(cluster):
    viewer = cluster.user("oarlock-viewer")
    eventually(lambda: viewer.json("status")["leading"])
    assert "hpa-marker reconciles it Now " in (seen := viewer.sees("why", "deploy/web"))
    assert "unknown" not in seen
    told = viewer.is_told(4, "reconcile", "hpa-marker", "web")
    assert "may not trigger the controller hpa-marker in the namespace default: ask for" in told


def test_a_plan_is_streamed_from_the_leader(cluster):
    def parts():
        result = cluster.user("oarlock-viewer").run("plan", "--all", "-o", "json")
        assert result.returncode == 0, result.stderr
        return {each["name"]: each["part"] for each in json.loads(result.stdout)["controllers"]}

    assert eventually(parts) == {"hpa-marker": "took-part"}


def test_the_holder_of_a_client_certificate_borrows_an_account(cluster):
    plane = cluster.sandbox.cluster.control_plane
    holder = User(KUBECONFIG=plane.write_kubeconfig(cluster.directory / "config", cluster.holder))

    def allow(*more):
        rules = [*PEOPLE["operator"]["namespaceRules"], *more]
        role, binding = grant("holder", rules, "", SYSTEM, SYSTEM)
        binding["subjects"] = [{"kind": "User", "name": "holder"}]
        cluster.sandbox.cluster.apply_all([role, binding])

    allow()
    eventually(lambda: "serviceaccounts/token" in holder.is_told(4, "status"))
    allow({"apiGroups": [""], "resources": ["serviceaccounts/token"], "verbs": ["create"]})
    eventually(lambda: "Outcome done" in holder.sees("reconcile", "hpa-marker", "web"))


def test_an_administrator_who_acts_as_a_viewer_does_not_show_their_own_token(cluster):
    viewer = f"system:serviceaccount:{SYSTEM}:oarlock-viewer"
    user = {"token": cluster.api.token, "as": viewer}
    path = cluster.sandbox.cluster.control_plane.write_kubeconfig(cluster.directory / "as", user)
    told = User(KUBECONFIG=path).is_told(4, "reconcile", "hpa-marker", "web")
    assert "no token for the user that it acts as" in told


def test_the_operators_role_is_enough_for_the_first_pause(cluster):
    operator = cluster.user("oarlock-operator")
    assert operator.json("pause", "revision")["changed"]
    assert cluster.api.get("ConfigMap", "oarlock-pause", SYSTEM)["data"] == {"revision": ""}


def test_a_user_who_may_not_forward_is_told_what_to_ask_for(cluster):
    rules = PEOPLE["viewer"]["namespaceRules"]
    cluster.allow("near", [rule for rule in rules if rule["resources"] != ["pods/portforward"]])
    told = cluster.user("near").is_told(4, "status")
    assert f"on pods/portforward in the namespace {SYSTEM}" in told


def test_a_certificate_from_another_authority_is_not_trusted(cluster):
    cluster.trust(new_authority(times.now(), DAY).certificate_pem)
    try:
        assert "certificate is not trusted" in cluster.user("oarlock-viewer").is_told(3, "status")
    finally:
        cluster.trust(cluster.authority.certificate_pem)


def test_a_dead_gateway_is_passed_over(cluster):
    with cluster.sandbox.stopped("standby"):
        assert cluster.user("oarlock-viewer").json("status")["leading"]


def test_doctor_finds_what_this_install_lacks_and_a_rival(cluster):
    rival = {
        "apiVersion": "admissionregistration.k8s.io/v1",
        "kind": "ValidatingWebhookConfiguration",
        "metadata": {"name": "kusionstack-controller-manager-validating"},
    }
    cluster.api.create(rival)
    administrator = User(KUBECONFIG=cluster.sandbox.kubeconfig)
    seen = administrator.sees("doctor")
    assert re.search("oarlock-hpa-marker may not [^:]*create events", seen)
    assert "There is no MutatingWebhookConfiguration oarlock-hpa-marker" in seen

    before_install = administrator.sees("doctor", "--system-namespace", "default", code=1)
    assert "revisions.serving.knative.dev is not served at v1" in before_install
    assert "Kuperator is installed, and does the work of transition-rule Remedy:" in before_install
