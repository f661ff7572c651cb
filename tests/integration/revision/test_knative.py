"""Standing aside for Knative."""

import pytest

from oarlock.testing import eventually
from tests.support.revision.builders import STATE
from tests.support.revision.space import NAME, SERVING, served_kind


def test_nothing_is_written_while_knative_is_installed(sandbox, space):
    def reason():
        return sandbox.status(NAME).observing_reason

    try:
        with served_kind(space.api, "PodAutoscaler", "autoscaling.internal.knative.dev"):
            assert "Knative Serving is installed" in eventually(reason)
            space.add()
            assert sandbox.trigger(NAME, space.key()).dry_run
            assert sandbox.reconcile(NAME, space.key()).dry_run
            assert space.explain().startswith("web is left alone: Knative Serving is installed")
            assert (space.children(), space.get().get("status")) == ({}, None)
    finally:
        eventually(lambda: not reason())
    space.wait(**SERVING)


@pytest.mark.slow
def test_the_operator_may_overrule_leftover_crds(sandbox, space):
    leftover = served_kind(space.api, "PodAutoscaler", "autoscaling.internal.knative.dev")
    with sandbox.changed(NAME, {"ignore-upstream": "true"}), leftover:
        sandbox.restart(NAME)
        space.run()


@pytest.mark.parametrize(
    "mark",
    [
        {"metadata": {"labels": {"serving.knative.dev/deployment-hash": "abc"}}},
        {"spec": {"template": {"spec": {"containers": [{"name": "queue-proxy", "image": "q"}]}}}},
    ],
    ids=["hash label", "queue-proxy"],
)
def test_a_deployment_of_knatives_is_left_alone(sandbox, space, mark):
    space.run()
    space.patch("Deployment", "web-deployment", mark, type="strategic")
    eventually(lambda: "is Knative's" in sandbox.trigger(NAME, space.key()).summary)
    space.annotate({STATE: "Retired"})
    assert not sandbox.reconcile(NAME, space.key()).changed
    assert list(space.children()) == ["Deployment", "Service"]
