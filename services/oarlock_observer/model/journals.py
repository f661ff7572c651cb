"""How far the journals of the controllers' writes are stored."""

from oarlock_observer.model.records import CompactStruct, Time


class JournalPosition(CompactStruct):
    controller: str
    """Empty for a gateway's journal."""
    seq: int
    complete_at: Time
    """Every write from before this time is stored, or declared as missed."""
    given_up: bool = False
    """Its gap is declared. The position stays, in case its process was only cut off."""


Journals = dict[str, JournalPosition]
"""Those that have not ended, by id."""


def followed(journals: Journals) -> set[str]:
    """The ids of those that should still be heard from."""
    return {journal for journal, position in journals.items() if not position.given_up}
