"""Which queries a key that has never run is likely to make: those of the key that ran before it."""

from collections.abc import Sequence

from oarlock.keys import Key, Kind
from oarlock.queries import Query
from oarlock.selectors import Selector
from oarlock.util.recent import Recent

_REMEMBERED_KINDS = 64


class QueryGuesses:
    def __init__(self) -> None:
        self._latest: Recent[Kind, tuple[Key, Sequence[Query]]] = Recent(_REMEMBERED_KINDS)

    def learn(self, key: Key, queries: Sequence[Query]) -> None:
        self._latest[key.kind] = (key, queries)

    def guess(self, key: Key) -> list[Query]:
        model, queries = self._latest.get(key.kind, (key, ()))
        return [_translate(query, model, key) for query in queries]


def _translate(query: Query, old: Key, new: Key) -> Query:
    """With the new key's namespace and name wherever the old key's were."""

    def renamed(text: str) -> str:
        """Children are often named after their owner, with a suffix."""
        return new.name + text.removeprefix(old.name) if text.startswith(old.name) else text

    selector = query.selector
    if selector.requirements:
        selector = Selector(
            tuple(
                requirement._replace(values=frozenset(map(renamed, requirement.values)))
                if requirement.operator in ("In", "NotIn")
                else requirement
                for requirement in selector.requirements
            )
        )
    return Query(
        query.kind,
        new.namespace if query.namespace == old.namespace else query.namespace,
        renamed(query.name),
        selector,
        (query.where[0], renamed(query.where[1])) if query.where else None,
        query.fields,
    )
