"""What `oarlock routes test` counts, shows and sends."""

import json
import random
from datetime import timedelta

import pytest
import yaml

from oarlock.errors import InvalidInput
from oarlock_observer.store import extras, outbox
from tests.support.observer.builders import at, event, moment, to_all
from tests.support.observer.routes import ask, source, to_out


def over(file, *events, **request):
    given = source(yaml.safe_dump({"kind": "List", "items": list(events)}), "events.yaml")
    return ask(file, over="sample", events=given, **request)


@pytest.mark.parametrize("seed", range(3))
def test_a_throttle_is_counted_as_the_observer_applies_it(open_history, seed):
    file, window = to_all(out={"stdout": {}, "throttle": "1m"}), timedelta(minutes=1)
    history, chance = open_history(file), random.Random(seed)

    def end_windows(db, until):
        while (end := outbox.next_window_end(db, "out")) and end <= until:
            outbox.end_windows(db, "out", window, end)

    for count in range(1, 41):
        history.now += timedelta(seconds=chance.choice([1, 10, 30, 150]))
        history.run(lambda db: end_windows(db, history.now))
        history.add(event(chance.choice("ab"), count=count))
    history.run(lambda db: end_windows(db, history.now + 10 * window))

    stored = map(extras.Stored, history.find())
    (out,) = ask(file, stored, over="history", examples=100)["receivers"]
    sent = {record.id for record in history.backlog("out")}
    assert {example["id"] for example in out["examples"]} == sent
    assert (out["matched"], out["records"], out["throttled"]) == (40, len(sent), 40 - len(sent))
    assert out["throttled"] > 0


def test_each_receiver_has_its_counts_and_its_latest_body():
    file = {
        "route": {"match": [{"type": "Warning", "labels": {"team": "db"}, "receiver": "pager"}]},
        "receivers": [
            {"name": "pager", "stdout": {"layout": {"text": "{{ .Name }} {{ .Series.Count }}"}}},
            {"name": "idle", "stdout": {}},
        ],
    }

    def series(name, seconds, **fields):
        seen = {"count": 2, "lastObservedTime": at(seconds)}
        return event(name, about={"labels": {"team": "db"}}, **{"series": seen} | fields)

    answer = over(
        file,
        series("late", 7300),
        series("early", 10, reason="Unhealthy"),
        series("soon", 20),
        series("no series", 30, series=None),
        series("normal", 40, type="Normal"),
        event("of another team"),
    )
    pager, idle = answer["receivers"]
    assert (answer["records"], answer["unrouted"], idle["matched"]) == (6, 2, 0)
    assert (pager["matched"], pager["records"], pager["deadLetters"]) == (4, 3, 1)
    assert pager["reasons"] == {"BackOff": 2, "Unhealthy": 1}
    assert pager["busiestHour"]["records"] == 2
    assert [example["body"] for example in pager["examples"]] == ['{"text":"late 2"}']
    assert list(pager["templateErrors"].values()) == [1]


@pytest.mark.parametrize(
    ("rule", "about", "is_said"),
    [
        ({"labels": {"team": "db"}}, {}, True),
        ({"labels": {"team": "db"}}, {"labels": {"team": "shop"}}, False),
        ({"type": "Warning"}, {}, False),
    ],
)
def test_it_says_when_the_events_lack_the_labels_that_a_rule_needs(rule, about, is_said):
    answer = over(to_out({"drop": [rule], "match": [{"receiver": "out"}]}), event(about=about))
    assert ["lack their subjects' labels" in each for each in answer["limits"]] == [True] * is_said


def test_no_secret_is_shown_and_nothing_is_sent_unasked(endpoint):
    layout = {"routing_key": "written-secret", "auth": "$KEY", "text": "{{ .Reason }}"}
    layout["credentials"] = {"value": "nested-secret"}
    webhook = {"endpoint": f"{endpoint.url}/path-secret", "headers": {"A": "header-secret"}}
    file = yaml.safe_dump(to_all(out={"webhook": webhook | {"layout": layout}}))
    request = {"over": "sample", "exporter": True, "environ": {"KEY": 'env<"secret'}}

    answer = ask(file, **request)
    body = json.loads(answer["receivers"][0]["examples"][0]["body"])
    assert body.pop("credentials") == {"value": "…"}
    assert body == {"routing_key": "…", "auth": "${KEY}", "text": "BackOff"}
    assert "secret" not in json.dumps(answer)
    assert endpoint.requests == []

    endpoint.script = [200, {"status": 400, "text": "bad written-secret"}]
    assert ask(file, send=True, **request)["receivers"][0]["sent"]["delivered"] == 1
    assert [each.json["auth"] for each in endpoint.requests] == ['env<"secret']
    refused = ask(file, send=True, **request)
    assert "400" in refused["receivers"][0]["sent"]["problem"]
    assert "secret" not in json.dumps(refused)


def test_a_receiver_that_cannot_be_used_from_here_is_shown_but_not_sent_to(endpoint, tmp_path):
    file = to_all(
        unset={"webhook": {"endpoint": endpoint.url, "headers": {"A": "$KEY"}}},
        tls={"webhook": {"endpoint": endpoint.url, "tls": {"caFile": str(tmp_path / "ca.pem")}}},
        file={"file": {"path": str(tmp_path / "events")}},
    )
    unset, tls, local = ask(file, over="sample", send=True)["receivers"]
    assert all(each["examples"] for each in (unset, tls, local))
    assert "not set here" in unset["sent"]["problem"]
    assert "TLS files" in tls["sent"]["problem"]
    assert "only where it runs" in local["sent"]["skipped"]
    assert (endpoint.requests, list(tmp_path.iterdir())) == ([], [])


def test_an_event_needs_only_its_subject_and_may_have_either_shape():
    text = f"""
    regarding: {{kind: Node, name: node-1}}
    note: gone
    eventTime: {moment(5):%Y-%m-%dT%H:%M:%S.%fZ}
    """
    file = to_all(out={"stdout": {"layout": {"a": "{{ .InvolvedObject.Name }} {{ .Message }}"}}})
    (out,) = ask(file, over="sample", events=source(text))["receivers"]
    assert (out["examples"][0]["body"], out["examples"][0]["time"]) == (
        '{"a":"node-1 gone"}',
        at(5),
    )


@pytest.mark.parametrize(
    ("request_", "words"),
    [
        ({"events": source("kind: Pod")}, "holds no Event"),
        ({"events": source("a: [")}, "not valid YAML"),
        ({"events": source("involvedObject: {name: a}\ncount: many")}, "Event number 1"),
        ({"receiver": "outt"}, "did you mean out"),
    ],
)
def test_a_request_that_cannot_be_run_names_the_cause(request_, words):
    with pytest.raises(InvalidInput, match=words):
        ask(to_out({}), over="sample", **request_)
