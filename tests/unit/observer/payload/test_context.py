"""The exporter's JSON and a template's context, from what the database holds."""

import json

import pytest

from oarlock.errors import InvalidInput
from oarlock_observer.decide.events import subject_reference
from oarlock_observer.decide.extras import found_subject
from oarlock_observer.decide.subjects import SubjectKey
from oarlock_observer.routing.needs import needs_of
from oarlock_observer.routing.templated import parse_template
from oarlock_observer.sinks.options import SinkOptions
from oarlock_observer.sinks.outgoing import Outgoing
from oarlock_observer.store import extras
from tests.support.observer.builders import (
    START,
    at,
    container,
    ended,
    event,
    pod,
    routes_from,
    to_all,
)
from tests.support.observer.exporter import LAST_APPLIED, exported

STDOUT = to_all(out={"stdout": {}})
OWNER = {"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": "rs", "uid": "uid-rs"}
META = {
    "labels": {"app": "web"},
    "annotations": {"team": "shop", LAST_APPLIED: "{}"},
    "ownerReferences": [OWNER | {"controller": True, "blockOwnerDeletion": True}],
}
UNSET = {"source": {}, "count": None, "firstTimestamp": None, "lastTimestamp": None}
NEWER = UNSET | {"eventTime": at(3.25), "reportingComponent": "scheduler"}
SERIES = {"series": {"count": 4, "lastObservedTime": at(9.5)}}


def outgoing(history, record, **options):
    (stored,) = history.run(lambda db: extras.load(db, [record], "out"))
    options = SinkOptions(compatible=True, cluster_name="prod", **options)
    return Outgoing(record, options, START, stored.extras, stored.annotations)


@pytest.fixture
def store(open_history):
    history = open_history(STDOUT, compatible=True)

    def store_(given, **options):
        given["metadata"]["resourceVersion"] = "7"
        subjects = {SubjectKey.of(subject_reference(given)): found_subject(pod(meta=META), ())}
        return outgoing(history, *history.add(given, subjects=subjects), **options)

    return store_


@pytest.mark.parametrize(
    "fields",
    [
        pytest.param({}, id="the core API's"),
        pytest.param({"count": 9, "lastTimestamp": at(70)}, id="first seen with a high count"),
        pytest.param(NEWER, id="events.k8s.io"),
        pytest.param(NEWER | SERIES | {"related": {"kind": "Node"}}, id="a series"),
        pytest.param({"eventTime": at(3.25), "reportingComponent": "other"}, id="both shapes"),
        pytest.param({"source": {}, "reportingComponent": "other"}, id="no source"),
        pytest.param({"firstTimestamp": "1970-01-01T00:00:00Z"}, id="a time in 1970"),
        pytest.param(UNSET | {"reason": "", "message": "", "type": ""}, id="next to nothing"),
    ],
)
def test_an_event_comes_back_whole(store, fields):
    given = event(**fields)
    item = store(given)
    assert json.loads(item.line()) == exported(given, pod(meta=META), "prod")
    assert item.render(parse_template("{{ toJson . }}")) == item.line()


def test_what_the_record_has_is_not_stored_again(store):
    item = store(event(firstTimestamp=at(1)))
    assert item.extras == extras.Extras(first=True, version="7")


@pytest.mark.parametrize(
    ("fields", "text", "rendered"),
    [
        ({}, "{{ .Name }} {{ .ObjectMeta.UID }} {{ .GetNamespace }}", "web.1 uid-web.1 shop"),
        ({}, "{{ .Count }} {{ .Source.Host }} {{ .ClusterName }}", "1 node-1 prod"),
        ({}, "{{ .InvolvedObject.Labels.app }} {{ .InvolvedObject.Labels.x }}", "web <no value>"),
        ({}, '{{ index .Record.labels "app" }}[{{ index .Record.labels "x" }}]', "web[]"),
        ({}, "{{ .InvolvedObject.Annotations }}", "map[team:shop]"),
        ({}, "{{ toJson .Labels }} {{ .InvolvedObject.Deleted }}", "null false"),
        ({}, "{{ (index .InvolvedObject.OwnerReferences 0).Kind }}", "ReplicaSet"),
        ({}, "{{ .LastTimestamp }}", "2026-03-01 12:00:10 +0000 UTC"),
        ({"lastTimestamp": at(70)}, "{{ .GetTimestampMs }}", "1772366410000"),
        (UNSET, "{{ .GetTimestampMs }}", "1772366401000"),
        (NEWER, "{{ .GetTimestampISO8601 }}", "2026-03-01T12:00:03.250Z"),
        (NEWER, "{{ .ReportingController }} {{ .Count }} {{ .Series }}", "scheduler 0 nil"),
        (NEWER | SERIES, "{{ .Series.Count }} {{ .Record.event.count }}", "4 4"),
        (
            {},
            "{{ .Record.source }} {{ .Record.node }} [{{ .Record.container }}]",
            "event node-1 []",
        ),
    ],
)
def test_the_context_has_the_exporters_names(store, fields, text, rendered):
    assert store(event(**fields)).render(parse_template(text)) == rendered


def test_a_pod_transition_looks_like_an_event(open_history):
    asking = {"route": {"match": [{"receiver": "out", "source": "pod"}]}}
    history = open_history(STDOUT | asking, compatible=True)
    history.add(pod(meta=META))
    *_, crash = history.see(pod(container(ended(code=137)), meta=META))
    text = (
        "{{ .Type }} {{ .Reason }} {{ .Count }} {{ .Source.Component }} {{ .GetTimestampISO8601 }} "
        "{{ with .InvolvedObject }}{{ .Name }} {{ .FieldPath }} {{ .Labels }} {{ .Annotations }} "
        "{{ .Deleted }}{{ end }} {{ .Record.details.exitCode }}"
    )
    assert outgoing(history, crash).render(parse_template(text)) == (
        "Warning container_terminated 1 oarlock 2026-03-01T12:00:09.000Z "
        "web spec.containers{app} map[app:web] map[team:shop] false 137"
    )
    (deletion,) = history.delete(pod(container(ended(code=137)), meta=META))
    about = outgoing(history, deletion).event["involvedObject"]
    assert (about["deleted"], about["annotations"]) == (True, {"team": "shop"})


def test_a_gap_looks_like_an_event(history):
    history.relist("Pod")
    (gap,) = history.relist("Pod", gap="410")
    payload = outgoing(history, gap).event
    assert (payload["reason"], payload["metadata"]["uid"]) == ("changes_missed", gap.id)
    assert payload["involvedObject"] == {"kind": "Pod", "apiVersion": "v1", "deleted": False}


@pytest.mark.parametrize("sql", ["DELETE FROM extras", "UPDATE extras SET body = x'ff00'"])
def test_a_record_with_nothing_readable_beside_it_still_has_a_payload(history, sql):
    given = event(count=3, lastTimestamp=at(70))
    (record,) = history.add(given)
    history.run(lambda db: db.execute(sql))
    record.annotations = {LAST_APPLIED: "as the first release could store it"}
    given["metadata"]["creationTimestamp"] = given["firstTimestamp"]
    assert outgoing(history, record).event == exported(given, pod(), "prod")
    assert "release" not in outgoing(history, record).render(parse_template("{{ .Record }}"))


def test_a_setting_leaves_annotations_out_of_what_is_already_stored(store):
    item = store(event(), omit_annotations=("te*",))
    assert "annotations" not in item.event["involvedObject"]


@pytest.mark.parametrize(
    ("text", "fault"),
    [
        ("{{ .Reson }}", "did you mean .Reason"),
        ("{{ .InvolvedObject.Label.app }}", "did you mean .Labels"),
        ("{{ .ReportingComponent }}", "did you mean .ReportingController"),
        ("{{ with .Series }}{{ .Cont }}{{ end }}", "did you mean .Count"),
        ("{{ .Record.Node }}", "did you mean .node"),
        ("{{ .Reason | shout }}", "shout"),
    ],
)
def test_a_name_that_can_never_exist_stops_the_start(tmp_path, text, fault):
    block = f"layout:\n        a:\n          - b: |\n              fine\n              {text}\n"
    with pytest.raises(InvalidInput, match=rf"routes.yaml:8: .*layout.a\[0\].b: .*{fault}"):
        routes_from(tmp_path, f"receivers:\n  - name: out\n    stdout:\n      {block}")


@pytest.mark.parametrize(
    ("layout", "compatible", "subjects", "annotations"),
    [
        (None, False, False, False),
        (None, True, True, True),
        ({}, True, False, False),
        ({"a": "{{ .Message }} {{ .InvolvedObject.Name }}"}, True, False, False),
        ({"a": ["{{ .InvolvedObject.Labels.app }}"]}, False, True, False),
        ({"a": "{{ with .InvolvedObject }}{{ .Annotations }}{{ end }}"}, False, True, True),
        ({"a": "{{ with .Record.owner }}{{ .name }}{{ end }}"}, False, True, False),
        ({"a": "{{ toJson .ObjectMeta }}"}, False, False, True),
        ({"a": "{{ toPrettyJson . }}"}, False, True, True),
    ],
)
def test_only_what_a_receiver_is_sent_is_needed(
    tmp_path, layout, compatible, subjects, annotations
):
    file = to_all(out={"stdout": {"layout": layout}})
    needs = needs_of(routes_from(tmp_path, file, compatible=compatible))
    assert (needs.subjects, "out" in needs.annotations) == (subjects, annotations)
    omitting = routes_from(tmp_path, file | {"omitLookup": True}, compatible=compatible)
    assert not needs_of(omitting).subjects
