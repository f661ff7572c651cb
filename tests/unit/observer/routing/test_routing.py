"""The routes file: how it routes, and what it refuses."""

import re
from pathlib import Path

import pytest

from oarlock.errors import InvalidInput
from oarlock_observer.decide.events import subject_reference
from oarlock_observer.decide.subjects import SubjectKey
from oarlock_observer.model.records import Subject
from oarlock_observer.routing.templated import map_layout
from oarlock_observer.sinks.search_documents import index_at
from tests.support.observer.builders import event, load_routes, moment, pod, routes_from, to_all
from tests.support.observer.workloads import workload

# Every key is one that kubernetes-event-exporter reads.
EXPORTER = """
logLevel: error
logFormat: json
maxEventAgeSeconds: 60
kubeQPS: 100
kubeBurst: 500
cacheSize: 2048
metricsNamePrefix: events_
clusterName: ${CLUSTER}
omitLookup: false
leaderElection: {enabled: true, leaderElectionID: events}
route:
  drop:
    - namespace: ^scratch-
  routes:
    - match:
        - receiver: archive
    - drop:
        - type: Normal
        - reason: Unhealthy
          minCount: 5
      match:
        - kind: Pod|Deployment
          receiver: pager
        - namespace: shop
      routes:
        - match:
            - labels: {tier: ^db$}
              receiver: search
            - annotations: {owner: .+}
              receiver: pager
    - match:
        - {component: scheduler, host: "", apiVersion: v1, message: "0/[0-9]+", receiver: log}
receivers:
  - name: archive
    file: {path: $HOME/events.json, maxsize: 10, maxage: 7, maxbackups: 3, deDot: true}
  - name: pager
    webhook:
      endpoint: https://pager.example/hook
      headers:
        X-API-KEY: ${KEY}
      tls: {insecureSkipVerify: true, serverName: pager.example}
  - name: search
    elasticsearch:
      hosts: [http://search.example:9200]
      index: events
      indexFormat: "events-{2006-01-02}"
      username: # optional
      cloudID:
      useEventID: true
  - name: log
    stdout: {}
"""


@pytest.mark.parametrize(
    ("fields", "subject", "receivers"),
    [
        ({}, {}, "archive pager"),
        ({"namespace": "scratch-1"}, {}, ""),
        ({"type": "Normal"}, {}, "archive"),
        ({"type": "normal"}, {}, "archive pager"),
        ({"reason": "Unhealthy", "count": 4}, {}, "archive pager"),
        ({"reason": "Unhealthy", "count": 5}, {}, "archive"),
        ({"about": {"kind": "PodDisruptionBudget"}}, {}, "archive pager"),
        ({}, {"labels": {"tier": "db"}}, "archive pager search"),
        ({}, {"labels": {"tier": "dbx"}, "annotations": {"owner": "a"}}, "archive pager"),
        ({"namespace": "other"}, {"labels": {"tier": "db"}}, "archive pager"),
        ({"about": {"kind": "Job"}}, {"labels": {"tier": "db"}}, "archive"),
        ({"source": {"component": "scheduler"}, "message": "0/3 fit"}, {}, "archive log pager"),
    ],
    ids=[
        "siblings all run",
        "a drop stops the children",
        "a drop spares the siblings",
        "case counts",
        "under minCount",
        "at minCount",
        "patterns are not anchored",
        "children run when every rule matched",
        "two hits send once",
        "a rule sends though another fails",
        "children do not run when one rule fails",
        "every field of a rule holds",
    ],
)
def test_an_exporters_file_routes_as_it_did(open_history, fields, subject, receivers):
    history = open_history(EXPORTER)
    given = event(**fields)
    history.add(given, subjects={SubjectKey.of(subject_reference(given)): Subject(**subject)})
    backlogs = {name: len(history.backlog(name)) for name in ("archive", "log", "pager", "search")}
    assert backlogs == {name: int(name in receivers) for name in backlogs}


def test_variables_are_expanded_and_idle_keys_are_warned_of(tmp_path):
    path = tmp_path / "routes.yaml"
    path.write_text(EXPORTER)
    routes, warnings = load_routes(path, {"CLUSTER": "prod", "HOME": "/data"})
    assert (routes.cluster_name, routes.receivers[0].file.path) == ("prod", "/data/events.json")
    assert warnings[0] == f"{path}:41: ${{KEY}} is not set, so it is empty"
    assert {warning.split(": ")[1] for warning in warnings[1:]} == {
        *("logLevel", "logFormat", "maxEventAgeSeconds", "kubeQPS", "kubeBurst", "cacheSize"),
        *("metricsNamePrefix", "leaderElection", "receivers[2].elasticsearch.useEventID"),
    }


def test_name_source_and_namespace_narrow_the_routes(open_history):
    rule = {"source": "pod", "name": "^web$", "reason": "created", "receiver": "out"}
    routes = {"route": {"match": [rule]}, "receivers": [{"name": "out", "stdout": None}]}
    history = open_history(routes | {"namespace": "shop"})
    wanted, *_ = history.add(pod(), pod(name="web-2"), pod(uid="2", meta={"namespace": "other"}))
    history.add(event(reason="created"))
    assert history.backlog("out") == [wanted]


def manuals_example(index):
    manual = (Path(__file__).parents[4] / "docs/reference/routes.md").read_text()
    return re.findall(r"```yaml\n(.*?)```", manual, re.DOTALL)[index]


def test_the_manuals_example_routes_as_it_reads(open_history):
    history = open_history(manuals_example(0))
    records = history.add(pod(phase="Failed", meta={"labels": {"team": "shop"}}))
    assert (history.backlog("archive"), history.backlog("pager")) == (records, records[-1:])


def test_the_manuals_pager_gets_only_oom_kills_and_new_images(open_history):
    history = open_history(manuals_example(1))
    for name, reason in (("a", "OOMKilled"), ("b", "Error")):
        ended = {"terminated": {"exitCode": 137, "reason": reason, "containerID": name}}
        history.add(pod({"name": "app", "state": ended}, name=name))
    history.see(workload())
    history.see(workload(imagePullPolicy="Always"))
    history.see(workload(image="app:2", args=["a"], command=["b"], workingDir="/c"))
    (killed,), (changed,) = history.backlog("oom"), history.backlog("images")
    assert (killed.object.name, changed.changes[0].after) == ("a", "app:2")


@pytest.mark.parametrize(
    ("layout", "date"),
    [("__2006", "__2026"), ("01__2006_002", "03__2026_060"), ("_2006.01.02", "_2026.03.01")],
)
def test_underscores_in_an_index_s_date_stay_as_they_are(tmp_path, layout, date):
    search = {"hosts": ["http://search.example"], "indexFormat": f"k{{{layout}}}"}
    (out,) = routes_from(tmp_path, to_all(out={"opensearch": search})).receivers
    assert index_at(moment(0), out.opensearch) == f"k{date}"


def receiver(block):
    return f"receivers:\n  - name: out\n    {block}\n"


HOOK = "webhook:\n      endpoint: http://hook.example\n      "


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            "route:\n  routes:\n    - match:\n        - reason: '('",
            ":4: route.routes[0].match[0].reason: '(' is not a regular expression: missing )",
        ),
        ("route:\n  drop:\n    - labels: {a: '(?=x)'}", ":3: route.drop[0].labels.a: '(?=x)' is"),
        ("route:\n  drop:\n    - namespace: *test*", ":3: not valid YAML"),
        ("route:\n  drop:\n    - minCount: many", ":3: route.drop[0].minCount: expected a whole"),
        ("route:\n  drop:\n    - kind: [Pod, Job]", "write a choice as A|B"),
        (receiver("slack:\n      channel: #alerts"), "no value; quote one that begins with #"),
        ("route:\n  drop:\n    kind: Pod", ":2: route.drop: expected a list"),
        ("route:\n  drop:\n    -\n", ":3: route.drop[0]: expected a map of keys"),
        ("route: {}\nrecievers: []", ":2: recievers: unknown key 'recievers'; did you mean receiv"),
        ("route: {}\nroute: {}", ":2: route: this key is set twice"),
        (
            receiver("stdout: {}") + "route:\n  match:\n    - receiver: outt",
            ":6: route.match[0].receiver: unknown receiver 'outt'; did you mean out?",
        ),
        (receiver("kafka: {}"), ":3: receivers[0].kafka: Oarlock has no kafka sink; use "),
        (receiver("stdot: {}"), ":3: receivers[0].stdot: unknown key or sink 'stdot'"),
        (receiver("throttle: 1m"), ":2: receivers[0]: a receiver needs exactly one of"),
        (receiver("stdout: {layout: {a: '{{ nope }}'}}"), ":3: receivers[0].stdout.layout.a: "),
        (receiver(HOOK + "headers: {A: '{{ .Message'}"), ":5: receivers[0].webhook.headers.A"),
        (receiver(HOOK + 'headers: {A: "x\\r\\nB: y"}'), "cannot hold a control character"),
        (receiver(HOOK + "tls: {caFile: /no/ca.pem}"), "cannot load /no/ca.pem"),
        (receiver("webhook: {endpoint: hook.example}"), "endpoint: expected a URL"),
        (receiver("opensearch: {index: a}"), "give either hosts or cloudID"),
        (receiver("opensearch: {hosts: ['http://a.example'], index: A}"), "cannot be an index"),
        ("maxEventAgeSeconds: 5\nthrottlePeriod: 5", ":2: throttlePeriod: this is the old name"),
        ("route:\n  drop:\n    - kind: \xa0Pod", ":3: replace the non-breaking space"),
        ("", "must hold one YAML map"),
    ],
)
def test_a_fault_is_refused_with_its_place(tmp_path, text, message):
    with pytest.raises(InvalidInput) as refusal:
        routes_from(tmp_path, text)
    assert str(refusal.value).startswith(str(tmp_path / "routes.yaml"))
    assert message in str(refusal.value)


def test_a_layouts_numbers_and_booleans_are_sent_as_written(tmp_path):
    layout = "{a: [3, -0.5, true], b: ['3', no, 007, 1.10]}"
    (receiver,) = routes_from(
        tmp_path, f"receivers: [{{name: a, stdout: {{layout: {layout}}}}}]"
    ).receivers
    sent = map_layout(receiver.stdout.layout, lambda template: template.text, sort=False)
    assert sent == {"a": [3, -0.5, True], "b": ["3", "no", "007", "1.10"]}


@pytest.mark.parametrize(
    ("value", "levels"),
    [("x", 12), ("x" * 50_000, 3), (f"{{? {'x' * 50_000} : y}}", 3)],
    ids=["many values", "a long value", "a long key"],
)
def test_aliases_cannot_make_a_small_file_vast(tmp_path, value, levels):
    lines = [f"a{n + 1}: &a{n + 1} [{', '.join([f'*a{n}'] * 10)}]" for n in range(levels)]
    with pytest.raises(InvalidInput, match="has over 200000 values, counting aliases"):
        routes_from(tmp_path, "\n".join([f"a0: &a0 {value}", *lines]))


def test_unclosed_variables_are_read_in_one_pass(tmp_path):
    text = "${" * 200_000
    assert routes_from(tmp_path, f"clusterName: '{text}'").cluster_name == text
