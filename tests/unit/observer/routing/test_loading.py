"""Loading: every fault with its line, no secret, and what compatible mode lets pass."""

import pytest

from oarlock_observer.routing.loading import BadRoutes
from tests.support.observer.builders import event
from tests.support.observer.history import History
from tests.support.observer.routes import read, to_out

MANY_FAULTS = """\
cacheSize: large
recievers: []
route:
  drop:
    - {reasn: x, knid: y, message: "("}
    - minCount: many
  match:
    - receiver: pagre
receivers:
  - name: pager
    webhook:
      endpoint: nowhere
      retries: 3
      layout:
        one: "{{ shout .Message }}"
        two: |
          fine {{ .Reason }}
          broken {{ end }}
        three: {{ .Reason }}
  - name: pager
    kafka: {topic: events}
"""


def faults(text, **options):
    with pytest.raises(BadRoutes) as refusal:
        read(text, **options).result()
    return refusal.value.faults


def test_every_fault_is_reported_once_with_its_line():
    assert [(fault.line, fault.key) for fault in faults(MANY_FAULTS)] == [
        (1, "cacheSize"),
        (2, "recievers"),
        (5, "route.drop[0].reasn"),
        (5, "route.drop[0].knid"),
        (5, "route.drop[0].message"),
        (6, "route.drop[1].minCount"),
        (8, "route.match[0].receiver"),
        (12, "receivers[0].webhook.endpoint"),
        (13, "receivers[0].webhook.retries"),
        (15, "receivers[0].webhook.layout.one"),
        (18, "receivers[0].webhook.layout.two"),
        (19, "receivers[0].webhook.layout.three"),
        (20, "receivers[1].name"),
        (21, "receivers[1].kafka"),
    ]


def test_a_variable_of_several_lines_moves_no_fault():
    (fault,) = faults("clusterName: $NAME\ncacheSize: large", NAME="prod\n\n\n")
    assert fault.line == 2


@pytest.mark.parametrize(
    "sink",
    [
        "webhook: {endpoint: '$SECRET'}",
        "webhook: {endpoint: 'http://a.example', $SECRET: x}",
        "webhook: {endpoint: 'http://a.example', headers: {Authorization:Bearer hunter2222}}",
        "stdout: {layout: {a: '{{ $SECRET }}'}}",
        "opensearch: {hosts: ['http://a.example'], index: 'A$SECRET'}",
        "opensearch: {hosts: ['http://a.example'], password: *hunter2222}",
        "opensearch: {hosts: ['http://a.example'], password: !hunter2222!x y}",
        "slack: {token:hunter2222, channel: a}",
        "slack: {token hunter2222, channel: a}",
        "opensearch: {hosts: ['http://a.example'], password: $WITH_COMMA}",
    ],
)
def test_no_fault_quotes_a_secret(sink):
    found = faults(
        f"receivers:\n  - name: out\n    {sink}", SECRET="hunter2222", WITH_COMMA="a,hunter3333"
    )
    assert {fault.line for fault in found} == {3}
    assert "hunter" not in repr(found)


def test_a_name_belongs_to_the_template_that_declares_it():
    text = """
    leaderElection: {a: ${PREFIX}}
    receivers:
      - name: a
        stdout:
          layout:
            own: '{{ $team := "${PREFIX}" }}{{ $team }} $team'
            other: '{{ "$team" }}'
            loop: "{{ range $k, $v := .Labels }}{{ $k }}={{ $v }}{{ end }}"
    """
    routes, warnings = read(text, PREFIX="p", team="ops").result()
    assert {key: each.text for key, each in routes.receivers[0].stdout.layout.items()} == {
        "own": '{{ $team := "p" }}{{ $team }} ops',
        "other": '{{ "ops" }}',
        "loop": "{{ range $k, $v := .Labels }}{{ $k }}={{ $v }}{{ end }}",
    }
    assert not any("is not set" in warning for warning in warnings)


OUT = {"receiver": "out"}


@pytest.mark.parametrize(
    ("file", "key", "is_sent"),
    [
        (to_out({"match": [OUT]}) | {"cacheTTL": "1h"}, "cacheTTL", True),
        (to_out({"match": [{"reason": "*BackOff*"} | OUT]}), "route.match[0].reason", False),
        (to_out({"drop": [{"reason": "*Off"}], "match": [OUT]}), "route.drop[0].reason", True),
        (
            to_out({"match": [{"kind": "*"}], "routes": [{"match": [OUT]}]}),
            "route.match[0].kind",
            False,
        ),
        (to_out({"match": [{"level": "x"} | OUT]}), "route.match[0].level", True),
        (to_out({"drop": [{"level": "x"}], "match": [OUT]}), "route.drop[0].level", False),
        (
            to_out({"match": [{"receiver": "gone"}], "routes": [{"match": [OUT]}]}),
            "route.match[0].receiver",
            True,
        ),
        (to_out({"match": [OUT]}, stdout={"color": "x"}), "receivers[0].stdout.color", True),
        (to_out({"match": [OUT]}, stdout={}, layout={}), "receivers[0].layout", True),
    ],
    ids=[
        "an unknown top-level key",
        "a bad pattern sends nothing",
        "a bad pattern drops nothing",
        "a bad pattern keeps children from running",
        "a match rule goes on without an unknown key",
        "so does a drop rule",
        "an unknown receiver still lets children run",
        "an unknown key of a sink",
        "an unknown key of a receiver",
    ],
)
def test_what_the_exporter_runs_with_only_warns_in_its_mode(tmp_path, file, key, is_sent):
    assert [fault.key for fault in faults(file)] == [key]
    routes, (warning,) = read(file, compatible=True).result()
    assert f": {key}: " in warning
    history = History(tmp_path / "history.db", routes)
    history.add(event())
    assert len(history.backlog("out")) == is_sent
    history.database.close()


@pytest.mark.parametrize("source", ["kubelet", "*", {"component": "kubelet"}])
def test_a_source_that_the_exporter_ignored_is_ignored_in_its_mode(source):
    rule = {"source": source, "type": "Normal"}
    routes, warnings = read(to_out({"drop": [rule], "match": [rule]}), compatible=True).result()
    for each in (*routes.route.drop, *routes.route.match):
        assert (each.source, each.type.pattern) == (None, b"Normal")
    assert ["did you mean the key component?" in each for each in warnings] == [True, True]


def test_of_two_things_compatible_mode_takes_the_one_that_the_exporter_takes():
    text = """
    receivers:
      - {name: a, file: {path: /data/events}}
      - {name: a, file: {path: /data/events, maxsize: 1, maxsize: 2}}
      - {name: b, stdout: {}, webhook: {endpoint: 'http://a.example'}}
    """
    assert len(faults(text)) == 3
    routes, warnings = read(text, compatible=True).result()
    assert [(each.name, each.kind) for each in routes.receivers] == [
        ("a", "file"),
        ("b", "webhook"),
    ]
    assert (routes.receivers[0].file.maxsize, len(warnings)) == (2, 3)


@pytest.mark.parametrize("sinks", [{"kafka": {}}, {"kafka": {}, "stdout": {}}, {"splunk": {}}])
def test_a_missing_sink_is_a_fault_in_either_mode(sinks):
    for compatible in (False, True):
        (fault,) = faults(to_out({"match": [OUT]}, **sinks), compatible=compatible)
        assert next(iter(sinks)) in fault.message
