"""`python -m tests.bench.profiles FILE...` sums the stacks of `--profile` by part of the code."""

import argparse
from collections import Counter
from collections.abc import Iterable, Mapping
from pathlib import Path

from tests.bench.tables import table

_PARTS = {
    "Tracing": (
        "grpc/exporter.py",
        "oarlock/host/quick_spans.py",
        "oarlock/host/span_export.py",
        "oarlock/host/tracing.py",
        "trace/",
    ),
    "gRPC and the stream": (
        "grpc/",
        "oarlock/rpc/",
        "oarlock/runtime/dispatch_stream.py",
        "oarlock_gateway/dispatch/streams/stream.py",
    ),
    "HTTP and TLS": ("aiohttp/", "oarlock/kube/transport.py", "ssl.py"),
    "Decoding and projecting objects": (
        "oarlock/kube/decoding.py",
        "oarlock/kube/watch.py",
        "oarlock_gateway/cache/entry.py",
    ),
    "The cache and its dependencies": ("oarlock/kube/reflector.py", "oarlock_gateway/cache/"),
    "Queueing, reads ahead and history": ("oarlock_gateway/",),
    "The SDK's reads and writes": ("oarlock/cluster/", "oarlock/context/", "oarlock/kube/"),
    "The controller and its servicer": (
        "oarlock/runtime/servicer.py",
        "oarlock/runtime/runner.py",
        "oarlock/runtime/planned_runs.py",
        "oarlock_hpa_marker/",
    ),
    "Logs and metrics": ("prometheus_client/", "structlog/"),
    "The event loop": ("asyncio/",),
}
"""Each with the beginnings of its paths, as py-spy shortens them. The first match counts."""
_OTHER = "Other"


def samples_by_part(folded_stacks: Iterable[str]) -> Counter[str]:
    """A sample belongs to the innermost of its frames that is in any part."""
    samples: Counter[str] = Counter()
    for line in folded_stacks:
        stack, _, count = line.rpartition(" ")
        files = (frame.partition(" (")[2] for frame in reversed(stack.split(";")))
        parts = (part for file in files for part, paths in _PARTS.items() if file.startswith(paths))
        samples[next(parts, _OTHER)] += int(count)
    return samples


def shares(profiles: Mapping[str, Counter[str]]) -> str:
    rows = [
        [part, *(f"{s[part] / s.total():.0%}" if s[part] else "" for s in profiles.values())]
        for part in (*_PARTS, _OTHER)
    ]
    totals = ["Samples", *(f"{samples.total():,}" for samples in profiles.values())]
    return table(("Part", *profiles), [*rows, totals])


if __name__ == "__main__":
    parser = argparse.ArgumentParser("python -m tests.bench.profiles", description=__doc__)
    parser.add_argument("files", nargs="+", type=Path, metavar="FILE")
    files = parser.parse_args().files
    print(shares({file.stem: samples_by_part(file.read_text().splitlines()) for file in files}))
