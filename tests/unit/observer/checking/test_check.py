"""What `oarlock routes check` finds, and where."""

import base64
import json
import textwrap

import pytest
import yaml

from oarlock.errors import InvalidInput
from oarlock_observer.model.extras import LAST_APPLIED
from tests.support.observer.routes import ask, found, to_out

OUT = {"receiver": "out"}
UNREACHED = "nothing reaches the receiver 'out'"


def matching(**rule):
    return {"match": [rule | OUT]}


@pytest.mark.parametrize(
    ("route", "wanted"),
    [
        (matching(type="warning"), ["case counts, so write Warning", UNREACHED]),
        (matching(source="kubelet"), ["a source is one of pod, event", UNREACHED]),
        (matching(source="chang"), ["sources that no rule names in full", UNREACHED]),
        (matching(kind="Node|pods"), ["'pods' never matches: it is spelt Pod"]),
        (matching(reason="CrashLoopBackOff"), ["use reason: BackOff"]),
        (matching(reason="BackOff|rollout_stalled"), ["it needs a rule with source: change"]),
        (matching(reason="not_ready", source="change"), ["it needs a rule with source: pod"]),
        (matching(reason="container_terminated"), []),
        ({"match": [{"source": "change"}], "routes": [matching(reason="cordoned")]}, []),
        ({"match": [{"source": "$A"}], "routes": [matching(reason="cordoned")]}, []),
        (matching(namespace="!kube-system"), ["cannot be negated"]),
        (matching(namespace="shop, blog"), ["separate choices with |"]),
        (matching(minCount=5, occurrences="first"), ["seldom matches"]),
        ({}, ["no match rule names it"]),
        ({"drop": [{}], "routes": [matching()]}, ["dropped by route.drop[0]", UNREACHED]),
        ({"drop": [{"namespace": ".*"}], **matching()}, ["dropped by", UNREACHED]),
        ({"drop": [OUT]}, ["has no effect", "put this under match", UNREACHED]),
        (
            {"drop": [{"type": "Normal"}, {"type": "Warning"}], **matching()},
            ["route.drop[0] and route.drop[1]", UNREACHED],
        ),
        ({"drop": [{"kind": "Job"}], **matching(kind="Job", reason="x")}, ["dropped", UNREACHED]),
        (
            {"match": [{"type": "Normal"}], "routes": [matching(type="Warning")]},
            ["both it and the rules above it", UNREACHED],
        ),
        ({"routes": [{"drop": [{"type": "Normal"}]}, matching()]}, ["not for those beside it"]),
        ({"match": [{"namespace": "shop"}, OUT]}, ["does not narrow the rules beside it"]),
        ({"drop": [{"kind": "Job", "reason": "x"}], **matching(kind="Job")}, []),
        ({"drop": [{"type": "Normal"}], **matching(type="(?i)warning", minCount=5)}, []),
        (matching(reason="^(Failed|failed|BackOff)$", kind="Widget", namespace="kube-.*"), []),
        ({"match": [{"source": "change"}], "routes": [matching(kind="Node")]}, []),
        ({"drop": [{"namespace": "$A"}], **matching(namespace="$B", type="$C")}, []),
    ],
    ids=lambda value: json.dumps(value) if isinstance(value, dict) else "",
)
def test_what_will_never_work_is_a_warning(route, wanted):
    answer = ask(to_out(route))
    assert answer["loads"]
    warnings = found(answer)
    assert len(warnings) == len(wanted), warnings
    assert all(words in warning for words, warning in zip(wanted, warnings, strict=True)), warnings


@pytest.mark.parametrize(
    ("file", "wanted"),
    [
        (to_out(matching(reason="*BackOff*")), ["write '^.*BackOff.*$'", UNREACHED]),
        (to_out({"drop": [{"name": "a"}], **matching()}), ["more is sent than before"]),
        (to_out(matching(name="a", source="$UNSET")), []),
        (to_out(matching(reason="container_terminated")), ["it needs a rule with source: pod"]),
        (to_out(matching(reason="container_terminated", source="pod")), []),
        (to_out(matching(source="changes")), ["did you mean change?"]),
        (to_out(matching(minCount=5)), ["occurrences: all"]),
        (to_out(matching(minCount=5, occurrences="all")), []),
        (to_out(matching(labels={"a": "b"})) | {"omitLookup": True}, ["omitLookup"]),
        (to_out(matching(), stdout={"layout": {}}), ["sends {} for each Event"]),
        (to_out(matching(), stdout={"layout": {"a": "{{`{{ .Type }}`}}"}}), ["escaped for Helm"]),
        (to_out(matching(), slack={"channel": "a", "message": "b"}), ["token: it is empty"]),
        ({"logLevel": "debug"}, ["there are none"]),
    ],
)
def test_what_never_worked_in_the_exporter(file, wanted):
    answer = ask(file, exporter=True)
    assert answer["loads"]
    warnings = found(answer)
    assert len(warnings) == len(wanted), warnings
    assert all(words in warning for words, warning in zip(wanted, warnings, strict=True)), warnings


def test_faults_hide_no_warning_and_cause_none():
    text = """
    route:
      drop: [{reasn: x}, {reason: "*x"}]
      match: [{type: normal, receiver: a}, {receiver: b}]
    receivers:
      - {name: a, stdout: {}}
      - {name: b, kafka: {}}
    """
    answer = ask(text)
    assert [(each["level"], each["key"]) for each in answer["findings"]] == [
        ("error", "route.drop[0].reasn"),
        ("error", "route.drop[1].reason"),
        ("warning", "route.match[0].type"),
        ("warning", "receivers[0]"),
        ("error", "receivers[1].kafka"),
    ]
    assert (answer["loads"], answer["loadsAsExporter"]) == (False, False)


@pytest.mark.parametrize(
    "sink",
    [
        "webhook: {endpoint: ${URL}, timeout: $WAIT, headers: {A: Bearer $KEY}}",
        "webhook: {endpoint: 'https://${HOST}:${PORT}/a', tls: {caFile: /no/such/ca.pem}}",
        "elasticsearch: {cloudID: $CLOUD, apiKey: $KEY, index: events-$ENV, deDot: $DOTS}",
        "opensearch: {hosts: $HOSTS}",
        "otlp: {endpoint: $URL, encoding: $ENCODING}",
        "syslog: {network: $NETWORK, address: $ADDRESS}",
        "opsgenie: {apiKey: $KEY, URL: $HOST, priority: $PRIORITY, message: a}",
        "slack: {token: $TOKEN, channel: $CHANNEL, message: '{{ add .Count $N }}'}",
        "file: {path: $DIR/events, maxsize: $SIZE}",
        pytest.param(f"file: {{path: /{'a' * 300}/events}}", id="a path that cannot be looked at"),
    ],
)
def test_what_a_laptop_lacks_is_no_fault(sink):
    answer = ask(f"route: {{match: [receiver: out]}}\nreceivers:\n  - name: out\n    {sink}")
    assert found(answer) == []
    assert all("is not set here" in note for note in found(answer, "note"))


@pytest.mark.parametrize(
    "sink", ["webhook: {endpoint: hooks.example/$PATH}", "stdout: {layout: {a: '$A {{ end }}'}}"]
)
def test_a_fault_beside_an_unset_variable_is_still_one(sink):
    assert len(found(ask(f"receivers:\n  - name: out\n    {sink}"), "error")) == 1


ROUTES = """\
route:
  match:
    - receiver: out
receivers:
  - name: out
    webhook:
      endpoint: nowhere
"""
ALERTMANAGER = "route:\n  group_by: [job]\nreceivers:\n  - name: a\n"
SECRET = f"kind: Secret\ndata:\n  routes.yaml: {base64.b64encode(ROUTES.encode()).decode()}"


def under(head, text=ROUTES):
    depth = len(head.split("\n")[-1]) - len(head.split("\n")[-1].lstrip(" -")) + 2
    return f"{head}\n{textwrap.indent(text, ' ' * depth)}"


CONFIG_MAP = under("kind: ConfigMap\ndata:\n  config.yaml: |")
APPLIED = json.dumps({"data": {"config.yaml": "receivers: [{name: old}]"}})


@pytest.mark.parametrize(
    "text",
    [
        ROUTES,
        CONFIG_MAP,
        f"kind: Namespace\n---\n{CONFIG_MAP}---\nkind: Deployment\n---\n",
        under("kind: ConfigMap\ndata:\n  a.yaml: |", ALERTMANAGER) + f"---\n{CONFIG_MAP}",
        under("kind: List\nitems:\n- kind: ConfigMap\n  data:\n    config.yaml: |-"),
        under("replicaCount: 1\nconfig:") + "rbac: {create: true}",
        under("# values\nconfig: |"),
        under("exporter:\n  image: a\n  config:"),
        under("components: [observer]\nobserver:\n  routes: |"),
        under("kind: Application\nspec:\n  helm:\n    values: |", under("config:")),
        f"metadata:\n  name: {{{{ .Release.Name }}}}\n{CONFIG_MAP}",
        f"metadata:\n  annotations:\n    {LAST_APPLIED}: '{APPLIED}'\n{CONFIG_MAP}",
    ],
    ids=[
        "the file itself",
        "a ConfigMap",
        "one of several documents",
        "beside Alertmanager's file",
        "a list from kubectl",
        "values with a map",
        "values with a text",
        "a subchart's values",
        "Oarlock's values",
        "values as text in a manifest",
        "a chart's template",
        "beside the copy that kubectl apply keeps",
    ],
)
def test_a_fault_has_the_line_of_the_file_that_holds_the_routes(text):
    (finding,) = ask(text)["findings"]
    assert (finding["file"], finding["key"]) == ("f", "receivers[0].webhook.endpoint")
    assert text.split("\n")[finding["line"] - 1].strip() == "endpoint: nowhere"


@pytest.mark.parametrize(
    ("text", "name"),
    [
        (SECRET, "f[routes.yaml]"),
        (json.dumps({"kind": "ConfigMap", "data": {"config.yaml": ROUTES}}), "f[config.yaml]"),
    ],
)
def test_routes_on_one_line_have_lines_of_their_own(text, name):
    (finding,) = ask(text)["findings"]
    assert (finding["file"], finding["line"]) == (name, 7)


def test_values_can_use_an_anchor_from_outside_the_routes():
    text = under("url: &url http://a.example\nconfig:", ROUTES.replace("nowhere", "*url"))
    assert ask(text)["findings"] == []


def test_oarlocks_values_choose_the_mode():
    routes = yaml.safe_dump(to_out(matching()) | {"cacheTTL": "1h"})
    plain = ask({"observer": {"routes": routes}})
    assert (plain["loads"], plain["loadsAsExporter"]) == (False, True)
    assert ask({"observer": {"routes": routes, "settings": {"exporter-compatible": True}}})["loads"]


def test_a_manifest_with_no_routes_is_refused():
    with pytest.raises(InvalidInput, match="holds no routes file"):
        ask("kind: Deployment\nspec: {}")
