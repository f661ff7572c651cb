"""The text of a routes file, and what can be found in it."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, Self

from oarlock.errors import InvalidInput

Level = Literal["error", "warning", "note"]
"""An error stops the file from loading. A warning is about what will not work as it reads."""


@dataclass(frozen=True)
class Finding:
    level: Level
    file: str
    line: int
    key: str
    """Such as `route.drop[0].kind`. Empty if it is about no one key."""
    message: str

    def __str__(self) -> str:
        return ": ".join(filter(None, (f"{self.file}:{self.line}", self.key, self.message)))


@dataclass(frozen=True)
class Source:
    name: str
    text: str
    lines: Sequence[int] = ()
    """Where each of its lines is in the file that a person edits. Empty if that is this text."""

    @classmethod
    def read(cls, path: Path) -> Self:
        try:
            return cls(str(path), path.read_text(encoding="utf-8-sig"))
        except (OSError, UnicodeError) as error:
            cause = error.strerror if isinstance(error, OSError) else "it is not UTF-8"
            raise InvalidInput(f"cannot read the routes file {path}: {cause}") from None

    def line(self, index: int) -> int:
        """The number to show for the line with this index."""
        return self.lines[min(index, len(self.lines) - 1)] if self.lines else index + 1
