from collections import Counter

from tests.bench.profiles import samples_by_part, shares

LOOP = "Runner.run (asyncio/runners.py:118)"
RUN = f"{LOOP};Runner.run (oarlock_gateway/dispatch/runner.py:70)"


def test_a_sample_counts_once_for_its_innermost_known_frame():
    stacks = [
        f"{LOOP} 1",
        f"{RUN};Key.__str__ (oarlock/keys.py:86) 2",
        f"{RUN};_write (grpc/aio/_call.py:500) 4",
        "Thread.run (threading.py:982);_export (grpc/exporter.py:410) 8",
        " 16",
    ]

    assert samples_by_part(stacks) == {
        "The event loop": 1,
        "Queueing, reads ahead and history": 2,
        "gRPC and the stream": 4,
        "Tracing": 8,
        "Other": 16,
    }


def test_each_profile_is_a_column_of_its_own_shares():
    text = shares({"a": Counter({"Tracing": 1, "Other": 3}), "b": Counter({"Other": 2000})})

    cells = [[cell.strip() for cell in line.split("|")[1:-1]] for line in text.splitlines()]
    assert ["Tracing", "25%", ""] in cells
    assert cells[-2:] == [["Other", "75%", "100%"], ["Samples", "4", "2,000"]]
