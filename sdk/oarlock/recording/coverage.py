"""When the answer to one query proves the answer to another."""

from collections.abc import Sequence

from oarlock.fields import IDENTITY, Path, project
from oarlock.keys import Kind, Object
from oarlock.queries import Query
from oarlock.selectors import Selector

_LABELS = ("metadata", "labels")


def same_kind(recorded: Kind, asked: Kind) -> bool:
    """At the same version. That of the core group is never in doubt."""
    return recorded == asked and (recorded.version == asked.version or not asked.group)


def derive(asked: Query, recorded: Query, objects: list[Object]) -> list[Object] | None:
    """The answer to `asked`, given that `recorded` found `objects`. None if it does not follow."""
    if not same_kind(recorded.kind, asked.kind):
        return None
    candidates = [obj for obj in objects if _is_in_scope(obj, asked)]
    # An object that is there answers a query by name, however it was found.
    if not ((asked.name and candidates) or _includes(recorded, asked)):
        return None
    if not candidates:
        return []

    known = recorded.selector.requirements
    unchecked = Selector(tuple(each for each in asked.selector.requirements if each not in known))
    where = None if asked.where == recorded.where else asked.where
    needed: list[Path] = [(*_LABELS, requirement.key) for requirement in unchecked.requirements]
    if where:
        needed.append(where[0])
    if not all(_has(recorded.fields, field) for field in needed):
        return None
    remaining = Query(asked.kind, selector=unchecked, where=where)
    found = [obj for obj in candidates if remaining.matches(obj)]

    if not asked.fields:
        return None if found and recorded.fields else found
    if found and not all(_has(recorded.fields, field) for field in asked.fields):
        return None
    return [project(obj, asked.fields) for obj in found]


def in_words(query: Query) -> str:
    """Such as `the list of Pod in shop with app=web`."""
    what = f"the {query.kind} {query.name}" if query.name else f"the list of {query.kind}"
    parts = [what, f"in {query.namespace}"] if query.namespace else [what]
    if query.selector.requirements:
        parts.append(f"with {query.selector}")
    if query.where:
        parts.append(f"where {'.'.join(query.where[0])} is {query.where[1]!r}")
    if query.fields:
        parts.append(f"(fields {', '.join('.'.join(field) for field in query.fields)})")
    return " ".join(parts)


def _is_in_scope(obj: Object, query: Query) -> bool:
    """With no namespace, a list is of them all, and a get is of a cluster-scoped object."""
    namespace, name = obj["metadata"].get("namespace", ""), obj["metadata"]["name"]
    if query.name:
        return bool((namespace, name) == (query.namespace, query.name))
    return query.namespace in ("", namespace)


def _includes(wide: Query, narrow: Query) -> bool:
    """Whether every object that `narrow` could find, `wide` finds."""
    if wide.name:
        in_scope = (wide.namespace, wide.name) == (narrow.namespace, narrow.name)
    else:
        in_scope = wide.namespace in ("", narrow.namespace)
    return (
        in_scope
        and set(wide.selector.requirements) <= set(narrow.selector.requirements)
        and wide.where in (None, narrow.where)
    )


def _has(fields: Sequence[Path], wanted: Path) -> bool:
    """Whether an object that was read with these fields has all that there is at a path."""
    return not fields or any(_is_under(wanted, field) for field in (*IDENTITY, *fields))


def _is_under(path: Path, parent: Path) -> bool:
    *above, last = parent
    if len(path) < len(parent) or list(path[: len(above)]) != above:
        return False
    segment = path[len(above)]
    return segment.startswith(last[:-1]) if last.endswith("*") else segment == last
