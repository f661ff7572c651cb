"""Upstream's own samples and CRD, from $OARLOCK_UPSTREAM/revision."""

from pathlib import Path

import pytest
import yaml

from oarlock.testing import ApiError
from tests.support.revision.builders import STATE, build_ref, job, pod_of, revision, scale
from tests.support.revision.space import NAME, SERVING, Space
from tests.support.upstream import UPSTREAM, UPSTREAM_MARKS

OUR_CRD = Path(__file__).parents[3] / "deploy/chart/components/revision/crd.yaml"
pytestmark = UPSTREAM_MARKS


def templates(pattern, field):
    for path in sorted(Path(UPSTREAM, NAME).glob(pattern)):
        for document in yaml.safe_load_all(path.read_text()):
            if template := document["spec"].get(field):
                yield revision(document["metadata"]["name"]) | {"spec": template["spec"]}


@pytest.mark.parametrize("upstream_crd", [False, True], ids=["Oarlock's CRD", "upstream's CRD"])
def test_the_samples_templates_run(sandbox_factory, upstream_crd):
    sandbox = sandbox_factory(services=[NAME], crds=Path(UPSTREAM, NAME) if upstream_crd else None)
    crd = sandbox.api.get("CustomResourceDefinition", "revisions.serving.knative.dev")
    assert ("knative.dev/crd-install" in crd["metadata"].get("labels", {})) == upstream_crd
    space = Space(sandbox, sandbox.create_namespace())

    names = [space.create(obj)["metadata"]["name"] for obj in templates("v1-*.yaml", "template")]
    for name in names:
        space.wait(name, **SERVING)
        space.wait_quiet(name)
    hello, init, multi = (pod_of(space.deployment(name)) for name in names)
    assert hello["containers"][0]["readinessProbe"]["httpGet"]["port"] == 8080
    assert init["initContainers"][0]["name"] == "init-container"
    assert {"name": "PORT", "value": "8881"} in multi["containers"][0]["env"]

    # The shape of 2018, with one `container`, is not served.
    (old,) = templates("v1alpha1-*.yaml", "revisionTemplate")
    with pytest.raises(ApiError, match=r"spec\.containers: Required value"):
        space.create(old)
    space.run("converted", containers=[old["spec"]["container"]])

    # All that Oarlock adds to the status must survive either schema.
    space.create(job(exit_after="0s"))
    space.run(annotations=build_ref() | scale(max_scale=2))
    space.annotate({STATE: "Reserve"})
    space.wait(BuildSucceeded="True", Ready="True", Active="False/NoTraffic")
    space.wait_replicas(0)
    space.wait_quiet()


def gaps(ours, theirs, path):
    """Where our schema would drop or refuse what theirs keeps."""
    open_ended = "x-kubernetes-preserve-unknown-fields"
    if ours is None or ours.get("type") != theirs.get("type"):
        yield path
    elif not ours.get(open_ended):
        if theirs.get(open_ended) or set(ours.get("required", ())) - set(
            theirs.get("required", ())
        ):
            yield path
        if ours.get("x-kubernetes-list-map-keys") not in (
            None,
            theirs.get("x-kubernetes-list-map-keys"),
        ):
            yield f"{path} (keys)"
        for name, inner in theirs.get("properties", {}).items():
            yield from gaps(ours["properties"].get(name), inner, f"{path}.{name}")
        for part in {"items", "additionalProperties"} & theirs.keys():
            yield from gaps(ours.get(part), theirs[part], f"{path}[]")


@pytest.mark.parametrize("kind", ["revision", "service", "configuration", "route"])
def test_our_crd_keeps_all_that_upstreams_keeps(kind):
    our_crd = OUR_CRD if kind == "revision" else OUR_CRD.parent / f"optional-crds/{kind}.yaml"
    ours, theirs = (
        yaml.safe_load(path.read_text())["spec"]["versions"][0]["schema"]["openAPIV3Schema"]
        for path in (our_crd, Path(UPSTREAM, NAME, f"crd-{kind}-v1.yaml"))
    )
    for part in ("spec", "status"):
        assert list(gaps(ours["properties"][part], theirs["properties"][part], part)) == []
