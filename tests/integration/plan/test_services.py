"""What the running services tell a plan, against what the API server and their webhooks do."""

import pytest

from oarlock.testing import eventually
from oarlock.v1.controller_pb2 import REMARK_TYPE_EFFECT, REMARK_TYPE_END, REMARK_TYPE_REFUSAL
from oarlock_cpu_boost.model.kinds import CLUSTER_BOOST
from tests.support.cpu_boost.builders import (
    boost,
    cluster_boost,
    container,
    cpu_of,
    limit_range,
    pod,
)
from tests.support.cpu_boost.namespace import BoostNamespace, deployment
from tests.support.forecast import rpc
from tests.support.revision.builders import HPA_CLASS, revision, scale
from tests.support.revision.services import service

pytestmark = pytest.mark.slow


def plan(sandbox, namespace, *objects):
    return rpc.plan(sandbox, namespace, *objects).steps


def remarks(steps, type_):
    """By the object's kind and name."""
    found = (remark for step in steps for remark in step.remarks if remark.type == type_)
    return {remark.object.partition("/")[2]: remark for remark in found}


def test_a_boost_raises_pods_as_far_as_its_plan_said(sandbox, namespace):
    ns = BoostNamespace(sandbox, namespace)
    ns.add_constraint(limit_range(default="400m", defaultRequest="200m", max="1200m"))
    pods = {
        name: pod(container(cpu), name=name)
        for name, cpu in {"both": "500m/1", "limit": "none/600m", "neither": "none/none"}.items()
    }
    for name, one in pods.items():
        ns.create(deployment(name, one["spec"]["containers"][0], replicas=0))

    def effects_once_all_are_cached():
        found = remarks(plan(sandbox, namespace, boost()), REMARK_TYPE_EFFECT)
        assert found.keys() == {f"Deployment.apps/{name}" for name in pods}
        return found

    said = eventually(effects_once_all_are_cached)

    before = {name: cpu_of(ns.create(one, dry_run=True)) for name, one in pods.items()}
    ns.add_boost(boost())
    for name, one in pods.items():
        after = cpu_of(ns.create(one, dry_run=True))
        assert after != before[name]
        assert f"app from {before[name]} to {after}" in said[f"Deployment.apps/{name}"].message


def test_a_namespaces_new_label_shows_the_cluster_boost_that_it_joins(sandbox, namespace):
    BoostNamespace(sandbox, namespace).create(deployment("web", container(), replicas=0))
    label = {"boosted": namespace}
    joined = {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": namespace}}
    joined["metadata"]["labels"] = label
    sandbox.api.create(cluster_boost(name=namespace, namespaces=label))
    try:
        said = eventually(lambda: remarks(plan(sandbox, namespace, joined), REMARK_TYPE_EFFECT))
    finally:
        sandbox.api.delete(CLUSTER_BOOST, namespace)

    assert "app from 500m/1 to 750m/" in said["Deployment.apps/web"].message


def test_a_planned_service_reaches_the_marker_and_the_boost(sandbox, namespace):
    BoostNamespace(sandbox, namespace).add_boost(boost())
    metadata = {"labels": {"app": "web"}, "annotations": scale(class_=HPA_CLASS, max_scale=3)}
    template = {"metadata": metadata, "spec": {"containers": [container()]}}

    steps = plan(sandbox, namespace, service(template))

    workload = "Deployment.apps/web-00001-deployment"
    [label] = [write for step in steps if step.controller == "hpa-marker" for write in step.writes]
    assert label.action.object == f"{namespace}/{workload}"
    assert "app from 500m/1 to 750m/" in remarks(steps, REMARK_TYPE_EFFECT)[workload].message
    assert "Revision.serving.knative.dev/web-00001" in remarks(steps, REMARK_TYPE_END)


def test_a_refusal_is_not_the_services_last_error(sandbox, namespace):
    steps = plan(sandbox, namespace, revision(annotations=scale(min_scale="many")))

    [refusal] = remarks(steps, REMARK_TYPE_REFUSAL).values()
    assert refusal.field == "metadata.annotations[autoscaling.knative.dev/min-scale]"
    assert namespace not in sandbox.status("revision").last_error.key
    assert not [line for line in sandbox.logs("revision") if namespace in str(line.get("key"))]
