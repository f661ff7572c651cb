"""A pod's states and marks, from its records. Times are seconds, and the period is 100 to 200."""

import pytest

from oarlock.v1 import observer_pb2 as pb
from oarlock_observer.decide import lanes
from oarlock_observer.decide.lanes import MarkType, State
from oarlock_observer.model.steps import Step
from oarlock_observer.model.summaries import PodSummary

SECOND = 1_000_000
UP = "10 created, 11 scheduled, 12 container_started, 15 ready"


def steps(text):
    """`!` is a warning, `?` is backfilled, `*` is notable, and `/x` names a container."""
    found = []
    for seq, each in enumerate(filter(None, text.split(", ")), 1):
        time, word = each.split()
        name, _, container = word.rstrip("!?*").partition("/")
        source, reason = (name, "") if name in ("event", "change", "write") else ("pod", name)
        flags = ("!" in word, "*" in word, "?" in word)
        found.append(
            Step(seq, int(float(time) * SECOND), source, reason, container, *flags, 1, seq)
        )
    return found


def told(text, shortest=0, **living):
    summary = PodSummary("shop", "web", "uid", **{"scheduled": True} | living) if living else None
    found = lanes.spans(steps(text), summary, 100 * SECOND, 200 * SECOND, shortest * SECOND)
    return ", ".join(
        f"{s.state.name.lower()} {s.start / SECOND:g}-{s.end / SECOND:g}" for s in found
    )


SPANS = {
    "began before and is quiet": (UP, "ready 100-200"),
    "starts": (
        "110 created, 111 scheduled, 120 container_started, 130 ready",
        "pending 110-120, running 120-130, ready 130-200",
    ),
    "is deleted": (
        f"{UP}, 150 terminating, 155 not_ready, 155 failed!, 160 deleted",
        "ready 100-150, terminating 150-160",
    ),
    "was deleted before": (f"{UP}, 50 terminating, 60 deleted", ""),
    "is deleted after": (f"{UP}, 250 terminating, 260 deleted", "ready 100-200"),
    "vanishes in a gap": (f"{UP}, 170 deleted?", "ready 100-170"),
    "crashes and recovers": (
        f"{UP}, 120 container_terminated!, 120 not_ready!, 140 container_started, 145 ready",
        "ready 100-120, failed 120-140, running 140-145, ready 145-200",
    ),
    "was already crashing": (f"{UP}, 50 not_ready!, 51 container_waiting!", "failed 100-200"),
    "one container fails while another starts": (
        "110 created, 120 container_waiting/a!, 130 container_started/b",
        "pending 110-120, failed 120-200",
    ),
    "a debug container fails": (f"{UP}, 120 container_waiting/debug!", "ready 100-200"),
    "fails its probe": (f"{UP}, 120 not_ready!", "ready 100-120, running 120-200"),
    "finishes": (
        f"{UP}, 120 container_terminated, 120 not_ready, 120 succeeded",
        "ready 100-120, succeeded 120-200",
    ),
    "is evicted": (f"{UP}, 120 evicted!, 121 failed!", "ready 100-121, failed 121-200"),
    "whole seconds follow a finer time": (
        f"{UP}, 150.5 terminating, 150 not_ready, 150 deleted",
        "ready 100-150.5, terminating 150.5-150.5",
    ),
    "first seen after restarts": (
        "10 created?, 11 scheduled?, 150 container_restarted!?, 150 container_started?, 160 ready?",
        "unknown 100-150, running 150-160, ready 160-200",
    ),
    "pruned, and then turns unready": ("150 not_ready!", "ready 100-150, running 150-200"),
    "pruned, and then turns ready": ("150 ready", "unknown 100-150, ready 150-200"),
}


@pytest.mark.parametrize(("records", "expected"), SPANS.values(), ids=SPANS)
def test_states(records, expected):
    assert told(records) == expected


@pytest.mark.parametrize(
    ("records", "living", "expected"),
    [
        ("", {"ready": "True"}, "ready 100-200"),
        ("", {"phase": "Succeeded"}, "succeeded 100-200"),
        ("", {"scheduled": False}, "pending 100-200"),
        ("", {"terminating": True}, "terminating 100-200"),
        (
            "150 terminating",
            {"terminating": True, "ready": "True"},
            "ready 100-150, terminating 150-200",
        ),
    ],
    ids=["ready", "finished", "unscheduled", "stuck", "leaves later"],
)
def test_a_pod_whose_records_are_pruned_is_told_from_its_summary(records, living, expected):
    assert told(records, **living) == expected


def test_states_too_short_to_see_become_the_worst_of_them():
    loop = ", ".join(
        f"{n} container_terminated!, {n + 1} container_started" for n in (120, 122, 124)
    )
    records = f"{UP}, 120 not_ready!, {loop}, 126 ready, 199 terminating"
    assert told(records, shortest=5) == (
        "ready 100-120, failed 120-126, ready 126-199, terminating 199-200"
    )


def test_a_pod_that_flaps_all_the_time_has_few_spans():
    flaps = ", ".join(f"{n} not_ready!, {n + 0.25} ready" for n in range(120, 180))
    assert told(f"{UP}, {flaps}") == "ready 100-120, running 120-179.25, ready 179.25-200"


def test_a_column_has_one_mark_which_is_the_weightiest_and_counts_the_rest():
    records = (
        "101 event, 102 container_terminated!*, 103 container_restarted!, 104 event!, 105 ready, "
        "111 change*, 112 change, 121 write, 122 write"
    )
    found = lanes.marks(steps(records), 10 * SECOND)
    assert [(mark.type, mark.step.time // SECOND, mark.counts.total()) for mark in found] == [
        (MarkType.OOM_KILL, 102, 4),
        (MarkType.ROLLOUT, 111, 2),
        (MarkType.WRITE, 122, 2),
    ]


def test_the_numbers_are_those_of_the_proto():
    states = {
        f"LANE_STATE_{state.name}".replace("UNKNOWN", "UNSPECIFIED"): state for state in State
    }
    assert states == dict(pb.LaneState.items())
    types = {f"LANE_MARK_TYPE_{each.name}": each for each in MarkType}
    assert types | {"LANE_MARK_TYPE_UNSPECIFIED": 0} == dict(pb.LaneMarkType.items())
