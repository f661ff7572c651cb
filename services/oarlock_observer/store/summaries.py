"""Loading and saving the summaries of objects."""

import sqlite3
from collections.abc import Iterable
from datetime import datetime
from typing import Any, Generic, TypeVar

import msgspec

from oarlock.errors import describe
from oarlock.host.logs import log
from oarlock.keys import Kind
from oarlock_observer.model.records import CompactStruct, Reference
from oarlock_observer.model.summaries import EventSummary, ObjectSummary, PodSummary
from oarlock_observer.model.timestamps import MIN_TIME, to_micros
from oarlock_observer.store.sql import DECODE_ERRORS, chunks, insert, scalar, to_json

S = TypeVar("S", PodSummary, EventSummary, ObjectSummary)

_KINDS = {PodSummary: "Pod", EventSummary: "Event"}


class SummaryRow(msgspec.Struct, Generic[S], array_like=True, gc=False):
    key: str
    """The object's UID, or an Event's path."""
    path: str
    """The object's `namespace/name`."""
    gone: int | None
    """When it was deleted, in microseconds since 1970."""
    summary: S


class Summaries(Generic[S]):
    """One transaction's view of one kind's summaries. Load what is needed, change it, `flush`."""

    def __init__(self, db: sqlite3.Connection, type_: type[S], kind: Kind | None = None) -> None:
        """`kind` is for an ObjectSummary, which can be of any."""
        self._db = db
        self._type: type[S] = type_
        self._kind = str(kind or _KINDS[type_])
        self._loaded: dict[str, SummaryRow[S]] = {}
        self._by_path: dict[str, dict[str, SummaryRow[S]]] = {}
        self._changed: dict[str, SummaryRow[S]] = {}
        self._forgotten: list[tuple[str, str]] = []

    def load(self, keys: Iterable[str], *, by: str = "key") -> None:
        """`by` is `key` or, for pods, `path`."""
        index = "INDEXED BY pods_by_path" if by == "path" else ""
        type_ = list[SummaryRow[self._type]]  # type: ignore[name-defined]
        # Bound one by one: an Event's name may hold a NUL, at which json_each would cut it.
        for placeholders, chunk in chunks(list(keys)):
            source = (
                f"FROM summaries {index} WHERE kind = '{self._kind}' AND {by} IN ({placeholders})"
            )
            at_once = "SELECT json_group_array(json_array(key, path, gone, json(body)))"
            try:
                text = scalar(self._db, f"{at_once} {source}", *chunk)
                rows = msgspec.json.decode(text, type=type_)
            except (sqlite3.OperationalError, *DECODE_ERRORS):  # one of them is damaged
                singly = "SELECT key, CAST(path AS TEXT), CAST(gone AS INTEGER), CAST(body AS BLOB)"
                found = self._db.execute(f"{singly} {source}", chunk)
                rows = [self._decode(*columns) for columns in found]
            for row in rows:
                if row.key not in self._loaded:
                    self._index(row)

    def get(self, key: str) -> SummaryRow[S] | None:
        return self._loaded.get(key)

    def at(self, path: str) -> list[SummaryRow[S]]:
        """The loaded objects that have had this name: the living first, then the latest gone."""
        # Reversed, since those that were deleted in one batch share a time.
        rows = reversed(self._by_path.get(path, {}).values())
        return sorted(rows, key=lambda row: (row.gone is not None, -(row.gone or 0)))

    def put(self, key: str, path: str, summary: S) -> None:
        self._changed[key] = row = SummaryRow(key, path, None, summary)
        self._index(row)

    def mark_gone(self, key: str, now: datetime) -> S:
        self._changed[key] = row = self._loaded[key]
        row.gone = to_micros(now)
        return row.summary

    def forget(self, row: SummaryRow[S]) -> None:
        del self._loaded[row.key], self._by_path[row.path][row.key]
        self._changed.pop(row.key, None)
        self._forgotten.append((self._kind, row.key))

    def living(self) -> list[tuple[str, str]]:
        """The key and path of every object that is not known to be gone."""
        self.flush()
        sql = "SELECT json_group_array(json_array(CAST(key AS TEXT), CAST(path AS TEXT)))"
        rows = scalar(self._db, f"{sql} FROM summaries WHERE kind = ? AND gone IS NULL", self._kind)
        return msgspec.json.decode(rows, type=list[tuple[str, str]])

    def flush(self) -> None:
        self._db.executemany("DELETE FROM summaries WHERE kind = ? AND key = ?", self._forgotten)
        self._forgotten.clear()
        values = [
            (self._kind, row.key, row.path, row.gone, to_json(row.summary))
            for row in self._changed.values()
        ]
        update = "ON CONFLICT (kind, key) DO UPDATE SET gone = excluded.gone, body = excluded.body"
        insert(self._db, "INTO summaries", values, update)
        self._changed.clear()

    def _decode(self, key: str, path: str, gone: int | None, body: bytes) -> SummaryRow[S]:
        try:
            return SummaryRow(key, path, gone, msgspec.json.decode(body, type=self._type))
        except DECODE_ERRORS as error:
            log.warning("summary damaged", kind=self._kind, object=path, error=describe(error))
        # It is known to exist, and no more. Ids absorb most of what is then recorded again.
        namespace, _, name = path.partition("/")
        about = Reference.to(Kind.parse(self._kind), namespace, name, key)
        blanks: dict[type[CompactStruct], Any] = {
            PodSummary: PodSummary(namespace, name, key),
            EventSummary: EventSummary("", "", MIN_TIME, 0, ""),
            ObjectSummary: ObjectSummary(about),
        }
        return SummaryRow(key, path, gone, blanks[self._type])

    def _index(self, row: SummaryRow[S]) -> None:
        self._loaded[row.key] = self._by_path.setdefault(row.path, {})[row.key] = row
