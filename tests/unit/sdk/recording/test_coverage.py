"""Which reads follow from which."""

import itertools

import pytest

from oarlock import Kind
from oarlock.fields import paths, project
from oarlock.keys import HPA, POD
from oarlock.queries import Query
from oarlock.recording.coverage import derive
from oarlock.selectors import Selector

NODE = ("spec", "nodeName")


def pod(namespace, name, node, **labels):
    metadata = {"namespace": namespace, "name": name, "labels": labels}
    return {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": {"nodeName": node}}


PODS = [
    pod("bank", "a", "n1", app="web"),
    pod("shop", "a", "n1", app="web", tier="front"),
    pod("shop", "b", "n2", app="web"),
    pod("shop", "c", "n1", app="db"),
]


def query(namespace="shop", name="", selector="", where=None, fields=(), kind=POD):
    return Query(kind, namespace, name, Selector.parse(selector), where, paths(fields))


def truth(asked):
    """As the live reader answers: a get with no namespace finds no pod."""
    found = [p for p in PODS if asked.matches(p) and (asked.namespace or not asked.name)]
    return [project(p, asked.fields) for p in found] if asked.fields else found


def test_a_derived_answer_is_always_the_true_one():
    namespaces = ("", "shop", "bank")
    fields = ((), ["spec"], [NODE], ["metadata.labels"], ["metadata.labels.a*"], ["kind"])
    selectors = ("", "app=web", "app=web,tier", "!tier")
    lists = itertools.product(namespaces, [""], selectors, (None, (NODE, "n1")), fields)
    gets = itertools.product(namespaces, ("a", "c", "absent"), [""], [None], fields)
    queries = [query(*each) for each in (*lists, *gets)]
    derived = 0
    for recorded in queries:
        objects = truth(recorded)
        assert derive(recorded, recorded, objects) == objects
        for asked in queries:
            if (answer := derive(asked, recorded, objects)) is not None:
                assert answer == truth(asked), (recorded, asked)
                derived += 1
    assert derived > 10 * len(queries)


@pytest.mark.parametrize(
    ("recorded", "asked", "follows"),
    [
        pytest.param(query(), query(name="absent"), True, id="absence from a whole list"),
        pytest.param(query(selector="app=web"), query(name="a"), True, id="presence in any list"),
        pytest.param(query(selector="app=web"), query(name="c"), False, id="absence from a part"),
        pytest.param(query(""), query(selector="tier"), True, id="a narrower list"),
        pytest.param(query(), query(""), False, id="more namespaces"),
        pytest.param(query(name="a"), query(), False, id="a list from a get"),
        pytest.param(query(fields=["spec"]), query(fields=[NODE]), True, id="fewer fields"),
        pytest.param(query(fields=[NODE]), query(fields=["spec"]), False, id="more fields"),
        pytest.param(query(fields=["spec"]), query(selector="tier"), False, id="unread labels"),
        pytest.param(query(), query(kind=HPA), False, id="another kind"),
    ],
)
def test_what_follows(recorded, asked, follows):
    assert (derive(asked, recorded, truth(recorded)) is not None) == follows


def test_another_version_may_have_other_fields():
    older = Kind(HPA.name, HPA.group, "v1")
    assert derive(query(kind=HPA), query(kind=HPA), []) == []
    assert derive(query(kind=older), query(kind=HPA), []) is None
