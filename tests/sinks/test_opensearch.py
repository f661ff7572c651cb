"""Delivery from a running observer to a real OpenSearch."""

import itertools
from concurrent.futures import ThreadPoolExecutor

import pytest
import urllib3

from oarlock.testing import eventually
from oarlock.v1 import observer_pb2 as pb
from tests.support.observer.builders import AWKWARD
from tests.support.observer.endpoint import Endpoint
from tests.support.observer.observers import Pair, event, pod, run_and_delete_pod

pytestmark = pytest.mark.timeout(1200)


@pytest.fixture
def pair(sandbox, namespace, tmp_path):
    with Pair(sandbox, namespace, tmp_path) as private:
        yield private


def assert_each_once(pair, opensearch, indices):
    def once():
        assert sorted(found["_id"] for found in opensearch.documents(indices)) == pair.ids()

    eventually(once, 180)
    eventually(lambda: pair.details()["receiver.search.backlog"] == "0")
    assert pair.details()["receiver.search.dead_letters"] == "0"


def test_each_record_arrives_once_across_a_restart_mid_delivery(
    sandbox, namespace, pair, opensearch
):
    bulks, killed = itertools.count(1), []

    def relay(request):
        """OpenSearch dies having stored the fifth bulk request, whose answer is lost with it."""
        try:
            answer = urllib3.request(
                request.method,
                opensearch.url + request.path,
                body=request.body,
                headers={"Content-Type": request.headers["Content-Type"]},
                retries=False,
                timeout=90,
            )
        except urllib3.exceptions.HTTPError:
            return 502
        if request.path == "/_bulk" and next(bulks) >= 5 and not killed:
            opensearch.kill()
            killed.append(answer.json())
            return 502
        return {"status": answer.status, "body": answer.data}

    def create(number):
        seen = f"2026-03-0{1 + number % 2}T12:00:00Z"
        sandbox.api.create(event(f"e{number}", namespace, lastTimestamp=seen))

    with Endpoint() as proxy, ThreadPoolExecutor(4) as pool:
        proxy.answer = relay
        block = {"hosts": [proxy.url], "indexFormat": "restart-{2006.01.02}", "timeout": "2m"}
        pair.start({"search": {"opensearch": block}})
        numbers = itertools.count()
        while not killed:
            list(pool.map(create, itertools.islice(numbers, 20)))
            eventually(lambda: killed or pair.details()["receiver.search.backlog"] == "0", 180)
        assert not killed[0]["errors"]
        list(pool.map(create, itertools.islice(numbers, 1200)))
        run_and_delete_pod(sandbox.api, namespace, "web")
        pair.wait_for("web", "deleted")
        assert pair.details()["receiver.search.state"] == "retrying"

        opensearch.start()
        assert_each_once(pair, opensearch, "restart-*")
    assert len(opensearch.ask("GET", "/restart-*")) >= 3


def test_awkward_labels_and_text_are_indexed_in_a_data_stream_too(
    sandbox, namespace, pair, opensearch
):
    mappings = {"mappings": {"date_detection": False}}
    template = {"index_patterns": ["stream"], "data_stream": {}, "template": mappings}
    opensearch.ask("PUT", "/_index_template/stream", template)
    plain, stream = ({"hosts": [opensearch.url], "index": name} for name in ("plain", "stream"))
    pair.start({"search": {"elasticsearch": plain}, "stream": {"opensearch": stream}})
    message = (AWKWARD * 1200)[: 64 << 10]
    sandbox.api.create(event("odd", namespace, reason=AWKWARD, message=message))
    sandbox.api.create(pod("a", {"app": "2026-03-01"}, crash="OOMKilled"), namespace)
    sandbox.api.create(pod("b", {"app": "b", "app.kubernetes.io/name": "b"}), namespace)
    pair.wait_for("a", "container_restarted")
    pair.wait_for("b", "ready")
    for index in ("plain", "stream"):
        assert_each_once(pair, opensearch, index)
        assert message in [found["_source"]["message"] for found in opensearch.documents(index)]


def test_a_rejected_document_is_replayed_once_the_index_is_mended(
    sandbox, namespace, pair, opensearch
):
    opensearch.ask("PUT", "/strict", {"mappings": {"properties": {"reason": {"type": "long"}}}})
    pair.start({"search": {"opensearch": {"hosts": [opensearch.url], "index": "strict"}}})
    sandbox.api.create(event("e", namespace))
    request = pb.ListDeadLettersRequest()
    (letter,) = eventually(lambda: pair.stub.ListDeadLetters(request, timeout=90).dead_letters)
    assert "mapper_parsing_exception" in letter.error
    opensearch.ask("DELETE", "/strict")
    pair.stub.ReplayDeadLetters(pb.ReplayDeadLettersRequest(receiver="search"), timeout=90)
    assert_each_once(pair, opensearch, "strict")


def receiver_fact(pair, fact):
    return pair.details()[f"receiver.search.{fact}"]


def test_an_index_of_the_event_exporters_pauses_the_receiver(sandbox, namespace, pair, opensearch):
    opensearch.ask("POST", "/exporters/_doc", {"source": {"component": "kubelet"}})
    pair.start({"search": {"opensearch": {"hosts": [opensearch.url], "index": "exporters"}}})
    sandbox.api.create(event("e", namespace))
    eventually(lambda: receiver_fact(pair, "state") == "paused")
    assert "set index or indexFormat to a new name" in receiver_fact(pair, "last_error")
    with sandbox.stopped(pair.name):
        opensearch.ask("DELETE", "/exporters")
    assert_each_once(pair, opensearch, "exporters*")


def test_the_shard_limit_is_waited_out(sandbox, namespace, pair, opensearch):
    def limit(shards):
        settings = {"persistent": {"cluster.max_shards_per_node": shards}}
        opensearch.ask("PUT", "/_cluster/settings", settings)

    pair.start({"search": {"opensearch": {"hosts": [opensearch.url], "index": "late"}}})
    limit(1)
    try:
        sandbox.api.create(event("e", namespace))
        eventually(lambda: receiver_fact(pair, "state") == "retrying")
        assert "shards open" in receiver_fact(pair, "last_error")
    finally:
        limit(None)
    assert_each_once(pair, opensearch, "late*")
    assert opensearch.ask("GET", "/late")["late"]["mappings"]["date_detection"] is False


def test_a_record_for_an_old_index_that_is_shut_is_set_aside(sandbox, namespace, pair, opensearch):
    for day, block in ((1, "write"), (2, "read_only")):
        opensearch.ask("PUT", f"/shut-2020-01-0{day}")
        opensearch.ask("PUT", f"/shut-2020-01-0{day}/_settings", {f"index.blocks.{block}": True})
    opensearch.ask("PUT", "/shut-2020-01-03")
    opensearch.ask("POST", "/shut-2020-01-03/_close")
    block = {"hosts": [opensearch.url], "indexFormat": "shut-{2006-01-02}"}
    pair.start({"search": {"opensearch": block}})
    for day in (1, 2, 3):
        sandbox.api.create(event(f"e{day}", namespace, lastTimestamp=f"2020-01-0{day}T12:00:00Z"))
    eventually(lambda: receiver_fact(pair, "dead_letters") == "3")
    sandbox.api.create(event("new", namespace))
    eventually(lambda: receiver_fact(pair, "delivered") == "1")
    assert receiver_fact(pair, "state") == "ok"


def test_compatible_mode_goes_on_with_the_exporters_index(sandbox, namespace, pair, opensearch):
    earlier = {"source": {"component": "kubelet"}, "involvedObject": {"labels": {"app": "a"}}}
    opensearch.ask("POST", "/kept/_doc", earlier)
    opensearch.ask("POST", "/records/_doc", {"source": "event"})
    keys = {"hosts": [opensearch.url], "deDot": True, "useEventID": True, "type": "_doc"}
    receivers = {name: {"opensearch": keys | {"index": name}} for name in ("kept", "records")}
    pair.start(receivers, exporter_compatible=True).wait_synced()
    sandbox.api.create(pod("web", {"app": "web", "app.kubernetes.io/name": "web"}), namespace)
    created = sandbox.api.create(event("e", namespace, "web", "Pod", source={"host": "n"}))

    def stored():
        documents = {found["_id"]: found["_source"] for found in opensearch.documents("kept")}
        return documents.get(created["metadata"]["uid"])

    labels = eventually(stored, 180)["involvedObject"]["labels"]
    assert labels == {"app": "web", "app_kubernetes_io/name": "web"}
    eventually(lambda: pair.details()["receiver.records.state"] == "paused")
    assert "maps source as text" in pair.details()["receiver.records.last_error"]
