"""What the largest cluster that Kubernetes supports would need, worked out from the results."""

import math

from tests.bench.results import Results
from tests.bench.tables import number, table

PODS = 150_000
POD_EVENTS_PER_SECOND = 500
RECORDS_PER_SECOND = 200
HPAS = 15_000
CORES_PER_GATEWAY = 0.7

_REAL_POD_FACTOR = 2
"""Pods with a status and sidecars are about twice the size of the benchmark's."""


def sizing(results: Results) -> str:
    cache, synthetic, marks, observer, rest = (
        results[case] for case in ("cache", "synthetic", "marks", "observer", "rest")
    )
    base = rest.median("gateway, MiB")
    kib = synthetic.median("large, MiB") * 1024 / synthetic.sizes["pods"] * _REAL_POD_FACTOR
    sync_ms = cache.median("gateway, sync s") * 1000 / cache.sizes["pods"] * _REAL_POD_FACTOR
    event_ms = cache.median("large, CPU ms/event")
    mark_ms = marks.median_cpu("oarlock", "gateway") * 1000 / marks.sizes["hpas"]
    rate = observer.median("records/s")
    record_bytes = observer.sizes["database bytes"] / observer.sizes["records"]
    cores = POD_EVENTS_PER_SECOND * event_ms / 1000
    rows = [
        (
            "Gateway memory for pods",
            f"{number(base)} MiB + {PODS:,} x {number(kib)} KiB",
            f"{number((base + PODS * kib / 1024) / 1024)} GiB",
        ),
        (
            "A cold gateway's list of pods",
            f"{PODS:,} x {number(sync_ms)} ms",
            f"{number(PODS * sync_ms / 1000)} s",
        ),
        (
            "Gateway CPU, if every pod event wakes a key",
            f"{POD_EVENTS_PER_SECOND}/s x {number(event_ms)} ms",
            f"{number(cores)} cores",
        ),
        (
            "Installs, at most",
            f"{number(cores)} / {CORES_PER_GATEWAY} cores",
            str(math.ceil(cores / CORES_PER_GATEWAY)),
        ),
        (
            "Gateway CPU to mark every target anew",
            f"{HPAS:,} x {number(mark_ms)} ms",
            f"{number(HPAS * mark_ms / 1000)} s",
        ),
        (
            "Observer load",
            f"{RECORDS_PER_SECOND}/s of {number(rate)}/s",
            f"{number(RECORDS_PER_SECOND / rate * 100)}%",
        ),
        (
            "Observer disk",
            f"{RECORDS_PER_SECOND}/s x {number(record_bytes)} bytes",
            f"{number(RECORDS_PER_SECOND * record_bytes * 86_400 / (1 << 30))} GiB a day",
        ),
    ]
    return table(("Need", "Arithmetic", "Result"), rows)
