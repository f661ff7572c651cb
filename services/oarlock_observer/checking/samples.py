"""Events that stand in for the history: one that is built in, or those of a file."""

from collections.abc import Iterator
from datetime import datetime
from typing import Any

import msgspec
import yaml

from oarlock.errors import InvalidInput, describe
from oarlock.keys import Object
from oarlock.objects import annotations
from oarlock.times import format_time
from oarlock_observer.decide.events import observe_event, subject_reference
from oarlock_observer.decide.extras import extras_of, found_subject
from oarlock_observer.model.extras import Annotations
from oarlock_observer.model.facts import make_record
from oarlock_observer.model.records import Cluster
from oarlock_observer.model.summaries import EventSummary
from oarlock_observer.store.extras import Stored

_LOADER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
"""A cluster can have tens of thousands of Events."""


def built_in(now: datetime) -> Object:
    return {
        "metadata": {"namespace": "default", "name": "sample-0.1"},
        "involvedObject": {
            "apiVersion": "v1",
            "kind": "Pod",
            "namespace": "default",
            "name": "sample-0",
            "fieldPath": "spec.containers{app}",
            "labels": {"app": "sample"},
        },
        "type": "Warning",
        "reason": "BackOff",
        "message": "Back-off restarting failed container app (a sample from oarlock routes test)",
        "source": {"component": "kubelet", "host": "node-1"},
        "count": 1,
        "firstTimestamp": format_time(now),
        "lastTimestamp": format_time(now),
    }


def events_in(name: str, text: str) -> list[Object]:
    """From YAML or JSON, as `kubectl get events` prints it."""
    try:
        documents = msgspec.to_builtins(list(yaml.load_all(text, _LOADER)))
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise InvalidInput(f"{name}:{line}: not valid YAML: {error.problem}") from None
    except (yaml.YAMLError, RecursionError, TypeError, ValueError) as error:
        raise InvalidInput(f"cannot read {name}: {describe(error)}") from None
    if events := list(_events_among(documents)):
        return events
    raise InvalidInput(f"{name} holds no Event: give some as kubectl prints them, or use --sample")


def _events_among(value: Any) -> Iterator[Object]:
    if isinstance(value, list):
        for item in value:
            yield from _events_among(item)
    elif isinstance(value, dict) and value.keys() & {"involvedObject", "regarding"}:
        yield value
    elif isinstance(value, dict):
        yield from _events_among(value.get("items"))


def as_recorded(events: list[Object], cluster: Cluster, now: datetime) -> list[Stored]:
    """What the observer would store, had it seen each Event at its own time."""
    summaries: dict[str, EventSummary] = {}
    stored = []
    for number, event in enumerate(events, 1):
        try:
            stored += _record(_completed(event, number), summaries, cluster, now)
        except Exception as error:  # a file that a person wrote can hold anything
            raise InvalidInput(f"cannot read Event number {number}: {describe(error)}") from None
    stored.sort(key=lambda each: each.record.observed_time)
    for seq, each in enumerate(stored, 1):
        each.record.seq = seq
    return stored


def _completed(event: Object, number: int) -> Object:
    """With the metadata that a person would leave out."""
    given, namespace = event.get("metadata") or {}, subject_reference(event).namespace
    name = given.get("name", f"sample.{number}")
    usual = {"namespace": namespace, "name": name, "uid": f"uid-of-{name}", "resourceVersion": "1"}
    return event | {"metadata": usual | given}


def _record(
    event: Object, summaries: dict[str, EventSummary], cluster: Cluster, now: datetime
) -> list[Stored]:
    """Empty if this version of it has been seen."""
    uid, about = event["metadata"]["uid"], subject_reference(event)
    before = summaries.get(uid)
    summaries[uid], fact = observe_event(before, event, now)
    if not (fact and fact.event):
        return []
    # The exporter's payload has the subject's metadata there, and a sample can have it too.
    metadata = {"uid": about.uid} | (event.get("involvedObject") or event["regarding"])
    for key in ("labels", "annotations"):
        metadata[key] = {str(k): str(v) for k, v in (metadata.get(key) or {}).items()}
    subject = found_subject({"metadata": metadata}, ())
    record = make_record(cluster, "event", about, subject, fact, now=fact.time or now)
    extras = extras_of(event, fact.event, subject, first=not before)
    return [Stored(record, extras, Annotations(annotations(event), subject.all_annotations))]
