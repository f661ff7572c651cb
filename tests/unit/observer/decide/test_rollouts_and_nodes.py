"""What the status of a workload or a node shows."""

import itertools

import pytest

from tests.support.observer.builders import at, cond, moment, reasons
from tests.support.observer.versions import last_facts, observe
from tests.support.observer.workloads import (
    node,
    workload,
)

REVISION = "deployment.kubernetes.io/revision"


def rollout(number, present, updated, available, progress="", seconds=0, observed=None):
    """A Deployment of 2 replicas, at this generation and revision."""
    counts = {"replicas": present, "updatedReplicas": updated, "availableReplicas": available}
    state = {"type": "Progressing", "reason": progress, "lastUpdateTime": at(seconds)}
    status = counts | {"observedGeneration": observed or number, "conditions": [state]}
    meta = {"generation": number, "annotations": {REVISION: str(observed or number)}}
    return workload(image=f"app:{number}", meta=meta, status=status)


DONE, MOVING, STUCK = "NewReplicaSetAvailable", "ReplicaSetUpdated", "ProgressDeadlineExceeded"
SETTLED = rollout(1, 2, 2, 2, DONE)

ROLLOUTS = {
    "one that ended long ago": ([SETTLED], []),
    "a pod that comes back": ([rollout(1, 2, 2, 1, DONE), SETTLED], []),
    "one that was under way": ([rollout(1, 2, 2, 1, MOVING), SETTLED], ["rollout_complete"]),
    "a status that is from before": ([SETTLED, rollout(2, 2, 2, 2, DONE, observed=1)], ["changed"]),
    "an old pod is left": ([SETTLED, rollout(2, 3, 2, 3, MOVING)], ["changed"]),
    "it ends once": (
        [
            SETTLED,
            rollout(2, 2, 2, 2, DONE, 9),
            rollout(2, 2, 2, 1, DONE, 9),
            rollout(2, 2, 2, 2, DONE, 9),
        ],
        ["changed", "rollout_complete"],
    ),
    "a stall lingers into the rollback": (
        [
            SETTLED,
            rollout(2, 3, 1, 2, STUCK, 5),
            rollout(3, 3, 1, 2, STUCK, 5),
            rollout(3, 2, 2, 2, DONE, 9),
        ],
        ["changed", "rollout_stalled", "changed", "rollout_complete"],
    ),
}


@pytest.mark.parametrize(("versions", "expected"), ROLLOUTS.values(), ids=ROLLOUTS)
def test_rollouts(versions, expected):
    _, facts = observe(*versions, backfilled=[0])
    assert reasons(itertools.chain(*facts)) == ["created", *expected]


def ready(status, seconds, *others, **spec):
    return node(cond("Ready", status, seconds), *others, **spec)


UP = ready("True", 1, cond("DiskPressure", "False", 1))

NODES = {
    "it falls silent": (
        [UP, ready("Unknown", 5, cond("DiskPressure", "Unknown", 5))],
        [("Warning", "Node's condition Ready is Unknown", moment(5))],
    ),
    "it comes back": (
        [
            UP,
            ready("Unknown", 5, cond("DiskPressure", "Unknown", 5)),
            ready("True", 9, cond("DiskPressure", "False", 9)),
        ],
        [("Normal", "Node's condition Ready is True", moment(9))],
    ),
    "pressure": (
        [UP, ready("True", 1, cond("DiskPressure", "True", 5, "Full"))],
        [("Warning", "Node's condition DiskPressure is True: Full", moment(5))],
    ),
    "a new condition that is healthy": ([UP, ready("True", 1, cond("KernelReady", "True", 5))], []),
    "one that is healthy if true": ([UP, ready("True", 1, cond("EtcdIsVoter", "True", 5))], []),
    "a cordon": (
        [UP, ready("True", 1, unschedulable=True)],
        [("Normal", "Node was cordoned", None)],
    ),
    "its end": (
        [ready("True", 1, unschedulable=True), UP],
        [("Normal", "Node was uncordoned", None)],
    ),
}


@pytest.mark.parametrize(("versions", "expected"), NODES.values(), ids=NODES)
def test_nodes(versions, expected):
    assert [(fact.type, fact.message, fact.time) for fact in last_facts(*versions)] == expected


def test_a_node_that_was_down_within_a_gap_says_so():
    (fact,) = last_facts(UP, ready("True", 50), backfilled=[1])
    assert (fact.details["missedFlap"], fact.time) == (True, moment(50))


def test_flaps_within_one_second_are_told_apart():
    _, facts = observe(*(ready(status, 1) for status in ("False", "True", "False", "True")))
    assert len({fact.discriminator for fact in itertools.chain(*facts)}) == 5
