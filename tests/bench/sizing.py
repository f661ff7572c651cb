"""What the largest cluster that Kubernetes supports needs: as measured, or else worked out."""

import math

from tests.bench.results import Results
from tests.bench.tables import number, table

RECORDS_PER_SECOND = 200
HPAS = 15_000
CORES_PER_GATEWAY = 0.7

_REAL_POD_FACTOR = 2
"""Pods with sidecars and volumes are about twice the size of the benchmark's."""


def sizing(results: Results) -> str:
    scale, marks, observer, rest = (
        results[case] for case in ("scale", "marks", "observer", "rest")
    )
    pods, changes = scale.sizes["pods"], scale.sizes["changes"]
    base, peak = rest.median("gateway, MiB"), max(scale.samples["relist, peak MiB"])
    cores = scale.median("gateway, cores")
    mark_ms = marks.median_cpu("oarlock with aftermath", "gateway") * 1000 / marks.sizes["hpas"]
    rate = observer.median("records/s")
    record_bytes = observer.sizes["database bytes"] / observer.sizes["records"]
    rows = [
        (f"Gateway memory for {pods:,} pods", "Measured", _gib(scale.median("steady, MiB"))),
        ("Peak gateway memory during a relist", "Measured", _gib(peak)),
        (
            f"The same, with pods {_REAL_POD_FACTOR} times as large",
            f"{number(base)} MiB + {_REAL_POD_FACTOR} x {number(peak - base)} MiB",
            _gib(base + _REAL_POD_FACTOR * (peak - base)),
        ),
        ("A cold start, until every key has run", "Measured", _seconds(scale.median("start, s"))),
        ("A relist", "Measured", _seconds(scale.median("relist, s"))),
        (
            f"Gateway CPU for {changes:,} changes a second that each wake a key",
            "Measured",
            f"{number(cores)} cores",
        ),
        (
            "Installs needed, at most",
            f"{number(cores)} / {CORES_PER_GATEWAY} cores",
            str(math.ceil(cores / CORES_PER_GATEWAY)),
        ),
        (
            "Gateway CPU to mark every workload again",
            f"{HPAS:,} x {number(mark_ms)} ms",
            _seconds(HPAS * mark_ms / 1000),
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
    return table(("Need", "From", "Result"), rows)


def _gib(mib: float) -> str:
    return f"{number(mib / 1024)} GiB"


def _seconds(seconds: float) -> str:
    return f"{number(seconds)} s"
