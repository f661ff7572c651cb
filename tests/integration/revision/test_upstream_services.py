"""Upstream's sample Services, from $OARLOCK_UPSTREAM/revision, with only their images changed."""

from pathlib import Path

import pytest
import yaml

from oarlock.objects import condition, labels
from tests.support.revision.routes import KSVC, traffic_of
from tests.support.revision.services import ServiceSpace, argo_health
from tests.support.revision.space import NAME
from tests.support.upstream import UPSTREAM, UPSTREAM_MARKS

pytestmark = UPSTREAM_MARKS


def samples():
    """In the order of their files. A file may hold two states of one Service."""
    for path in sorted(Path(UPSTREAM, NAME).glob("*service-*.yaml")):
        for sample in yaml.safe_load_all(path.read_text()):
            if sample["kind"] == "Service":
                pod = sample["spec"]["template"]["spec"]
                for container in (*pod["containers"], *pod.get("initContainers", ())):
                    container["image"] = f"dev.local/{container['image'].rpartition('/')[2]}"
                yield sample


def written_traffic(sample):
    """As `traffic_of` gives it."""
    template, name = sample["spec"]["template"], sample["metadata"]["name"]
    only = template.get("metadata", {}).get("name", f"{name}-00001")
    targets = sample["spec"].get("traffic", [{"revisionName": only, "percent": 100}])
    return traffic_of({"status": {"traffic": targets}})


@pytest.mark.parametrize("upstream_crds", [False, True], ids=["Oarlock's CRDs", "upstream's CRDs"])
def test_each_sample_turns_ready_and_routes_as_written(sandbox_factory, upstream_crds):
    sandbox = sandbox_factory(services=[NAME], crds=Path(UPSTREAM, NAME) if upstream_crds else None)
    for plural in ("services", "configurations", "routes"):
        crd = sandbox.api.get("CustomResourceDefinition", f"{plural}.serving.knative.dev")
        assert ("knative.dev/crd-install" in labels(crd)) == upstream_crds
    space, ready = ServiceSpace(sandbox, "default"), {}

    for sample in samples():
        name = sample["metadata"]["name"]
        sandbox.kubectl("apply", "-f", "-", input=yaml.safe_dump(sample))
        space.kubectl("wait", f"ksvc/{name}", "--for=condition=Ready", "--timeout=2m")
        ready[name] = found = space.get(KSVC, name)
        assert (traffic_of(found), argo_health(found)) == (written_traffic(sample), "Healthy")
        assert found["status"]["url"] == f"http://{name}.default.svc.cluster.local"
        for target in found["status"]["traffic"]:
            if target["percent"]:
                assert space.selected(name) == target["revisionName"]
            if tag := target.get("tag"):
                assert space.selected(f"{tag}-{name}") == target["revisionName"]
        space.wait_service_quiet(name)

    assert len(ready) == 9
    assert traffic_of(ready["tag-header"])[0] == "rev1:tag-header-revision-1=0"
    assert space.get("Service", "grpc-ping")["spec"]["ports"][0]["appProtocol"].endswith("h2c")
    said = {name: condition(found, "Ready") for name, found in ready.items()}
    assert [name for name, entry in said.items() if "reason" in entry] == ["autoscale-go"]
    assert said["autoscale-go"]["reason"] == "MetricUnsupported"
    assert "measures concurrency" in space.why("autoscale-go")[0]
