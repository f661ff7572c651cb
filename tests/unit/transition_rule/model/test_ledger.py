"""The ledger's stored format, which replicas of different releases share."""

import msgspec

from oarlock_transition_rule.model.ledger import Entry, Headcount, Ledger, Task, Workload

STORED = (
    '{"entries":[{"uid":"u1","since":1,"stage":"PostCheck","marks":["m"],"requests":{"r":2},'
    '"passes":{"b":"slot"},"held":3,"reported":true,"task":"k","lingers":true,'
    '"by_controller":true,"acts_until":4}],'
    '"tasks":[{"claim":"k","rule":"hook","digest":"d","state":"resting","runner":"one",'
    '"begin":1.5,"last":2.5,"due":3.5,"id":"t","message":"no","trace":"x","refused":true,'
    '"failures":2,"approved":["a"],"unapproved":["b"]}],'
    '"workloads":[{"kind":"Pool","name":"w","uid":"u0","api_version":"example.test/v1"}],'
    '"headcounts":[{"workload":{"kind":"Pool","name":"w","uid":"u0",'
    '"api_version":"example.test/v1"},"pods":3,"until":5}],'
    '"held_rollouts":["web"]}'
)


def test_every_field_keeps_its_key_and_its_place():
    entry = Entry(
        uid="u1",
        since=1,
        stage="PostCheck",
        marks=["m"],
        requests={"r": 2},
        passes={"b": "slot"},
        slot_since=3,
        long_hold_reported=True,
        task_key="k",
        extendable=True,
        deleted_by_controller=True,
        acts_until=4,
    )
    task = Task(
        key="k",
        rule="hook",
        rule_digest="d",
        state="resting",
        replica="one",
        began_at=1.5,
        updated_at=2.5,
        due_at=3.5,
        id="t",
        message="no",
        trace="x",
        refused=True,
        failures=2,
        approved=["a"],
        unapproved=["b"],
    )
    workload = Workload("Pool", "w", "u0", "example.test/v1")
    ledger = Ledger(
        entries=[entry],
        tasks=[task],
        workloads=[workload],
        headcounts=[Headcount(workload, pods=3, until=5)],
        held_rollouts=["web"],
    )
    assert msgspec.json.encode(ledger).decode() == STORED
    assert msgspec.json.decode(STORED, type=Ledger) == ledger


def test_defaults_are_left_out():
    assert msgspec.json.encode(Ledger()) == b"{}"
    assert msgspec.json.encode(Entry("u1", 1)) == b'{"uid":"u1","since":1}'
