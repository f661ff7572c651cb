"""A pod that the API server accepts, and that Python cannot decode."""

import json

import pytest

from oarlock.testing import eventually
from oarlock.v1 import controller_pb2
from oarlock.v1 import gateway_pb2 as pb
from oarlock.v1.observer_pb2 import QueryRequest
from oarlock.v1.observer_pb2_grpc import ObserverServiceStub
from tests.support import story
from tests.support.cli.user import User
from tests.support.deploy.cleanup import cleanup
from tests.support.faults.api_proxy import ApiProxy
from tests.support.puppet.widgets import read, watch

DEPTH = 1300
CAUSE = "it is nested more than 500 levels deep"


@pytest.fixture(scope="module")
def suite(module_sandbox_factory):
    return module_sandbox_factory(services=["cpu-boost", "observer"], tracing=False)


def set_managed_fields(suite, namespace, entry):
    """By kubectl, since the answer may be one that Python cannot decode."""
    patch = f'{{"metadata":{{"managedFields":[{entry}]}}}}'
    suite.kubectl("patch", "pod", "deep", "-n", namespace, "--type=merge", "-p", patch)


@pytest.fixture
def odd(suite):
    """A namespace with two boosted pods, of which one cannot be decoded."""
    namespace = suite.create_namespace("odd")
    story.install_boost(suite.api, namespace)
    for name in ("deep", "plain"):
        suite.api.create(story.bare_pod(name), namespace)
    eventually(lambda: suite.api.get("Pod", "deep", namespace)["status"]["phase"] == "Running")
    entry = {"manager": "x", "operation": "Update", "apiVersion": "v1", "fieldsType": "FieldsV1"}
    fields = '{"f:a":' * DEPTH + "{}" + "}" * DEPTH
    set_managed_fields(suite, namespace, f'{json.dumps(entry)[:-1]},"fieldsV1":{fields}}}')
    eventually(lambda: watch(suite, "Pod").unreadable == 1)
    yield namespace
    suite.kubectl("delete", "pod", "deep", "-n", namespace, "--force")
    eventually(lambda: watch(suite, "Pod").unreadable == 0)


def assert_reverts(suite, namespace, name):
    eventually(lambda: suite.api.get("Pod", name, namespace)["status"]["phase"] == "Running")
    assert story.cpu(suite.api.get("Pod", name, namespace)) == "200m"
    story.warm_up(suite.api, namespace, name)
    eventually(lambda: story.cpu(suite.api.get("Pod", name, namespace)) == "100m")


def history(suite, namespace, name):
    request = QueryRequest(namespace=namespace, name=name, source="pod")
    return [r.reason for r in suite.stub("observer", ObserverServiceStub).Query(request).records]


def test_it_is_named_and_reads_of_it_retry_while_the_others_go_on_until_it_is_mended(suite, odd):
    suite.restart("gateway")  # so that a list meets it too, after the watch has
    eventually(lambda: watch(suite, "Pod").unreadable == 1)
    shown = User.of(suite).sees("status")
    assert f"{odd}/Pod/deep cannot be decoded" in shown
    assert CAUSE in shown

    queries = (pb.Query(kind="Pod", namespace=odd, name=name) for name in ("deep", "", "plain"))
    states = [answer.state for answer in read(suite, *queries)]
    assert states == [pb.ANSWER_STATE_UNREADABLE, pb.ANSWER_STATE_UNREADABLE, pb.ANSWER_STATE_OK]
    for run in (suite.trigger, suite.reconcile):
        result = run("cpu-boost", f"{odd}/Pod/deep")
        assert (result.outcome, CAUSE in result.summary) == (controller_pb2.OUTCOME_RETRY, True)

    assert_reverts(suite, odd, "plain")
    eventually(lambda: "resize_requested" in history(suite, odd, "plain"))

    set_managed_fields(suite, odd, "{}")
    eventually(lambda: watch(suite, "Pod").unreadable == 0)
    assert_reverts(suite, odd, "deep")


@pytest.mark.slow
def test_cleanup_names_it_and_undoes_the_rest(suite, odd):
    result = cleanup(suite.kubeconfig, "cpu-boost", "--dry-run", f"--namespaces={odd}")
    assert f"would patch {odd}/Pod/plain" in result.stdout
    assert f"cannot clean up {odd}/Pod/deep" in result.stdout
    assert result.returncode == 1


@pytest.mark.slow
def test_the_observer_is_not_synced_while_the_gateways_watch_is_broken(suite):
    def feed():
        details = suite.status("observer").details
        return details["feed.Pod.state"], details.get("feed.Pod.problem", "")

    with ApiProxy(suite) as proxy, proxy.in_front_of("gateway"):
        eventually(lambda: feed() == ("synced", ""))
        with proxy.answering("/pods", 503):
            proxy.cut("/pods")
            eventually(lambda: "the gateway's watch on Pod is interrupted" in feed()[1])
            assert feed()[0] == "waiting"
        eventually(lambda: feed() == ("synced", ""))
