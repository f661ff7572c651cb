"""Which conditions of a query an index can serve. The store and the dependencies both ask."""

from collections.abc import Collection

from oarlock.fields import Path
from oarlock.queries import Query
from oarlock_gateway.cache.entry import LABELS

_MAX_LABELS = 8
"""Of one query. Each may cost an index of the whole kind."""


def indexable_fields(query: Query) -> list[tuple[Path, Collection[str]]]:
    """The fields that hold one of a few values in every match, each with those values."""
    labels: list[tuple[Path, Collection[str]]] = [
        ((*LABELS, requirement.key), requirement.values)
        for requirement in query.selector.requirements
        if requirement.operator == "In"
    ]
    labels = labels[:_MAX_LABELS]
    return [(query.where[0], [query.where[1]]), *labels] if query.where else labels


def absent_labels(query: Query) -> list[Path]:
    """The labels that no match has."""
    requirements = query.selector.requirements
    return [(*LABELS, r.key) for r in requirements if r.operator == "DoesNotExist"][:_MAX_LABELS]
