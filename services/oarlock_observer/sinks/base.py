"""What a sink is asked, and what it answers."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field

import msgspec

from oarlock.errors import OarlockError
from oarlock_observer.model.records import Record
from oarlock_observer.routing.receivers import JsonBlock


class Unavailable(OarlockError):
    """The sink cannot take records now. They are offered again, without limit."""

    def __init__(self, message: str, *, wait: float = 0, paused: bool = False) -> None:
        super().__init__(message)
        self.wait = wait
        """The seconds that the sink asked for."""
        self.paused = paused
        """Only a person can mend it, so it is seldom worth asking."""


@dataclass
class Receipt:
    """Filled in as records are sent, so that it holds what was achieved even after a failure."""

    position: str = ""
    """Committed with the rest, and given back with the next batch."""
    delivered: list[int] = field(default_factory=list)
    refused: dict[int, str] = field(default_factory=dict)
    """Why, by `seq`. These become dead letters."""
    warning: str = ""
    """What went wrong, though nothing is to be sent again."""


class Sink(ABC):
    batch_size = 500

    async def prepare(self, position: str) -> str:
        """Where the next batch goes. A new answer is committed before anything is sent."""
        return position

    @abstractmethod
    async def send(self, records: Sequence[Record], receipt: Receipt) -> None:
        """Records that the receipt does not mention stay in the backlog."""

    async def close(self) -> None:  # noqa: B027 - most hold nothing
        pass


def shaped(record: Record, block: JsonBlock) -> object:
    """What to send for a record. A layout has no templates, so it is the same for each."""
    if block.layout or not block.de_dot:
        return block.layout or record
    return msgspec.structs.replace(
        record, labels=_de_dotted(record.labels), annotations=_de_dotted(record.annotations)
    )


def _de_dotted(values: dict[str, str]) -> dict[str, str]:
    return {key.replace(".", "_"): value for key, value in values.items()}
