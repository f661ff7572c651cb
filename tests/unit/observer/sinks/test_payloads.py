"""Templates and the exporter's wire formats, in the general sinks."""

import json
import re
import threading

import pytest

from oarlock_observer.decide.events import subject_reference
from oarlock_observer.decide.extras import found_subject
from oarlock_observer.decide.subjects import SubjectKey
from oarlock_observer.model.records import FieldChange
from oarlock_observer.sinks import delivery
from oarlock_observer.store import outbox
from oarlock_observer.store.history import Filter
from oarlock_observer.templates import Template
from tests.support.observer.builders import AWKWARD, at, event, pod, to_all, to_file
from tests.support.observer.delivery import drained, until
from tests.support.observer.observers import read_lines
from tests.support.observer.search_server import SearchServer, refusal

DOTTED = {"labels": {"app.io/name": "a.b"}, "annotations": {"team.io/name": "shop"}}
SUBJECTS = {SubjectKey.of(subject_reference(event())): found_subject(pod(meta=DOTTED), ())}
SERIES = {"series": {"count": 2, "lastObservedTime": at(9.5)}}
NEEDS_SERIES = "{{ .Series.Count }}"


@pytest.fixture
def run(open_history, deliver):
    async def run_(block, *events, compatible=False):
        """Returns the history, once it has delivered these."""
        history = open_history(to_all(out=block), compatible=compatible)
        history.add(*(events or [event()]), subjects=SUBJECTS)
        deliver(history, history.clock)
        await drained(history)
        return history

    return run_


@pytest.mark.parametrize("compatible", [False, True])
async def test_a_layout_is_rendered_at_any_depth_and_keeps_its_scalars(
    open_history, deliver, endpoint, compatible
):
    routes = f"""
        route: {{match: [{{receiver: out}}]}}
        receivers:
          - name: out
            webhook:
              endpoint: {endpoint.url}
              deDot: true
              layout:
                z: [{{count: "{{{{ .Count }}}}"}}, [3, true, null, 1.5]]
                "{{{{ key }}}}": "{{{{ toJson .InvolvedObject.Labels }}}}"
                a: <{{{{ .Message }}}}>
    """
    history = open_history(routes, compatible=compatible)
    history.add(event(message=AWKWARD), subjects=SUBJECTS)
    deliver(history)
    await drained(history)
    (request,) = endpoint.requests
    assert request.json == {
        "z": [{"count": "1"}, [3, True, None, 1.5]],
        "{{ key }}": '{"app_io/name":"a.b"}',
        "a": f"<{AWKWARD}>",
    }
    assert request.body.startswith(b'{"a":"\\u003c' if compatible else b'{"z":')


@pytest.mark.parametrize(("compatible", "keys"), [(False, {"schema"}), (True, set())])
async def test_an_empty_layout_is_sent_only_in_compatible_mode(run, endpoint, compatible, keys):
    await run({"webhook": {"endpoint": endpoint.url, "layout": {}}}, compatible=compatible)
    assert endpoint.requests[0].json.keys() & {"schema", "metadata"} == keys


def http_block(sink, endpoint, **keys):
    if sink != "opensearch":
        return {sink: {"endpoint": endpoint.url, **keys}}
    endpoint.answer = SearchServer()
    return {sink: {"hosts": [endpoint.url], **keys}}


@pytest.mark.parametrize("sink", ["webhook", "otlp", "opensearch"])
async def test_a_header_is_rendered_for_each_record_on_one_line(run, endpoint, sink):
    block = http_block(sink, endpoint, headers={"X-Says": "{{ .Message }}"})
    await run(block, event("a", message="one"), event("b", message="é\r\nX-Evil: 1\0\n"))
    posts = [request.headers for request in endpoint.requests if request.method == "POST"]
    assert [headers["X-Says"] for headers in posts] == ["one", "é X-Evil: 1"]
    assert "X-Evil" not in posts[1]


@pytest.mark.parametrize(
    ("sink", "key"),
    [
        *((sink, "layout") for sink in ("stdout", "file", "webhook", "opensearch")),
        *((sink, "headers") for sink in ("webhook", "otlp", "opensearch")),
    ],
)
async def test_a_template_that_fails_for_one_record_makes_one_dead_letter(
    run, endpoint, tmp_path, sink, key
):
    keys = {key: {"a": NEEDS_SERIES}}
    local = {"stdout": keys, "file": {"path": str(tmp_path / "out"), **keys}}
    block = {sink: local[sink]} if sink in local else http_block(sink, endpoint, **keys)
    history = await run(block, event("a", **SERIES), event("b"), event("c", **SERIES))
    page = history.run(lambda db: outbox.dead_letters(db, Filter(), "", 9, (0, 0), now=history.now))
    assert [record.event.name for record in page.records] == ["b"]
    assert page.extras[0][1].startswith("a template failed: ")
    assert history.counts("out").delivered == 2


@pytest.mark.parametrize(
    "block",
    [
        {"webhook": {"endpoint": "URL", "layout": {"a": "T"}, "headers": {"b": "T "}}},
        {"opensearch": {"hosts": ["URL"], "layout": {"a": "T"}, "deDot": True}},
        {"otlp": {"endpoint": "URL", "headers": {"b": "T"}}},
        {"loki": {"url": "URL", "streamLabels": {"a": "T"}}},
        {"alertmanager": {"url": "URL", "labels": {"a": "T"}}},
        {"teams": {"endpoint": "URL", "layout": {"message": "T"}}},
        {"opsgenie": {"URL": "URL", "apiKey": "k", "message": "T"}},
        {"slack": {"url": "URL", "token": "k", "channel": "T", "message": "T"}},
        {"stdout": {"layout": {"a": "T"}}},
    ],
    ids=lambda block: next(iter(block)),
)
async def test_no_template_is_rendered_on_the_event_loop(run, endpoint, monkeypatch, block):
    threads, render = set(), Template.render

    def watched(*arguments, **options):
        threads.add(threading.current_thread())
        return render(*arguments, **options)

    monkeypatch.setattr(Template, "render", watched)
    endpoint.answer = SearchServer() if "opensearch" in block else lambda _: {"text": '{"ok":true}'}
    text = re.sub(r'"URL"(?!:)', f'"{endpoint.url}"', json.dumps(block))
    history = await run(json.loads(text.replace('"T', '"{{ .Reason }}')))
    assert history.counts("out").delivered == 1
    assert threads
    assert threading.current_thread() not in threads


@pytest.mark.parametrize(
    ("size", "seconds", "batches"),
    [
        pytest.param(1, 3600, [3], id="small and quick"),
        pytest.param(600_000, 3600, [2, 1], id="large"),
        pytest.param(1, -1, [1, 1, 1], id="slow"),
    ],
)
async def test_large_or_slow_templates_make_short_batches(
    run, endpoint, monkeypatch, size, seconds, batches
):
    monkeypatch.setattr(delivery, "_RENDER_SECONDS", seconds)
    layout = {"name": "{{ .Name }}", "filler": f'{{{{ repeat {size} "x" }}}}'}
    await run(http_block("opensearch", endpoint, layout=layout), *map(event, "abc"))
    posts = [one.body.splitlines()[1::2] for one in endpoint.requests if one.method == "POST"]
    assert list(map(len, posts)) == batches
    assert [json.loads(line)["name"] for post in posts for line in post] == ["a", "b", "c"]


async def test_the_exporters_text_for_teams_has_the_events_annotations(run, endpoint):
    given = event()
    given["metadata"]["annotations"] = {"note": "mine"}
    await run(http_block("teams", endpoint), given, compatible=True)
    assert "Metadata: map[annotations:map[note:mine] " in endpoint.requests[0].json["text"]


async def test_otlp_tells_who_changed_what(sender, endpoint):
    record = sender.record()
    record.manager, record.changes = "helm", (FieldChange("spec.replicas", "changed", "1", "2"),)
    await sender(http_block("otlp", endpoint, encoding="json"), record)
    (entry,) = endpoint.requests[0].json["resourceLogs"][0]["scopeLogs"][0]["logRecords"]
    texts = {one["key"]: one["value"].get("stringValue") for one in entry["attributes"]}
    assert texts["oarlock.manager"] == "helm"
    assert json.loads(texts["oarlock.changes"])[0]["after"] == "2"


@pytest.mark.parametrize("sink", ["opensearch", "otlp"])
async def test_a_refusal_inside_a_success_is_reported_without_the_token(sender, endpoint, sink):
    keys = {"index": "k"} if sink == "opensearch" else {"encoding": "json"}
    block = http_block(sink, endpoint, headers={"Authorization": "Bearer s3cr3t"}, **keys)
    if sink == "opensearch":
        endpoint.answer.refusing = {"k": refusal(400, "refused", "not for s3cr3t")}
    else:
        answer = {"partialSuccess": {"errorMessage": "not for s3cr3t"}}
        endpoint.answer = lambda _: {"text": json.dumps(answer)}
    assert (await sender(block)).error.endswith("not for [hidden]")


@pytest.mark.parametrize("keys", [{}, {"layout": {"z": "{{ .Name }}", "a": "<a>"}}], ids=str)
@pytest.mark.parametrize("compatible", [False, True])
async def test_a_file_loses_only_its_own_uncommitted_lines(
    open_history, deliver, tmp_path, keys, compatible
):
    path = tmp_path / "out"
    history = open_history(to_file(path, **keys), compatible=compatible)
    history.add(event("a"))
    worker = deliver(history)
    for name, tail, count in (("b", None, 2), ("c", '{"theirs":1}\n', 4)):
        await drained(history)
        path.write_text(path.read_text() + (tail or path.read_text()))
        history.add(event(name))
        worker.wake.set()
        await drained(history)
        assert len(read_lines(path)) == count


@pytest.mark.parametrize(
    ("keys", "action"),
    [
        ({"index": "k"}, {"create": {"_index": "k"}}),
        ({"index": "k", "indexFormat": "k-{2006.1.2}"}, {"create": {"_index": "k-2026.3.1"}}),
        ({"index": "k", "useEventID": True}, {"index": {"_index": "k", "_id": "uid-web.1"}}),
        ({"index": "k", "type": "_doc"}, {"create": {"_index": "k"}}),
        ({"index": "k", "type": "event"}, {"create": {"_index": "k", "_type": "event"}}),
    ],
    ids=str,
)
async def test_an_index_gets_what_the_exporter_gave_it(run, endpoint, keys, action):
    old = event(firstTimestamp="2020-01-01T00:00:00Z", lastTimestamp="2020-01-01T00:00:00Z")
    old["metadata"] |= DOTTED
    history = await run(
        http_block("opensearch", endpoint, deDot=True, **keys), old, compatible=True
    )
    (request,) = endpoint.requests  # and none that sets a mapping
    sent, document = map(json.loads, request.body.splitlines())
    assert sent == {verb: {"_id": history.find()[0].id} | rest for verb, rest in action.items()}
    assert "@timestamp" not in document
    for part in (document["metadata"], document["involvedObject"]):
        assert part["labels"] | part["annotations"] == {
            "app_io/name": "a.b",
            "team_io/name": "shop",
        }
    assert history.counts("out").delivered == 1


async def test_an_index_of_records_pauses_a_compatible_receiver(open_history, deliver, endpoint):
    history = open_history(
        to_all(out=http_block("opensearch", endpoint, index="k")), compatible=True
    )
    reason = "failed to parse field [source] of type [text] in document with id 'a'."
    endpoint.answer.refusing = {"k": refusal(400, "mapper_parsing_exception", reason)}
    history.add(event())
    worker = deliver(history)
    await until(lambda: worker.state == "paused")
    assert "maps source as text" in worker.last_error


@pytest.mark.parametrize(
    ("compatible", "status", "location", "followed"),
    [
        pytest.param(True, 308, "/new?a=%2F", True, id="to the same host"),
        pytest.param(True, 302, "/new", False, id="one that would drop the body"),
        pytest.param(True, 307, "//localhost:{port}/new", False, id="to another host"),
        pytest.param(True, 307, "/", False, id="without end"),
        pytest.param(False, 308, "/new", False, id="in the usual mode"),
    ],
)
async def test_a_compatible_webhook_follows_a_harmless_redirect(
    open_history, deliver, endpoint, compatible, status, location, followed
):
    headers = {"Location": location.format(port=endpoint.url.rpartition(":")[2])}
    moved = {"status": status, "headers": headers}
    endpoint.answer = lambda request: 200 if request.path == "/new" else moved
    history = open_history(to_all(out=http_block("webhook", endpoint)), compatible=compatible)
    history.add(event())
    worker = deliver(history)
    await until(lambda: worker.state == "paused" or history.counts("out").delivered)
    last = endpoint.requests[-1]
    assert (last.target, last.body) == (location if followed else "/", endpoint.requests[0].body)
