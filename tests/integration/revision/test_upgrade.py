"""What the first release wrote carries on."""

from contextlib import contextmanager
from pathlib import Path

import yaml

from oarlock.sandbox.api import ApiError
from oarlock.testing import eventually
from tests.support.faults.admission_neighbours import validating_policy
from tests.support.hpa_marker.targets import Targets
from tests.support.revision.builders import STATE, UID, scale
from tests.support.revision.space import NAME, SERVING

WRITTEN = (Path(__file__).parent / "first_release.yaml").read_text()
PAUSED = "oarlock.dev/paused"


def restore(space):
    """Paused, so that it is all there before the controller may write."""
    revision = next(yaml.safe_load_all(WRITTEN))
    revision["metadata"]["annotations"][PAUSED] = "restoring"
    uid = space.create(revision)["metadata"]["uid"]
    space.patch("Revision", "web", {"status": revision["status"]}, subresource="status")
    for child in list(yaml.safe_load_all(WRITTEN.replace(UID, uid)))[1:]:
        space.create(child)
    eventually(lambda: space.deployment()["status"]["readyReplicas"])
    return revision["status"]


@contextmanager
def frozen_deployments(space):
    rule = {"apiGroups": ["apps"], "apiVersions": ["v1"], "resources": ["deployments"]}
    with validating_policy(
        space.sandbox, space.name, rule | {"operations": ["UPDATE"]}, "false", "frozen"
    ):
        eventually(lambda: is_frozen(space))
        yield
    eventually(lambda: not is_frozen(space))


def is_frozen(space):
    try:
        space.patch("Deployment", "web-deployment", {})
    except ApiError as error:
        return "frozen" in error.message
    return False


def test_no_child_is_written_and_the_pin_stays(space):
    before = restore(space)
    eventually(lambda: "with 1 of 1 pods" in space.sandbox.trigger(NAME, space.key()).summary)
    space.annotate({PAUSED: None})
    eventually(lambda: not space.wait_quiet().paused)
    after = space.wait(**SERVING)["status"]
    for field in ("containerStatuses", "annotations"):
        assert after[field] == before[field]
    assert {write.resource for write in space.writes()} <= {"revisions"}
    assert len(space.api.list("ReplicaSet", space.name)) == 1


def test_pods_that_the_guard_kept_in_reserve_go(space):
    restore(space)
    Targets(space.sandbox, space.name).guard("web-deployment", 2)
    space.annotate({STATE: "Reserve"})
    space.delete("HorizontalPodAutoscaler", "web-autoscaler")
    space.annotate({PAUSED: None})
    space.wait_replicas(0)


def test_a_revision_that_was_left_in_reserve_comes_back_under_another_autoscaler(space):
    restore(space)
    space.delete("HorizontalPodAutoscaler", "web-autoscaler")
    space.patch("Deployment", "web-deployment", {"spec": {"replicas": 0}})
    conditions = [{"type": "Active", "status": "False", "reason": "NoTraffic"}]
    space.patch("Revision", "web", {"status": {"conditions": conditions}}, subresource="status")
    eventually(lambda: not space.pods())
    with frozen_deployments(space):  # so that the status is rewritten before the count
        space.annotate(scale(class_="keda.example") | {PAUSED: None})
        space.wait_message("frozen")
    space.sandbox.trigger(NAME, space.key())
    eventually(lambda: space.deployment()["spec"]["replicas"] == 1)
    assert "oarlock.dev/in-reserve" not in space.wait(**SERVING)["status"]["annotations"]
