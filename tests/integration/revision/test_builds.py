"""Waiting for a Job or a Tekton run."""

import pytest

from oarlock.testing import eventually
from tests.support.revision.builders import build_ref, job
from tests.support.revision.space import SERVING, message, served_kind


def wait_for_build(space, state):
    """Only a watch can end this wait, since the pass asks for no other."""
    found = space.wait(BuildSucceeded=state, Ready=state)
    assert not space.wait_quiet().HasField("requeue_after")
    assert space.children() == {}
    return found


def test_a_revision_waits_for_its_job_and_outlives_it(space):
    space.add(annotations=build_ref())
    wait_for_build(space, "Unknown/BuildNotFound")
    space.create(job())
    wait_for_build(space, "Unknown/Building")
    assert space.explain() == "web is not Ready: the Job build has not finished (Building)"

    space.tell_pods("job-name=build", exit_after="0s")
    space.wait(BuildSucceeded="True", **SERVING)
    space.delete("Job", "build")
    space.delete("Service", "web-service")
    eventually(lambda: space.get("Service", "web-service"))
    space.wait(BuildSucceeded="True", **SERVING)
    events = [("Normal", "BuildSucceeded", 1), ("Normal", "RevisionReady", 1)]
    eventually(lambda: space.events() == events)


def test_a_failed_job_is_shown_and_a_second_try_clears_it(space):
    space.create(job(exit_after="0s", exit_with="1"))
    space.add(annotations=build_ref())
    assert "backoff limit" in message(wait_for_build(space, "False/BackoffLimitExceeded"))
    eventually(lambda: space.events() == [("Warning", "BuildFailed", 1)])
    space.delete("Job", "build")
    space.create(job(exit_after="0s"))
    space.wait(BuildSucceeded="True", **SERVING)


@pytest.mark.parametrize("kind", ["PipelineRun", pytest.param("TaskRun", marks=pytest.mark.slow)])
def test_a_tekton_run_is_followed_even_if_tekton_is_installed_later(space, kind):
    def report(**fields):
        space.patch(kind, "build", {"status": {"conditions": [{"type": "Succeeded", **fields}]}})

    space.add(annotations=build_ref(kind=kind, api_version="tekton.dev/v1"))
    wait_for_build(space, "Unknown/BuildNotFound")
    with served_kind(space.api, kind, "tekton.dev"):
        space.create({"apiVersion": "tekton.dev/v1", "kind": kind, "metadata": {"name": "build"}})
        wait_for_build(space, "Unknown/Building")
        report(status="False", reason="Cancelled", message="by request")
        assert message(wait_for_build(space, "False/Cancelled")) == "by request"
        report(status="True", reason="Succeeded")
        space.wait(BuildSucceeded="True", **SERVING)
    space.wait_quiet()
    space.wait(BuildSucceeded="True", **SERVING)
