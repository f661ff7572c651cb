"""What a journal keeps of one write."""

import base64
import json

import msgspec
import pytest

from oarlock import limits
from oarlock.errors import one_line
from oarlock.journal.entries import entry_of
from oarlock.objects import merge
from tests.support.journals import START, deployment, written

APP = "spec.template.spec.containers[app]"
SECRET = "hunter2-planted"
ENV = [{"name": "PASSWORD", "value": SECRET}]


def with_containers(*containers):
    return {"spec": {"template": {"spec": {"containers": list(containers)}}}}


def app(**fields):
    return with_containers({"name": "app", "image": "app:1", **fields})


def labels(**given):
    return {"metadata": {"labels": given}}


def applied(sent, before, stored):
    write = written(sent, merge(deployment(), before), verb="apply")
    write.stored = merge(deployment(), stored)
    return write


def unread(sent):
    write = written(sent)
    write.before = None
    return write


CHANGES = {
    "an image, in a list that is sent whole": (
        written(app(image="app:2", env=ENV), deployment(env=ENV)),
        [(f"{APP}.image", "changed", "app:1", "app:2")],
    ),
    "a count, beside the guards": (
        written({"metadata": {"uid": "uid-web", "resourceVersion": "1"}, "spec": {"replicas": 0}}),
        [("spec.replicas", "changed", "1", "0")],
    ),
    "resources": (
        written(
            app(resources={"limits": {"memory": "1Gi", "example.com/gpu": 1}}),
            deployment(resources={"requests": {"cpu": "1"}}),
        ),
        [
            (f"{APP}.resources.limits.memory", "added", "", "1Gi"),
            (f"{APP}.resources.limits[example.com/gpu]", "added", "", "1"),
            (f"{APP}.resources.requests.cpu", "removed", "1", ""),
        ],
    ),
    "variables and arguments have no values": (
        written(
            app(env=[{"name": "PASSWORD", "value": "x"}, {"name": "image", "value": SECRET}]),
            deployment(env=ENV, args=[SECRET]),
        ),
        [
            (f"{APP}.env[PASSWORD].value", "changed", "", ""),
            (f"{APP}.env[image]", "added", "", ""),
            (f"{APP}.args", "removed", "", ""),
        ],
    ),
    "a list whose names repeat is one field": (
        written(app(env=[*ENV, *ENV]), deployment(env=ENV)),
        [(f"{APP}.env", "changed", "", "")],
    ),
    "a key that only looks like a harmless field": (
        written({"spec": {"x.containers[app].image": SECRET, "image": SECRET}}),
        [("spec[x.containers[app].image]", "added", "", ""), ("spec.image", "added", "", "")],
    ),
    "a container comes and another goes": (
        written(with_containers({"name": "side", "env": ENV})),
        [("spec.template.spec.containers[side]", "added", "", ""), (APP, "removed", "", "")],
    ),
    "a null removes each entry": (
        written({"metadata": {"labels": None}}, merge(deployment(), labels(a="1"))),
        [("metadata.labels[a]", "removed", "", "")],
    ),
    "an apply of much that changes little": (
        applied(
            merge(deployment(env=ENV), labels(a="1")), app(env=ENV), app(env=ENV) | labels(a="1")
        ),
        [("metadata.labels[a]", "added", "", "")],
    ),
    "an apply that withdraws a label": (
        applied({"metadata": {"name": "web"}}, labels(a="1", b="2"), labels(b="2")),
        [("metadata.labels[a]", "removed", "", "")],
    ),
    "someone else's change since the read": (
        applied(labels(a="1"), {"status": {"x": 1}}, labels(a="1", b="2") | app(image="app:9")),
        [("metadata.labels[a]", "added", "", "")],
    ),
    "a count that a webhook held": (written(stored=deployment()), []),
    "an object that was not read": (
        unread(app(env=ENV) | {"metadata": {"name": "web", "labels": {"a": None}}}),
        [
            (f"{APP}.image", "set", "", "app:1"),
            (f"{APP}.env[PASSWORD].value", "set", "", ""),
            ("metadata.labels[a]", "removed", "", ""),
        ],
    ),
    "a scale, whose answer is another kind": (
        written({"spec": {"replicas": 0}}, subresource="scale", stored=None),
        [("spec.replicas", "changed", "1", "0")],
    ),
    "a status is named by its own fields": (
        written({"status": {"conditions": [{"name": "a"}], "b": {"c": 1}}}, subresource="status"),
        [("status.conditions", "added", "", ""), ("status.b", "added", "", "")],
    ),
    "a creation": (
        written(verb="create", subject=deployment(env=ENV)),
        [("spec.replicas", "added", "", "1"), (f"{APP}.image", "added", "", "app:1")],
    ),
    "a deletion": (written({}, verb="delete"), []),
}


@pytest.mark.parametrize(("write", "expected"), CHANGES.values(), ids=CHANGES)
def test_it_has_the_fields_that_changed(write, expected):
    entry = entry_of(write, START)
    assert list(map(msgspec.structs.astuple, entry.changes)) == expected
    assert SECRET not in repr(entry)


def test_past_the_limit_it_says_that_there_are_more():
    entry = entry_of(written(labels(**{f"l{n}": "x" for n in range(1000)})), START)
    assert (len(entry.changes), entry.more_changes) == (limits.CHANGES_PER_WRITE, True)


def test_a_deep_object_is_named_as_far_as_people_read():
    def nested(leaf):
        for _ in range(600):
            leaf = {"a": leaf}
        return deployment() | {"spec": leaf}

    write = written(reason=SECRET)
    write.before, write.sent, write.stored = nested({"env": ENV}), nested(2), nested(2)
    entry = entry_of(write, START)
    assert ([each.path for each in entry.changes], entry.reason) == (
        ["spec" + ".a" * 20],
        "[hidden]",
    )


@pytest.mark.parametrize(
    ("write", "routine"),
    [
        pytest.param(written({"status": {"a": 1}}, subresource="status"), True, id="status"),
        pytest.param(written({"metadata": {"annotations": {"a": "1"}}}), True, id="annotation"),
        pytest.param(written({"metadata": {"finalizers": ["a"]}}), True, id="finalizer"),
        pytest.param(written(labels(a="1")), False, id="label"),
        pytest.param(
            written(app(image="b") | {"metadata": {"finalizers": ["a"]}}), False, id="both"
        ),
        pytest.param(written({}, verb="delete"), False, id="deletion"),
    ],
)
def test_which_writes_are_routine(write, routine):
    assert entry_of(write, START).routine == routine


def secret(**fields):
    return {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "s"}, **fields}


ENCODED = base64.b64encode(f"{SECRET}\n".encode()).decode()
QUOTED = {
    "a new value": {"sent": app(env=ENV)},
    "an old value": {"before": deployment(env=ENV)},
    "a value of the key's own object": {"own_object": {"spec": {"container": {"env": ENV}}}},
    "a map of variables": {"own_object": {"spec": {"workers": [{"env": {"A": SECRET}}]}}},
    "a PodTemplate's": {"own_object": {"template": {"spec": {"containers": [{"env": ENV}]}}}},
    "an argument": {"before": deployment(args=["-p", SECRET])},
    "a flag's value": {"before": deployment(command=[f"--password={SECRET}"])},
    "a value that holds another": {"before": deployment(args=[SECRET[:7], SECRET])},
    "a Secret's data": {"before": secret(data={"a": ENCODED})},
    "a Secret's new data": {"before": secret(), "sent": {"stringData": {"a": SECRET}}},
}


@pytest.mark.parametrize("fields", QUOTED.values(), ids=QUOTED)
def test_a_reason_loses_what_it_quotes(fields):
    entry = entry_of(written(reason=f"put back {SECRET}!", **fields), START)
    assert entry.reason == "put back [hidden]!"


@pytest.mark.parametrize("quote", [json.dumps, repr, one_line, str.strip])
def test_a_reason_loses_a_value_that_an_error_has_escaped(quote):
    value = f'{SECRET}\\ "a"\tb\nc\n'
    write = written(before=deployment(args=[value]), reason=f"refused: {quote(value)}")
    assert entry_of(write, START).reason.replace('"', "").replace("'", "") == "refused: [hidden]"


def test_a_reason_keeps_names_and_short_words_and_is_one_line():
    env = [{"name": "NAME", "value": "checkout"}, {"name": "WORKERS", "value": "2"}]
    write = written(before=deployment("checkout", env=env), reason="scale checkout\nto 2\x1b")
    assert entry_of(write, START).reason == "scale checkout to 2\\x1b"


def test_a_secret_has_no_paths():
    assert entry_of(written({"data": {"key-name": ENCODED}}, secret()), START).changes == []
