"""What `oarlock why -o json` prints."""

from typing import Any

from oarlock_cli.facts.objects.past_writes import PastWrites, newest_first
from oarlock_cli.facts.objects.transitions import PodTransitions
from oarlock_cli.facts.objects.why import Explanation, RelatedKey
from oarlock_cli.output.report import as_json

_MOST_WRITES = 50
"""Of each sort."""


def to_json(found: Explanation) -> dict[str, Any]:
    boost = found.boost
    return {
        "object": str(found.key),
        "exists": found.exists,
        "relations": [_relation(each) for each in found.related],
        "transitions": _transitions(found.held) if found.held else [],
        "boost": as_json(boost.answer) | {"error": boost.error} if boost else None,
        "down": found.down,
        "history": _history(found.past),
    }


def _history(past: PastWrites) -> dict[str, Any]:
    lists = (past.writes, past.routine, past.to_children)
    records = newest_first([each for some in lists for each in some[:_MOST_WRITES]])
    return {
        "available": not past.problem,
        "problem": past.problem or past.behind,
        "writes": [as_json(record) for record in records],
        "more": past.more or any(len(some) > _MOST_WRITES for some in lists),
        "gaps": [as_json(gap) for gap in past.gaps],
    }


def _relation(related: RelatedKey) -> dict[str, Any]:
    return as_json(related.relation) | {
        "status": related.status,
        "statusError": related.status_error,
        "inspect": as_json(related.inspection),
    }


def _transitions(held: PodTransitions) -> list[dict[str, Any]]:
    pods = [
        {"pod": str(pod), **as_json(transition)}
        for pod, transition in sorted(held.transitions.items())
    ]
    return pods + [{"error": problem} for problem in sorted(held.problems)]
