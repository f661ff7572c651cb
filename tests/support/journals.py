"""Writes to put in a journal, and a clock that follows virtual time."""

import asyncio
from datetime import UTC, datetime, timedelta

from oarlock.journal.entries import Written
from oarlock.keys import Key
from oarlock.objects import merge

START = datetime(2026, 3, 1, 2, 10, tzinfo=UTC)
KEY = "shop/Revision.serving.knative.dev/web"


def loop_clock():
    return START + timedelta(seconds=asyncio.get_running_loop().time())


def deployment(name="web", namespace="shop", **app):
    container = {"name": "app", "image": "app:1", **app}
    metadata = {"namespace": namespace, "name": name, "uid": f"uid-{name}", "resourceVersion": "1"}
    spec = {"replicas": 1, "template": {"spec": {"containers": [container]}}}
    return {"apiVersion": "apps/v1", "kind": "Deployment", "metadata": metadata, "spec": spec}


def written(sent=None, before=None, **fields):
    """A merge patch of `before`, unless `fields` say otherwise."""
    sent = {"spec": {"replicas": 2}} if sent is None else sent
    before = before or deployment()
    stored = merge(merge(before, sent), {"metadata": {"resourceVersion": "2"}})
    usual = {
        "controller": "revision",
        "key": KEY,
        "verb": "patch",
        "target": Key.of(before),
        "subresource": "",
        "reason": "repair it",
        "trace_id": "ab" * 16,
        "sent": sent,
        "before": before,
        "stored": stored,
        "subject": stored,
        "own_object": None,
    }
    return Written(**usual | fields)


def status_write(number, **fields):
    status = {"status": {f"field{number}": number}}
    return written(status, subresource="status", reason=f"report {number}", **fields)
