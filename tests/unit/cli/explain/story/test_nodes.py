"""A node's story, which has the pods of many workloads and namespaces."""

import pytest

from tests.support.cli.stories import condition, drawn, killed, pods

NODE = "/Node/node-1"
EVICTING = {"message": "Eviction API: evicting"}


@pytest.fixture(autouse=True)
def _wide(monkeypatch):
    monkeypatch.setenv("COLUMNS", "200")


def moved_to(namespace, records):
    for each in records:
        each.object.namespace, each.object.uid = namespace, f"{namespace}-{each.object.uid}"
    return records


def evicted(minute, names):
    records = pods(minute, "evicted", names, True, by="API", **EVICTING)
    for each in records:
        each.message = "Pod was evicted by the API"
    return pods(minute, "disrupted", names, True, **EVICTING) + records


def lines_of(page):
    return [line[10:] for line in page.text().plain.splitlines() if line[:2].isdecimal()]


def test_a_drain_of_many_workloads_is_one_finding_and_hides_no_other():
    names = " ".join(f"app{number}-a-1" for number in range(20))
    drain = evicted(11, names) + moved_to("bank", evicted(11, "db-0"))
    _, summary = drawn(condition(10, "node-1", "False"), drain, key=NODE)
    assert summary == [
        "node/node-1 NotReady from 10:10",
        "from 10:11, 21 pods in shop and bank evicted by the API",
    ]


def test_an_eviction_takes_one_line():
    page, _ = drawn(evicted(11, "db-0"), key=NODE)
    assert lines_of(page) == ["pod/db-0 in shop: evicted by the API"]


def test_pods_of_one_name_in_two_namespaces_are_told_apart():
    page, summary = drawn(killed(10, "db-0"), moved_to("bank", killed(11, "db-0")), key=NODE)
    assert summary == [
        "at 10:10, pod/db-0 in shop OOMKilled at 256Mi",
        "at 10:11, pod/db-0 in bank OOMKilled at 256Mi",
    ]
    assert lines_of(page) == [
        "pod/db-0 in shop: container app OOMKilled at 256Mi",
        "pod/db-0 in bank: container app OOMKilled at 256Mi",
    ]
