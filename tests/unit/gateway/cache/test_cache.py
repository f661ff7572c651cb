"""The store and the dependency index, against a model that scans everything."""

import json
import random

import pytest

from oarlock.fields import project
from oarlock.keys import POD
from oarlock.queries import Query
from oarlock.selectors import Selector
from oarlock_gateway.cache.change import Change, ObjectVersion
from oarlock_gateway.cache.dependencies import Dependencies
from oarlock_gateway.cache.store import Store
from tests.support.gateway.builders import entry

SELECTORS = ["", "", "a=1", "a in (1,2)", "a!=1", "b", "!b", "a=2,b=1", "a notin (1),b=2", "a>1"]
NODE = ("spec", "nodeName")
FIELDS = [NODE, ("status",), ("metadata", "labels", "a"), ("metadata", "labels", "b*")]


def random_pod(rng, version):
    labels = {key: rng.choice("12") for key in ("a", "b", "bb") if rng.random() < 0.6}
    metadata = {
        "namespace": rng.choice("xy"),
        "name": rng.choice("pqr"),
        "uid": rng.choice("1112"),
        "resourceVersion": str(version),
        "labels": labels,
    }
    spec = {"nodeName": rng.choice("mn")} if rng.random() < 0.7 else {}
    identity = {"apiVersion": "v1", "kind": "Pod", "metadata": metadata}
    return {**identity, "spec": spec, "status": {"phase": rng.choice("AAAB")}}


def random_query(rng):
    return Query(
        POD,
        rng.choice(["", "x", "y"]),
        rng.choice(["", "", "", "p"]),
        Selector.parse(rng.choice(SELECTORS)),
        rng.choice([None, None, (NODE, "m")]),
        tuple(rng.sample(FIELDS, rng.randrange(3))),
    )


def answer(pods, query):
    """What a reconcile learns. The version alone is not news to one that named its fields."""
    found = [pod for _, pod in sorted(pods.items()) if query.matches(pod)]
    if not query.fields:
        return found
    projected = [project(pod, query.fields) for pod in found]
    for pod in projected:
        del pod["metadata"]["resourceVersion"]
    return projected


def place(pod):
    return pod["metadata"]["namespace"], pod["metadata"]["name"]


@pytest.mark.parametrize("seed", range(20))
def test_exactly_those_whose_answer_changed_are_woken(seed):
    rng = random.Random(seed)
    store, dependencies, pods, readers = Store(POD), Dependencies(), {}, {}
    for version in range(1, 150):
        reader = rng.randrange(25)
        if reader in readers:
            dependencies.remove(readers.pop(reader), reader)
        readers[reader] = query = random_query(rng)
        dependencies.add(query, reader)
        assert [e.decode() for e in store.find(query)] == answer(pods, query._replace(fields=()))

        before, pod = dict(pods), random_pod(rng, version)
        match rng.choice(["put"] * 6 + ["remove", "remove", "relist"]):
            case "put":
                pods[place(pod)] = pod
                changes = [store.put(entry(pod), str(version))]
            case "remove":
                pods.pop(place(pod), None)
                changes = filter(None, [store.remove(*place(pod), str(version))])
            case _:
                pods = {at: p for at, p in pods.items() if rng.random() < 0.7} | {place(pod): pod}
                changes = filter(None, store.replace(map(entry, pods.values()), str(version)))
        woken = set().union(*map(dependencies.affected_by, changes))
        assert woken == {r for r, q in readers.items() if answer(before, q) != answer(pods, q)}

    for reader, query in readers.items():
        dependencies.remove(query, reader)
    assert not any(vars(dependencies).values())


def test_a_query_for_a_missing_label_looks_only_at_those_that_lack_it(monkeypatch):
    store = Store(POD)
    for number in range(100):
        labels = {} if number == 7 else {"app": "web"}
        store.put(
            entry({"metadata": {"namespace": "x", "name": str(number), "labels": labels}}), "1"
        )
    looked_at = []
    monkeypatch.setattr(ObjectVersion, "matches", lambda seen, _: looked_at.append(seen.entry.name))
    store.find(Query(POD, "x", selector=Selector.parse("!app")))
    assert looked_at == ["7"]


def test_an_event_looks_only_at_the_queries_that_it_may_affect(monkeypatch):
    dependencies = Dependencies()
    for number in range(1000):
        dependencies.add(Query(POD, "x", selector=Selector.parse(f"t=web,app={number}")), number)
    looked_at, affects = [], Change.affects
    monkeypatch.setattr(Change, "affects", lambda *args: looked_at.append(args) or affects(*args))
    pod = {"metadata": {"namespace": "x", "name": "p", "labels": {"t": "web", "app": "7"}}}
    assert dependencies.affected_by(Change(POD, None, entry(pod), "1")) == {7}
    assert len(looked_at) <= 2


@pytest.mark.parametrize(("managers", "kept"), [((), None), (("mine",), [{"manager": "mine"}])])
def test_an_entry_is_json_without_the_managed_fields_that_nobody_named(managers, kept):
    managed = [{"manager": "mine"}, {"manager": "kubectl"}]
    pod = {"metadata": {"name": "p", "managedFields": managed}, "spec": {"big": 2**63 - 1}}
    stored = json.loads(entry(pod, managers).json)
    assert stored["metadata"].get("managedFields") == kept
    assert (stored["kind"], stored["spec"]) == ("Pod", pod["spec"])
