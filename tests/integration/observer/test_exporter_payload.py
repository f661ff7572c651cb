"""The mode `exporter-compatible`, with real Events of both APIs."""

import pytest

from oarlock.testing import eventually
from oarlock.v1 import observer_pb2 as pb
from tests.support.observer.builders import AWKWARD
from tests.support.observer.exporter import LAST_APPLIED, exported
from tests.support.observer.observers import event, pod, read_lines
from tests.support.observer.proxy import PASSWORD, EgressProxy

pytestmark = pytest.mark.slow

PLANTED = "planted-environment-value"
NOTES = {"team.example.com/owner": "shop", LAST_APPLIED: PLANTED}
NOON = "2026-03-01T12:00:00"


def marked(api_version, kind, name, **rest):
    metadata = {"name": name, "labels": {"app.kubernetes.io/name": name}, "annotations": NOTES}
    metadata |= rest.pop("metadata", {})
    return {"apiVersion": api_version, "kind": kind, "metadata": metadata, **rest}


def reference(obj):
    named = {key: obj["metadata"].get(key) for key in ("namespace", "name", "uid")}
    version = obj["metadata"]["resourceVersion"]
    return {
        "apiVersion": obj["apiVersion"],
        "kind": obj["kind"],
        "resourceVersion": version,
    } | named


def owner(obj, **flags):
    return {key: reference(obj)[key] for key in ("apiVersion", "kind", "name", "uid")} | flags


def test_each_event_is_sent_once_with_every_key_of_the_exporters(sandbox, namespace, pair):
    api = sandbox.api
    rules = [{"apiGroups": [""], "resources": ["configmaps", "secrets"], "verbs": ["list"]}]
    sandbox.token(
        "oarlock-observer", sandbox.cluster.system_namespace, rules=rules, only_in=namespace
    )
    pair.start(exporter_compatible=True).wait_synced()

    def create(obj):
        return api.create(obj, namespace)

    settings = create(marked("v1", "ConfigMap", "settings"))
    secret = create(marked("v1", "Secret", "key"))
    forbidden = create(marked("v1", "ServiceAccount", "robot"))
    leaving = create(marked("v1", "ConfigMap", "leaving", metadata={"finalizers": ["a.dev/b"]}))
    api.delete("ConfigMap", "leaving", namespace)
    leaving = api.get("ConfigMap", "leaving", namespace)
    service = create(marked("v1", "Service", "front", spec={"clusterIP": "None"}))
    owners = [owner(settings), owner(service, controller=True)]
    spec = pod("web")["spec"] | {"schedulingGates": [{"name": "a.dev/wait"}]}
    web = create(marked("v1", "Pod", "web", spec=spec, metadata={"ownerReferences": owners}))
    gone = service | {"metadata": service["metadata"] | {"name": "gone"}}
    unknown = {"metadata": {"name": "looked up in vain"}}

    def core(name, about, **fields):
        return event(name, namespace, involvedObject=reference(about), **fields)

    counted = {"firstTimestamp": f"{NOON}Z", "lastTimestamp": "2026-03-01T12:05:00Z"}
    usual = core("usual", web, count=7, source={"component": "kubelet", "host": "n"}, **counted)
    usual["metadata"] |= {"labels": {"a.b/c": "d"}, "annotations": NOTES}
    usual["involvedObject"]["fieldPath"] = "spec.containers{app}"
    newer = {
        "apiVersion": "events.k8s.io/v1",
        "kind": "Event",
        "metadata": {"generateName": "newer-"},
        "eventTime": f"{NOON}.120000Z",
        "reportingController": "example.com/scheduler",
        "reportingInstance": "scheduler-1",
        "action": "Binding",
        "reason": "Scheduled",
        "type": "Normal",
        "note": "a < b & c",
        "regarding": reference(service),
        "related": reference(web),
    }
    series = {"series": {"count": 4, "lastObservedTime": f"{NOON}.900000Z"}}
    cases = [
        (usual, web),
        (newer, service),
        (newer | series | {"regarding": reference(settings)}, settings),
        (core("bare", leaving, reason="", type="", message=""), leaving),
        (core("awkward", gone, message=AWKWARD, count=1), None),
        (core("secret", secret), unknown),
        (core("forbidden", forbidden), unknown),
    ]
    expected = {}
    for given, subject in cases:
        name = create(given)["metadata"]["name"]
        expected[name] = exported(api.get("Event", name, namespace), subject, "sandbox")
    api.patch("Event", "usual", namespace, {"count": 8})
    eventually(lambda: len(pair.query(name="web", reason="Noted")) == 2)
    create(event("last", namespace))

    def sent():
        lines = read_lines(pair.file)
        assert "last" in [line["metadata"]["name"] for line in lines]
        return [line for line in lines if line["metadata"]["name"] in expected]

    assert eventually(sent) == list(expected.values())
    assert all(line["source"].get("component") != "oarlock" for line in read_lines(pair.file))
    assert "a \\u003c b \\u0026 c" in pair.file.read_text()

    request = pb.QueryPayloadsRequest(namespace=namespace)
    shown = f"{pair.stub.QueryPayloads(request, timeout=90)}{pair.query()}"
    assert "scheduler-1" in shown
    assert "scheduler-1" not in str(pair.query())
    assert "team.example.com/owner" not in shown
    for path in pair.directory.iterdir():
        assert PLANTED.encode() not in path.read_bytes(), path.name


def test_templates_reach_a_webhook_through_the_proxy(sandbox, namespace, pair, endpoint):
    hook = {
        "endpoint": endpoint.url.replace("127.0.0.1", "hooks.example.test"),
        "headers": {"X-Team": '{{ index .InvolvedObject.Annotations "team.example.com/owner" }}'},
        "layout": {"text": "{{ .InvolvedObject.Kind }}: {{ .Message | upper }}"},
    }
    route = {"match": [{"receiver": "hook", "reason": "Noted"}]}
    with EgressProxy() as proxy:
        proxy.password = "another"
        pair.start({"hook": {"webhook": hook}}, route=route, egress_proxy=proxy.url).wait_synced()
        sandbox.api.create(marked("v1", "Service", "front", spec={"clusterIP": "None"}), namespace)
        sandbox.api.create(event("news", namespace, "front", "Service"))
        eventually(lambda: pair.details()["receiver.hook.state"] == "paused")
        told = f"{sandbox.status(pair.name)}{sandbox.logs(pair.name)}"
        assert "407" in told
        assert PASSWORD.partition("/")[0] not in told

        proxy.password = PASSWORD
        sandbox.restart(pair.name)
        (request,) = eventually(lambda: endpoint.requests)
    assert (request.json, request.headers["X-Team"]) == ({"text": "Service: NEWS"}, "shop")
