"""What a caller asks for. Times are microseconds since 1970."""

from typing import NamedTuple

from oarlock.keys import Kind
from oarlock_observer.model.records import ON_REQUEST
from oarlock_observer.store.history import Filter

_STEPS_PER_COLUMN = 4


class Wanted(NamedTuple):
    namespace: str
    kind: Kind | None
    """None for the whole namespace."""
    name: str
    since: int
    until: int
    readable: frozenset[Kind]
    """The kinds that the caller may list."""
    node_events: bool
    """It may also list the Events about nodes, which are in another namespace."""
    name_contains: str
    warnings_only: bool
    source: str
    columns: int
    offset: int
    page_size: int

    @property
    def resolution(self) -> int:
        """Equal records within this time are read as one."""
        return max((self.until - self.since) // (self.columns * _STEPS_PER_COLUMN), 1)

    @property
    def column_width(self) -> int:
        return self.resolution * _STEPS_PER_COLUMN

    @property
    def allowed(self) -> Filter:
        return Filter(include=ON_REQUEST, readable=self.readable)
