"""Watches under faults, with a proxy between the gateway and the real API server."""

import json
import re
import sys
import time

import grpc
import pytest

from oarlock.testing import consistently, eventually
from oarlock.v1 import gateway_pb2 as pb
from tests.support.faults.api_proxy import ApiProxy
from tests.support.puppet.widgets import WIDGET, crd, read, refusal, watch

WIDGET_WATCH = r"widgets\?.*watch=true"


@pytest.fixture(scope="module")
def proxy(cluster):
    with ApiProxy(cluster) as proxy:
        cluster.restart(
            "gateway", {"kubeconfig": proxy.kubeconfig("gateway"), "watch-timeout": "2s"}
        )
        yield proxy
        cluster.stop("gateway")


@pytest.fixture(autouse=True)
def _behind_the_proxy(proxy):
    proxy.requests.clear()


def versions_asked(proxy):
    lines = [line for line, _ in proxy.requests if re.search(WIDGET_WATCH, line)]
    return [re.search(r"resourceVersion=([^&]*)", line)[1] for line in lines]


@pytest.mark.parametrize("in_stream", [False, True], ids=["as the status", "as an ERROR event"])
def test_410_leads_to_a_list_that_finds_every_missed_change(cluster, proxy, widgets, in_stream):
    widgets.put_source("deleted", "v")
    widgets.put_source("changed", "old")
    for name in ("deleted", "changed", "created"):
        widgets.put(name, source=name)
    eventually(lambda: widgets.values() == {"deleted": "v", "changed": "old", "created": "absent"})
    lists = watch(cluster, "ConfigMap").lists
    with proxy.missing_states("configmaps", in_stream=in_stream) as gone:
        eventually(lambda: gone.hits)
        widgets.api.delete("ConfigMap", "deleted", widgets.namespace)
        widgets.put_source("changed", "new")
        widgets.put_source("created", "v")
    eventually(lambda: widgets.values() == {"deleted": "absent", "changed": "new", "created": "v"})
    assert watch(cluster, "ConfigMap").lists == lists + 1


def test_an_expired_page_token_starts_the_list_again(cluster, proxy, widgets):
    for index in range(520):
        widgets.put_source(f"s{index}", labels={"paged": "yes"})
    widgets.put("w", count="ConfigMap", selector="paged")
    widgets.reaches("w", "520")
    lists = watch(cluster, "ConfigMap").lists
    with proxy.answering(r"configmaps.*continue=", 410, times=1) as expired:
        with proxy.missing_states("configmaps") as gone:
            eventually(lambda: gone.hits)
        eventually(lambda: watch(cluster, "ConfigMap").lists == lists + 1)
    assert expired.hits == 1
    assert {run.result.changed for run in widgets.at_rest("w").runs[:1]} == {False}
    assert widgets.value("w") == "520"


def test_a_silent_connection_is_dropped_and_resumed_without_a_list(cluster, proxy, widgets):
    widgets.converge()
    lists = watch(cluster, WIDGET).lists
    eventually(lambda: proxy.silence(WIDGET_WATCH))
    widgets.converge(value="after the silence")
    assert watch(cluster, WIDGET).lists == lists
    assert "no answer in time" in json.dumps(cluster.logs("gateway", kind=WIDGET))


def test_a_watch_resumes_from_the_lists_version_not_an_items(cluster, proxy, widgets):
    widgets.converge()
    item = int(widgets.api.get("Widget", "w", widgets.namespace)["metadata"]["resourceVersion"])
    later = int(widgets.put_source("moves-the-clock")["metadata"]["resourceVersion"])
    lists = watch(cluster, WIDGET).lists
    with proxy.missing_states("widgets") as gone:
        eventually(lambda: gone.hits)
        proxy.requests.clear()
    eventually(lambda: watch(cluster, WIDGET).lists > lists)
    assert item < later <= int(eventually(lambda: versions_asked(proxy))[0])


def test_429_is_retried_after_the_time_that_it_asks_for(cluster, proxy, widgets):
    widgets.converge()
    lists = watch(cluster, WIDGET).lists
    with proxy.answering(WIDGET_WATCH, 429, headers={"Retry-After": "2"}) as throttled:
        eventually(lambda: throttled.hits)
        consistently(lambda: throttled.hits == 1, 0.8)
        eventually(lambda: throttled.hits >= 2)
    with proxy.answering(WIDGET_WATCH, 429):
        eventually(lambda: watch(cluster, WIDGET).state == pb.WATCH_STATE_UNAVAILABLE)
    widgets.converge(value="after the throttling")
    assert watch(cluster, WIDGET).lists == lists


def test_a_garbled_event_costs_a_list_and_not_the_watch(cluster, proxy, widgets):
    with proxy.answering(WIDGET_WATCH, 200, {"type": "NONSENSE"}, times=1) as garbled:
        eventually(lambda: garbled.hits)
    widgets.converge()


@pytest.mark.slow
def test_a_revoked_token_is_read_again(cluster, widgets):
    namespace, account = cluster.system_namespace, "oarlock-puppet"
    secret = widgets.api.create(
        {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "binding"}}, namespace
    )
    bound = {"kind": "Secret", "name": "binding", "uid": secret["metadata"]["uid"]}
    path = f"/api/v1/namespaces/{namespace}/serviceaccounts/{account}/token"
    old = widgets.api.request("POST", path, {"spec": {"boundObjectRef": bound}})["status"]["token"]
    kubeconfig = cluster.kubeconfig_for(old)
    with cluster.changed("puppet", {"kubeconfig": kubeconfig}):
        kubeconfig.write_text(
            kubeconfig.read_text().replace(old, cluster.token(account, namespace))
        )
        widgets.api.delete("Secret", "binding", namespace)

        def refused_once():
            widgets.converge(value=str(time.time()))
            return cluster.metrics("puppet").value("rest_client_requests_total", code="401")

        eventually(refused_once)
        assert cluster.status("puppet").counters["reconciles_retry"] == 0


@pytest.mark.slow
def test_an_exec_plugin_may_run_while_calls_are_in_flight(cluster, widgets, tmp_path):
    token = cluster.token("oarlock-puppet", cluster.system_namespace)
    version = "client.authentication.k8s.io/v1"
    credential = {"apiVersion": version, "kind": "ExecCredential", "status": {"token": token}}
    runs = tmp_path / "runs"
    code = f"open({str(runs)!r}, 'a').write('x'); print({json.dumps(credential)!r})"
    user = {"exec": {"apiVersion": version, "command": sys.executable, "args": ["-c", code]}}
    with ApiProxy(cluster) as proxy:
        kubeconfig = proxy.kubeconfig("puppet", user)
        with cluster.changed("puppet", {"kubeconfig": kubeconfig}):
            widgets.put("in-flight", work=2, value="v")
            with proxy.answering("PATCH", 401, times=1):
                widgets.converge()
            widgets.reaches("in-flight", "v")
            assert runs.read_text() == "xx"


def test_a_crd_may_come_late_go_and_come_back(cluster, widgets):
    kind = "Gadget.test.oarlock.dev"
    gadget = {"apiVersion": "test.oarlock.dev/v1", "kind": "Gadget", "metadata": {"name": "g"}}
    widgets.put("w", count=kind)
    widgets.reaches("w", "0")
    assert watch(cluster, kind).state == pb.WATCH_STATE_NOT_SERVED
    for _ in range(2):
        widgets.api.create(crd("Gadget"))
        eventually(lambda: widgets.api.create(gadget, widgets.namespace))
        widgets.reaches("w", "1")
        widgets.api.delete("CustomResourceDefinition", "gadgets.test.oarlock.dev")
        widgets.reaches("w", "0")
        eventually(lambda: watch(cluster, kind).state == pb.WATCH_STATE_NOT_SERVED)


def test_a_forbidden_kind_is_a_named_wait_and_never_none(cluster, widgets):
    widgets.put("w", count="ServiceAccount")
    eventually(lambda: watch(cluster, "ServiceAccount").state == pb.WATCH_STATE_FORBIDDEN)
    summary = eventually(lambda: widgets.inspect("w").runs[0].result.summary)
    assert summary.startswith("the gateway may not watch ServiceAccount")
    assert widgets.value("w") is None
    widgets.converge("another")
    rule = {"apiGroups": [""], "resources": ["serviceaccounts"], "verbs": ["list", "watch"]}
    cluster.token("oarlock-gateway", cluster.system_namespace, rules=[rule])
    widgets.reaches("w", "1")


def test_secrets_are_never_cached(cluster):
    [answer] = read(cluster, pb.Query(kind="Secret"))
    assert answer.state == pb.ANSWER_STATE_FORBIDDEN
    error = refusal(next, cluster.gateway().Watch(pb.WatchRequest(kind="Secret")))
    assert error.code() == grpc.StatusCode.PERMISSION_DENIED


def test_a_broken_aggregated_api_stops_only_those_who_read_it(cluster, widgets):
    name = "v1.broken.oarlock.dev"
    # The Service does not exist, so the API server dials nothing.
    spec = {
        "group": "broken.oarlock.dev",
        "version": "v1",
        "groupPriorityMinimum": 1,
        "versionPriority": 1,
        "insecureSkipTLSVerify": True,
        "service": {"namespace": "default", "name": "missing"},
    }
    service = {"apiVersion": "apiregistration.k8s.io/v1", "kind": "APIService", "spec": spec}
    widgets.api.create({**service, "metadata": {"name": name}})
    try:
        widgets.put("reader", count="Thing.broken.oarlock.dev")
        eventually(
            lambda: watch(cluster, "Thing.broken.oarlock.dev").state == pb.WATCH_STATE_UNAVAILABLE
        )
        cluster.restart("puppet")
        widgets.converge()
    finally:
        widgets.api.delete("APIService", name)


def test_a_watch_is_metadata_only_until_someone_needs_more(cluster, widgets):
    query = pb.Query(kind="Namespace", name=widgets.namespace)
    query.fields.add(segments=["metadata", "labels"])
    eventually(lambda: read(cluster, query)[0].objects)
    assert watch(cluster, "Namespace").metadata_only
    query.fields.add(segments=["status"])
    [text] = eventually(lambda: read(cluster, query)[0].objects)
    assert json.loads(text)["status"] == {"phase": "Active"}
    assert not watch(cluster, "Namespace").metadata_only


def test_requests_carry_the_trace_context(cluster, widgets):
    with ApiProxy(cluster) as proxy, proxy.in_front_of("puppet"):
        widgets.converge()
        trace_id = widgets.at_rest("w").runs[-1].result.trace_id
        [headers] = [headers for line, headers in proxy.requests if line.startswith("PATCH")]
        assert {k.lower(): v for k, v in headers.items()}["traceparent"].split("-")[1] == trace_id


def test_everything_recovers_from_an_api_server_restart(cluster, widgets):
    widgets.converge()
    pids = [cluster.process(name).pid for name in ("gateway", "puppet")]
    with cluster.stopped("kube-apiserver", how=9):
        eventually(lambda: watch(cluster, WIDGET).state == pb.WATCH_STATE_UNAVAILABLE)
        assert "cannot reach the API server" in watch(cluster, WIDGET).problem
    eventually(lambda: widgets.put("w", value="after the restart"))
    widgets.reaches("w", "after the restart")
    assert [cluster.process(name).pid for name in ("gateway", "puppet")] == pids
    assert not cluster.logs("gateway", kind=WIDGET, state="not served")
