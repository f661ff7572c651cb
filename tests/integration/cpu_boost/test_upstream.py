"""Upstream's own samples, from $OARLOCK_UPSTREAM/cpu-boost, under either CRD."""

from pathlib import Path

import pytest
import yaml

from oarlock.testing import eventually
from tests.support.cpu_boost.builders import cpu_of, marks_of
from tests.support.cpu_boost.namespace import KIND, NAME, ORIGINAL, BoostNamespace
from tests.support.upstream import UPSTREAM, UPSTREAM_MARKS

pytestmark = UPSTREAM_MARKS


@pytest.mark.parametrize("upstream_crd", [False, True], ids=["Oarlock's CRD", "upstream's CRD"])
def test_the_samples_work_unchanged(sandbox_factory, upstream_crd):
    samples = Path(UPSTREAM) / NAME
    sandbox = sandbox_factory(services=[NAME], crds=samples if upstream_crd else None)
    crd = sandbox.api.get("CustomResourceDefinition", "startupcpuboosts.autoscaling.x-k8s.io")
    assert ("additionalPrinterColumns" not in crd["spec"]["versions"][0]) == upstream_crd
    sandbox.cluster.create_namespace("demo")
    ns = BoostNamespace(sandbox, "demo")

    def apply(file, **options):
        return sandbox.kubectl("apply", "-n", "demo", "-f", str(samples / file), **options)

    def ready_pod():
        (only,) = eventually(lambda: sandbox.api.list("Pod", "demo"))
        ns.wait_for_condition("Ready", name := only["metadata"]["name"])
        return name

    scaffold = apply("autoscaling_v1alpha1_startupcpuboost.yaml", check=False)
    assert scaffold.returncode
    assert "durationPolicy" in scaffold.stderr

    assert "containerName is deprecated" in apply("readme-boost-v0.17.1.yaml").stderr
    ns.wait_active("boost-001")
    apply("spring-demo-app.yaml")
    ns.wait_reverted(name := ready_pod())
    assert "from 750m/1500m to 500m/1" in ns.wait_event("BoostReverted", name)["message"]
    ns.wait_counts(0, 1, "boost-001")

    # The later sample names a container that the demo lacks.
    apply("readme-boost-v0.20.0.yaml")
    ns.wait_active("boost-001")
    documents = yaml.safe_load_all((samples / "spring-demo-app.yaml").read_text())
    template = next(each for each in documents if each["kind"] == "Deployment")["spec"]["template"]
    template["metadata"]["name"] = "again"
    admitted = ns.create({"apiVersion": "v1", "kind": "Pod", **template})
    assert (cpu_of(admitted), marks_of(admitted)) == (ORIGINAL, None)
    assert "boost-001" in sandbox.kubectl("get", KIND, "-n", "demo").stdout
