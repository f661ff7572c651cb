"""What the API server's answers mean, for those that a real one does not give on demand."""

import pytest

from oarlock.keys import Key, Kind
from oarlock.kube import Resource
from oarlock.kube.errors import from_status
from oarlock_cli.plan.checking.dry_run import Action, Intent, check_all
from oarlock_cli.plan.checking.provided import providers
from oarlock_cli.plan.checking.refusals import faults_in, is_no_verdict
from oarlock_cli.plan.checking.server import Answer
from oarlock_cli.plan.reading.manifests import Manifest
from tests.support.cli.manifest_files import config_map
from tests.support.cli.plans import obj


@pytest.mark.parametrize(
    ("status", "field", "words"),
    [
        ({"message": 'admission webhook "a.io" denied the request: hunter2'}, "", "a.io"),
        ({"message": "hunter2", "reason": "Forbidden"}, "", "Forbidden"),
        (
            {"details": {"causes": [{"field": "data[k:hunter2]", "message": "hunter2"}]}},
            "data",
            "Secret",
        ),
        (
            {
                "message": 'Invalid value: "{\\"k\\":\\"hunter2\\"}": '
                'strict decoding error: unknown field "dat:hunter2"'
            },
            "dat",
            "no such field",
        ),
    ],
)
def test_the_refusal_of_a_secret_repeats_nothing_that_could_quote_it(status, field, words):
    (fault,) = faults_in(from_status(status, 422), secret=True)
    assert fault.field == field
    assert words in fault.message
    assert "hunter2" not in fault.message


@pytest.mark.parametrize(
    ("code", "message", "refused"),
    [
        (429, "too many requests", False),
        (503, "the server is shutting down", False),
        (500, "etcdserver: request timed out", False),
        (500, 'Internal error occurred: failed calling webhook "a.io": EOF', False),
        (500, 'admission webhook "a.io" denied the request: no', True),
        (429, 'admission webhook "a.io" denied the request: no room', True),
        (500, "failed to create typed patch object: .spec.a: field not declared in schema", True),
        (500, "failed to convert new object to proper version: quantities must match", True),
        (422, "it is invalid", True),
    ],
)
def test_a_failure_of_the_server_is_no_refusal(code, message, refused):
    assert is_no_verdict(from_status({"message": message}, code)) is not refused


@pytest.mark.parametrize(
    ("after", "may_lift"),
    [
        (obj(spec={"hard": {"pods": "2"}}), True),
        (obj(spec={"hard": {"pods": "1"}}, metadata={"labels": {"version": "2"}}), False),
    ],
)
def test_a_quota_in_the_input_excuses_a_refusal_only_if_its_spec_changes(after, may_lift):
    error = from_status({"message": "exceeded quota: small, requested: pods=1"}, 403)
    changed = {
        Key("shop", Kind("ResourceQuota"), "small"): (obj(spec={"hard": {"pods": "1"}}), after)
    }
    assert bool(list(providers(Key("shop", Kind("Pod"), "a"), error, changed))) is may_lift


async def test_a_status_that_is_written_between_the_two_requests_is_no_change():
    def stored(version):
        metadata = {"name": "a", "namespace": "shop", "resourceVersion": version}
        return config_map("a", metadata=metadata, status={"seen": version})

    class Server:
        async def resource(self, kind):
            return Resource(kind, "configmaps", namespaced=True)

        async def get(self, _):
            return stored("1")

        async def apply(self, *_):
            return Answer(stored("2"), [])

    manifest = Manifest(config_map("a"), "a.yaml", 1, 1)
    (checked,) = await check_all(Server(), [manifest], Intent("shop"))
    assert checked.action is Action.UNCHANGED
