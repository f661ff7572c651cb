"""The result of a command, in each of its forms."""

from dataclasses import dataclass
from typing import Any

from google.protobuf.json_format import MessageToDict
from google.protobuf.message import Message

from oarlock.errors import OarlockError
from oarlock_cli.output.markdown import Markdown
from oarlock_cli.output.page import Page


@dataclass(frozen=True)
class Report:
    data: Any
    """What `-o json` prints."""
    page: Page
    failed: bool = False
    """The command worked, and what it found is bad."""
    error: OarlockError | None = None
    """The command failed, and the page has what it could still find."""
    markdown: Markdown | None = None
    """What `-o markdown` prints, for a command that offers it."""


def as_json(message: Message) -> dict[str, Any]:
    """As grpcurl prints it, but with zeros and empty lists, which spare a script its guesses."""
    return MessageToDict(message, always_print_fields_with_no_presence=True)
