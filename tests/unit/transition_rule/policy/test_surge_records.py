"""Whatever is written on pods by hand, the records made from it leave the ledger room."""

import json

import pytest

from oarlock.kube import Forbidden
from oarlock_transition_rule.model import names
from oarlock_transition_rule.model.encoding import json_size
from oarlock_transition_rule.model.ledger import read_ledger, space_for_ledger
from oarlock_transition_rule.model.policy.surge_marks import mark_of
from tests.support.transition_rule.builders import pod
from tests.support.transition_rule.surging import Surging

MARK = {"hash": "abc", "replicaSet": "cart-abc", "uid": "1", "needs": 1}


def marked(name, deployment="other", **mark):
    obj = pod(name, {names.SURGE_KEY: "db"}, {names.SURGE_KEY: json.dumps(MARK | mark)})
    owner = {"apiVersion": "apps/v1", "kind": "Deployment", "name": deployment, "uid": "2"}
    obj["metadata"]["ownerReferences"] = [owner | {"controller": True}]
    return obj


def crowded(*pods):
    """A policy with little space, on a cluster that refuses every patch of a pod at length."""

    def refuse(path, body):
        if "/pods/" in path:
            raise Forbidden(403, {"message": "no " * 200})

    world = Surging()
    world.edit_policy(metadata={"annotations": {"notes": "x" * 244_000}})
    for each in pods:
        world.h.apply(each)
    world.before_each_patch(refuse)
    return world


def test_all_records_have_room_for_their_failures():
    world = crowded(*(marked(f"marked-{n}") for n in range(30)))
    world.h.advance("130s")
    assert {bool(surge.returning and surge.failure) for surge in world.surges()} == {True}
    for n in range(8):
        world.add_deployment(f"app{n}", 1)
    refusals = [world.refusal(f"app{n}-0") for n in range(8)]
    assert "cannot surge" in refusals[0]
    assert "the ledger is full" in refusals[-1]
    assert json_size(read_ledger(world.policy())) <= space_for_ledger(world.policy())


def test_an_owner_with_an_endless_name_gets_no_record_and_keeps_out_no_other():
    world = crowded(marked("a", deployment="x" * 30_000), marked("b"))
    world.settle()
    assert [surge.pod for surge in world.surges()] == ["b"]


@pytest.mark.parametrize("mark", [{"hash": "aéb"}, {"replicaSet": "A/b"}, {"needs": 0}])
def test_a_mark_that_no_release_could_have_written_is_none(mark):
    assert mark_of(marked("a"))
    assert not mark_of(marked("a", **mark))
