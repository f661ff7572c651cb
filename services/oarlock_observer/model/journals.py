"""How far the journals of the controllers' writes are stored."""

from oarlock_observer.model.records import CompactStruct, Time


class JournalPosition(CompactStruct):
    controller: str
    """Empty for a gateway's journal."""
    seq: int
    complete_at: Time
    """Every write from before this time is stored, or declared as missed."""


Journals = dict[str, JournalPosition]
"""Those that have not ended, by id."""
