"""Showing the observer one version of an object after another."""

import json

from oarlock.objects import merge
from oarlock_observer.decide.changes import Hasher, Version, observe_object
from oarlock_observer.decide.subjects import describe_subject

HASHER = Hasher(b"key")


def observe(*versions, backfilled=()):
    """The last summary, and each version's facts. `backfilled` numbers those after a gap."""
    summary, facts = None, []
    for number, obj in enumerate(versions):
        obj = merge(obj, {"metadata": {"resourceVersion": str(number + 1)}})
        owners = json.dumps(obj["metadata"].pop("managedFields", []))
        seen = Version(obj, describe_subject(obj, ()), owners, number in backfilled)
        summary, new = observe_object(summary, seen, HASHER)
        facts.append(new)
    return summary, facts


def last_facts(*versions, **options):
    return observe(*versions, **options)[1][-1]
