"""Which records a rule gets only by asking for them."""

import pytest

from oarlock_observer.model.facts import Fact, make_record
from oarlock_observer.model.records import WRITES, Occurrence, Reference, Subject
from tests.support.observer.builders import CLUSTER, event, moment, pod
from tests.support.observer.history import History
from tests.support.observer.routes import read, to_out


def record(source, kind, **counts):
    seen = counts and Occurrence(namespace="a", name="e", uid="u", first_seen=moment(0), **counts)
    fact = Fact("why", "what", event=seen or None)
    return make_record(CLUSTER, source, Reference(kind=kind), Subject(), fact, now=moment(0))


RECORDS = {
    "first": record("event", "Pod", count=1, delta=1),
    "repeat": record("event", "Pod", count=2, delta=1),
    "pod": record("pod", "Pod"),
    "gap": record("gap", "Event"),
    "change": record("change", "Node"),
    "change-gap": record("gap", "Node"),
    "write": record("write", "Pod"),
    "write-gap": record("gap", WRITES),
}
OUT = {"receiver": "out"}


def matching(**rule):
    return {"match": [rule | OUT]}


@pytest.mark.parametrize(
    ("route", "usually", "compatibly"),
    [
        (matching(), "first repeat pod gap", "first"),
        (matching(source=".*"), "first repeat pod gap", "first"),
        (matching(source="chang"), "", ""),
        (matching(occurrences="first"), "first pod gap", "first"),
        (matching(occurrences="repeats"), "repeat", "repeat"),
        (matching(occurrences="all"), "first repeat pod gap", "first repeat"),
        (matching(minCount=2), "repeat", ""),
        (matching(source="pod|gap"), "pod gap", "pod gap"),
        (matching(source="^(change|gap)$"), "gap change change-gap", "gap change change-gap"),
        (matching(source="write"), "write", "write"),
        ({"match": [{"source": "change"}], "routes": [matching()]}, "change", "change"),
        ({"match": [{"source": "change"}, OUT]}, "first repeat pod gap", "first"),
        (
            {"drop": [{"source": "write", "name": "x"}], **matching()},
            "first repeat pod gap",
            "first",
        ),
        ({"drop": [{"occurrences": "repeats"}], **matching()}, "first pod gap", "first"),
    ],
    ids=[
        "a rule that asks for nothing",
        "a wildcard does not ask",
        "nor does part of the word",
        "first occurrences",
        "repeats",
        "all occurrences",
        "a least count does not ask for repeats",
        "transitions and gaps",
        "changes with their gaps",
        "writes without theirs",
        "a route asks for its children",
        "a rule does not ask for the one beside it",
        "a drop does not ask",
        "repeats can be dropped",
    ],
)
def test_a_receiver_gets_what_was_asked_for(route, usually, compatibly):
    for compatible, wanted in ((False, usually), (True, compatibly)):
        routes, _ = read(to_out(route), compatible=compatible).result()
        got = [name for name, each in RECORDS.items() if routes.receivers_of(each, {})]
        assert got == wanted.split()


@pytest.fixture
def sent(tmp_path):
    """The Events, as name and count, that a route sends out of these objects."""
    histories = []

    def run(route, *objects, compatible):
        routes, _ = read(to_out(route), compatible=compatible).result()
        histories.append(history := History(tmp_path / f"{len(histories)}.db", routes))
        for obj in objects:
            history.add(obj)
        return [(each.event.name, each.event.count) for each in history.backlog("out")]

    yield run
    for history in histories:
        history.database.close()


def test_an_event_is_first_for_as_long_as_its_uid_is_new(sent):
    versions = [event(count=3), event(count=4), event(uid="after it expired", count=5)]
    wanted = [("web.1", 3), ("web.1", 5)]
    assert sent(matching(), pod(), *versions, compatible=True) == wanted
    assert sent(matching(occurrences="first"), *versions, compatible=False) == wanted


@pytest.mark.parametrize("rule", [{"minCount": 1}, {"component": "kubelet"}])
def test_a_rule_sees_no_more_of_a_new_style_event_than_the_exporter_did(sent, rule):
    new_style = event("new", count=None, source={}, reportingComponent="kubelet")
    events = [event("old"), new_style]
    assert sent(matching(**rule), *events, compatible=True) == [("old", 1)]
    assert sent(matching(**rule), *events, compatible=False) == [("old", 1), ("new", 1)]
