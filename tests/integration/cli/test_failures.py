"""Each failure is one line that says what to do next, and has an exit code of its kind."""

import socket

import pytest

from tests.support.cli.user import User


@pytest.fixture
def closed_address():
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        yield f"127.0.0.1:{closed.getsockname()[1]}"


def test_no_gateway_in_the_cluster(sandbox, namespace):
    user = User(KUBECONFIG=sandbox.kubeconfig)
    told = user.is_told(3, "status", "--system-namespace", namespace)
    assert f"no gateway in the namespace {namespace}" in told
    assert "check --context and --system-namespace" in told


def test_a_wrong_address(closed_address):
    told = User(OARLOCK_GATEWAY=closed_address).is_told(3, "status")
    assert f"gateway at {closed_address} (connection refused): check $OARLOCK_GATEWAY" in told


def test_the_address_of_another_server(sandbox, user):
    told = user.is_told(3, "status", "--gateway", sandbox.address("revision"))
    assert "some other server answers" in told
    assert "check --gateway" in told


def test_a_refused_permission(sandbox, namespace):
    user = User(KUBECONFIG=sandbox.kubeconfig_for(sandbox.token("nobody", namespace)))
    told = user.is_told(4, "status")
    assert 'cannot list resource "endpointslices"' in told
    assert "ask for that right" in told


def test_an_unknown_object(user, namespace):
    told = user.is_told(5, "why", "deploy/nothing", "-n", namespace)
    assert f"no Deployment {namespace}/nothing: see `kubectl get deployment -n {namespace}`" in told


@pytest.mark.slow
def test_no_cluster_or_one_that_does_not_let_us_in(sandbox, closed_address):
    assert "set --kubeconfig or $KUBECONFIG" in User().is_told(3, "status")
    away = User(KUBECONFIG=sandbox.kubeconfig_for("token", closed_address))
    assert "connection refused; check --context" in away.is_told(3, "doctor")
    expired = User(KUBECONFIG=sandbox.kubeconfig_for("expired"))
    assert "log in again" in expired.is_told(4, "status")


@pytest.mark.slow
def test_a_server_that_speaks_no_grpc_or_says_nothing(sandbox, user):
    told = user.is_told(3, "status", "--gateway", sandbox.address("kube-apiserver"))
    assert "check --gateway" in told
    with socket.create_server(("127.0.0.1", 0)) as silent:
        address = f"127.0.0.1:{silent.getsockname()[1]}"
        told = user.is_told(3, "status", "--gateway", address, "--timeout", "1s")
    assert "no answer in time" in told


@pytest.mark.slow
@pytest.mark.parametrize(
    ("command", "code", "words"),
    [
        ("status --gateway nowhere", 2, "not an address such as"),
        ("status --timeout 5", 2, "write a number and a unit"),
        ("status --context nothing", 2, "kubectl config get-contexts"),
        ("why web", 2, "write KIND/NAME"),
        ("why pod/web -n Not_One", 2, "is not a namespace's name"),
        ("why deploymnet/web", 5, "did you mean deployment?"),
        ("reconcile revison default/web", 5, "this gateway knows: "),
        ("reconcile revision a/b/c/d", 2, "expected namespace/Kind.group/name"),
        ("pause revison", 5, "did you mean revision?"),
        ("pause revision -n default", 2, "name namespace/default"),
        ("pause revision --system-namespace nothing", 5, "there is no namespace nothing"),
        ("resume pod/nothing", 5, "there is no Pod default/nothing"),
        ("timeline nothing", 5, "check the name and -n"),
        ("timeline deploy/nothing", 5, "the history has no Deployment"),
        ("timeline deplyo/web", 5, "did you mean deploy"),
        ("timeline deploy/web --since lunch", 2, "is not a time"),
        ("trace 12", 2, "32 hex digits"),
        (f"trace {'0' * 32}", 5, "make a fresh one"),
        (f"trace {'0' * 32} --dir /no/such/place", 3, "your tracing backend"),
    ],
)
def test_other_mistakes(user, command, code, words):
    assert words in user.is_told(code, *command.split())
