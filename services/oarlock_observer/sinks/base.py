"""What every sink implements."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field

import msgspec

from oarlock.errors import OarlockError
from oarlock_observer.model.records import Record
from oarlock_observer.routing.receivers import JsonConfig


class SinkUnavailable(OarlockError):
    """The sink cannot take records now. They are offered again, without limit."""

    def __init__(self, message: str, *, wait: float = 0, paused: bool = False) -> None:
        super().__init__(message)
        self.wait = wait
        """The seconds that the sink asked for."""
        self.paused = paused
        """Only a person can mend it, so it is retried at the longest interval."""


@dataclass
class SendResult:
    """Filled in as records are sent, so that it holds what was achieved even after a failure."""

    position: str = ""
    """The sink's own, such as a file's offset. The next `prepare` gets it back."""
    delivered: list[int] = field(default_factory=list)
    """The `seq` of each."""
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
    async def send(self, records: Sequence[Record], result: SendResult) -> None:
        """Raises SinkUnavailable. Records that `result` does not mention stay in the backlog."""

    async def close(self) -> None:  # noqa: B027 - most hold nothing
        pass


def payload_of(record: Record, config: JsonConfig) -> object:
    """What to send for a record. A layout has no templates, so it is the same for each."""
    if config.layout:
        return config.layout
    if not config.de_dot:
        return record
    return msgspec.structs.replace(
        record, labels=_de_dotted(record.labels), annotations=_de_dotted(record.annotations)
    )


def _de_dotted(values: dict[str, str]) -> dict[str, str]:
    return {key.replace(".", "_"): value for key, value in values.items()}
