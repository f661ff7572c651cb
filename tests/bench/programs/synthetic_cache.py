"""Load COUNT made-up pods into the gateway's store, and print what that took as JSON."""

import gc
import os
import sys
import time

import msgspec

from oarlock.keys import POD
from oarlock.kube import Resource
from oarlock.kube.client import Page
from oarlock.queries import Query
from oarlock.selectors import Selector
from oarlock_gateway.cache.entry import parse_entry
from oarlock_gateway.cache.store import Store
from tests.bench.objects import large_pod
from tests.bench.usage import resident_mib

_PAGE = 500
_SERVER_FIELDS = {"status": {"phase": "Running", "message": "x" * 1600}}
"""Stands for what the API server adds, so that entries are as large as real ones."""


def page_from(start: int, end: int) -> bytes:
    pods = [large_pod(f"team-{n % 50}", n) | _SERVER_FIELDS for n in range(start, end)]
    return msgspec.json.encode({"metadata": {}, "items": pods})


def load(count: int) -> dict[str, float]:
    resource = Resource(POD, "pods", True, frozenset())
    store, entries, seconds, before = Store(POD), [], 0.0, resident_mib(os.getpid())
    for start in range(0, count, _PAGE):
        body = page_from(start, min(count, start + _PAGE))
        began = time.process_time()
        entries += [
            parse_entry(raw, resource, ()) for raw in msgspec.json.decode(body, type=Page).items
        ]
        seconds += time.process_time() - began
    began = time.process_time()
    changes = sum(1 for _ in store.replace(entries, ""))
    found = store.find(Query(POD, selector=Selector.from_labels({"app": "app-0"})))
    seconds += time.process_time() - began
    mib = resident_mib(os.getpid()) - before
    return {"seconds": seconds, "mib": mib, "stored": changes, "found": len(found)}


if __name__ == "__main__":
    gc.freeze()
    gc.set_threshold(20_000, 20, 20)  # as in the gateway
    print(msgspec.json.encode(load(int(sys.argv[1]))).decode())
