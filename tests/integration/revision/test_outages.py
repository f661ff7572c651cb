"""Crashes, API errors and a missing gateway."""

import pytest

from oarlock.testing import eventually
from oarlock.v1.controller_pb2 import OUTCOME_RETRY
from tests.support.faults.api_proxy import ApiProxy
from tests.support.hpa_marker.builders import label_of
from tests.support.revision.builders import (
    STATE,
    build_ref,
    conditions_of,
    container,
    job,
    pod_of,
    scale,
)
from tests.support.revision.space import HPA, NAME, SERVING, Space, end_state_of


@pytest.fixture(scope="module")
def proxy(sandbox, running_registry):
    settings = {
        "allowed-registries": running_registry.host,
        "registry-ca-file": running_registry.ca_file,
    }
    with ApiProxy(sandbox) as proxy, proxy.in_front_of(NAME, settings):
        yield proxy


def patiently(check):
    """Each write may cost a restart."""
    return eventually(check, timeout=400)


def whole_life(space, image):
    """The children and the status after each stage."""

    def settled(replicas, **wanted):
        def converged():
            found = space.get()
            assert wanted.items() <= conditions_of(found).items()
            assert (
                found["status"]["actualReplicas"] == found["status"]["desiredReplicas"] == replicas
            )
            result = space.sandbox.trigger(NAME, space.key())
            assert result.outcome != OUTCOME_RETRY
            assert not result.changed
            # hpa-marker's label is compared too, and it follows the HPA a moment late.
            if children := space.children():
                assert bool(label_of(children["Deployment"])) == (HPA in children)

        patiently(converged)
        return end_state_of(space)

    space.create(job(exit_after="0s"))
    annotations = build_ref() | scale(initial_scale=2)
    space.add(annotations=annotations, containers=[container(image=image)])
    yield settled(1, **SERVING)
    space.annotate(scale(max_scale=3))
    patiently(lambda: space.get(HPA, "web-autoscaler"))
    yield settled(1, Autoscaled="False/MetricUnsupported")
    space.annotate({STATE: "Reserve"})
    yield settled(0, Active="False/NoTraffic")
    space.annotate({STATE: "Retired"})
    yield settled(0, Ready="False/Inactive")


@pytest.mark.slow
@pytest.mark.timeout(1500)
def test_a_kill_after_every_write_changes_no_outcome(sandbox, space, proxy, registry):
    registry.push("web:1")
    image = f"{registry.host}/web:1"
    undisturbed = list(whole_life(Space(sandbox, sandbox.create_namespace()), image))
    with proxy.killing_after_writes(NAME) as fatal:
        assert list(whole_life(space, image)) == undisturbed
    sandbox.wait_ready(NAME)
    children = [write.split()[0] for write in fatal if not write.endswith("/status")]
    assert sorted(children) == ["DELETE"] * 3 + ["PATCH"] * 2 + ["POST"] * 3


def test_a_digest_is_stored_before_any_pod_can_use_it(sandbox, space, proxy, registry):
    first = registry.push("web:1")

    def kill_and_move_the_tag(write):
        if write.endswith("/deployments"):
            sandbox.kill(NAME)
            registry.push("web:1")

    proxy.after_write = kill_and_move_the_tag
    try:
        space.run(containers=[container(image=f"{registry.host}/web:1")])
    finally:
        proxy.after_write = None
        sandbox.wait_ready(NAME)
    assert pod_of(space.deployment())["containers"][0]["image"] == f"{registry.host}/web@{first}"
    assert len(registry.requests) == 1


@pytest.mark.parametrize("code", [409, 500])
def test_a_passing_api_error_is_retried_and_is_no_failure(sandbox, space, proxy, code):
    with proxy.answering(f"POST .*/{space.name}/services", code):
        space.add()
        waiting = space.wait_message("the Service has yet to be created")
        assert conditions_of(waiting)["Ready"] == "Unknown/Deploying"
        assert sandbox.trigger(NAME, space.key()).outcome == OUTCOME_RETRY
    space.wait(**SERVING)


def test_direct_calls_converge_a_revision_with_no_gateway(sandbox, space, proxy, registry):
    digest = registry.push("web:1")
    with sandbox.stopped(*(gateway.name for gateway in sandbox.replicas("gateway"))):
        space.add(containers=[container(image=f"{registry.host}/web:1")])
        eventually(lambda: "is Ready" in sandbox.reconcile(NAME, space.key()).summary)
        assert not sandbox.reconcile(NAME, space.key()).changed

        space.add("gated", annotations=build_ref())
        with proxy.answering("GET .*/jobs/build", 403):
            assert sandbox.reconcile(NAME, space.key("gated")).outcome == OUTCOME_RETRY
        space.wait_message("Oarlock cannot read the Job build", "gated")
        assert space.wait(**SERVING)["status"]["containerStatuses"][0]["imageDigest"].endswith(
            digest
        )


@pytest.mark.slow
@pytest.mark.parametrize("state", ["Retired", "Reserve"])
def test_a_stale_copy_of_a_revision_takes_no_pods_down(sandbox, space, state):
    with ApiProxy(sandbox) as proxy, proxy.in_front_of("gateway"):
        space.add(annotations={STATE: state})
        eventually(lambda: conditions_of(space.get())["Active"].startswith("False"))
        space.wait_quiet()
        with proxy.stale("revisions"):
            space.annotate({STATE: "Active"})
            eventually(lambda: "is Ready" in sandbox.reconcile(NAME, space.key()).summary)
            eventually(lambda: "has changed since" in sandbox.trigger(NAME, space.key()).summary)
            assert space.deployment()["spec"]["replicas"] == 1
        space.wait_quiet()
        assert space.writes(verb="delete") == []
