"""What every sink implements."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import TypeVar

from oarlock.errors import OarlockError
from oarlock_observer.sinks.options import SinkOptions
from oarlock_observer.sinks.outgoing import Outgoing
from oarlock_observer.templates import TemplateError

T = TypeVar("T")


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

    def refuse_template(self, item: Outgoing, error: TemplateError) -> None:
        self.refused[item.seq] = f"a template failed: {error}"


class Sink(ABC):
    batch_size = 500

    def __init__(self, options: SinkOptions) -> None:
        self.options = options

    async def prepare(self, position: str) -> str:
        """Where the next batch goes. A new answer is committed before anything is sent."""
        return position

    @abstractmethod
    async def send(self, items: Sequence[Outgoing], result: SendResult) -> None:
        """Raises SinkUnavailable. Records that `result` does not mention stay in the backlog."""

    @abstractmethod
    def preview(self, item: Outgoing) -> str:
        """The body that it would send for this item alone. Raises TemplateError."""

    def render_templates(self, item: Outgoing) -> int:
        """Render all that `send` needs for the item, which remembers it. Returns the body's size.

        It runs in a thread, and so does `preview`. Raises TemplateError.
        """
        return len(self.preview(item))

    async def close(self) -> None:  # noqa: B027 - most hold nothing
        pass


def render_each(
    items: Iterable[Outgoing], build: Callable[[Outgoing], T], result: SendResult
) -> list[tuple[Outgoing, T]]:
    """Each item with what is built of it. One whose template fails becomes a dead letter."""
    built = []
    for item in items:
        try:
            built.append((item, build(item)))
        except TemplateError as error:
            result.refuse_template(item, error)
    return built
