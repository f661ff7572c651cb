"""The optional CRDs and their admission policy, through the life of a Helm release."""

import contextlib
import subprocess

import pytest

from oarlock.sandbox.api import ApiError
from oarlock.sandbox.manifests import Component
from oarlock.testing import eventually
from tests.support import release
from tests.support.cli.user import User
from tests.support.deploy import chart

pytestmark = pytest.mark.slow

CRD = "CustomResourceDefinition"
POLICY, BINDING = chart.ADMISSION
APPROVALS = "disruptionapprovals.oarlock.dev"
VALUES = {
    "components": ["revision", "transition-rule"],
    "defaults": {"replicas": 0},
    "transition-rule": {"cleanup": False},
}


@pytest.fixture
def sandbox(sandbox_factory):
    sandbox = sandbox_factory(services=[], gateways=0, tracing=False)
    sandbox.cluster.create_namespace(chart.SYSTEM)
    return sandbox


@pytest.fixture
def released_chart(tmp_path):
    archive = ["git", "archive", f"{release.COMMIT}:deploy/chart"]
    tar = subprocess.run(archive, cwd=release.ROOT, capture_output=True, check=True).stdout
    subprocess.run(["tar", "-x", "-C", tmp_path], input=tar, check=True)
    return tmp_path


def helm(sandbox, verb, *flags, **options):
    cluster = [f"--kubeconfig={sandbox.kubeconfig}", f"--namespace={chart.SYSTEM}"]
    return chart.helm(*cluster, verb, "oarlock", *flags, **options)


def kept(sandbox):
    """The UIDs by kind and name, which a deletion would change."""
    return {
        (kind, obj["metadata"]["name"]): obj["metadata"]["uid"]
        for kind in (CRD, *chart.ADMISSION)
        for obj in sandbox.api.list(kind)
        if "deletionTimestamp" not in obj["metadata"]
    }


def refuses_a_false_name(sandbox):
    spec = {"policy": "web", "podName": "web-1", "podUID": "1", "approver": "someone-else"}
    head = {"apiVersion": "oarlock.dev/v1alpha1", "kind": "DisruptionApproval"}
    try:
        sandbox.api.create(
            head | {"metadata": {"name": "a"}, "spec": spec}, "default", dry_run=True
        )
    except ApiError as error:
        return "must be your own name" in error.message
    return False


def test_an_upgrade_brings_them_and_nothing_takes_them_away(sandbox, released_chart):
    helm(sandbox, "install", values=VALUES, chart=released_chart)
    before = kept(sandbox)

    helm(sandbox, "upgrade", "--reuse-values", values={})
    after = kept(sandbox)
    assert before.items() < after.items()
    assert {(kind, APPROVALS) for kind in (CRD, POLICY, BINDING)} < after.keys()
    assert (CRD, "services.serving.knative.dev") in after
    eventually(lambda: refuses_a_false_name(sandbox))

    off = {"revision": {"serviceCrds": False}, "transition-rule": {"policyCrds": False}}
    for arguments, values in (
        (["rollback", "1"], None),
        (["upgrade"], VALUES),
        (["upgrade", "--reuse-values"], off),
        (["upgrade"], VALUES),
        (["uninstall"], None),
        (["install"], VALUES),
    ):
        helm(sandbox, *arguments, values=values)
        assert kept(sandbox) == after, arguments
    assert refuses_a_false_name(sandbox)


def test_an_upgrade_leaves_another_installer_s_crd_alone_unless_told(sandbox, released_chart):
    helm(sandbox, "install", values=VALUES, chart=released_chart)
    name = "routes.serving.knative.dev"
    sandbox.api.apply(Component("revision").optional_crds()[name], manager="another-installer")
    before = kept(sandbox)

    refused = helm(sandbox, "upgrade", "--reuse-values", values={}, check=False)
    assert f'"{name}"' in refused.stderr
    assert kept(sandbox) == before

    helm(sandbox, "upgrade", "--reuse-values", values={"revision": {"serviceCrds": False}})
    assert "annotations" not in sandbox.api.get(CRD, name)["metadata"]

    helm(sandbox, "upgrade", "--take-ownership", values=VALUES)
    assert before.items() < kept(sandbox).items()
    assert "meta.helm.sh/release-name" in sandbox.api.get(CRD, name)["metadata"]["annotations"]


def test_doctor_fails_while_approvals_are_unchecked(sandbox):
    api, user = sandbox.api, User(KUBECONFIG=sandbox.kubeconfig)
    component = Component("transition-rule")

    def findings():
        found = user.json("doctor")["findings"]
        return [(each["level"], each["message"]) for each in found if each["check"] == "admission"]

    @contextlib.contextmanager
    def patched(kind, spec):
        original = api.get(kind, APPROVALS)["spec"]
        api.patch(kind, APPROVALS, "", {"spec": spec})
        yield
        api.replace(api.get(kind, APPROVALS) | {"spec": original})

    assert findings() == []
    sandbox.cluster.install_crds(list(component.optional_crds().values()))
    ((level, message),) = findings()
    assert (level, f"there is no {POLICY} {APPROVALS}" in message) == ("error", True)

    sandbox.cluster.apply_all(component.admission())
    only_some = {"namespaceSelector": {"matchLabels": {"checked": "true"}}}
    for kind, spec, words in (
        (BINDING, {"validationActions": ["Warn"]}, "demands less"),
        (BINDING, {"matchResources": only_some}, "exempts some"),
        (POLICY, {"validations": [{"expression": "true"}]}, "demands less"),
    ):
        with patched(kind, spec):
            ((level, message),) = findings()
            assert (level, f"{kind} {APPROVALS} {words}" in message) == ("error", True)
    assert [level for level, _ in findings()] == ["ok"]
