"""What a check reports."""

from dataclasses import dataclass
from typing import Literal

Level = Literal["ok", "warning", "error"]


@dataclass(frozen=True)
class Finding:
    level: Level
    message: str
    remedy: str = ""
    command: str = ""
    """One that writes, with which the remedy ends. It is kept apart so as not to be wrapped."""

    def as_json(self) -> dict[str, str]:
        remedy = self.remedy or self.command
        if self.remedy and self.command:
            remedy += f" `{self.command}`"
        return {"level": self.level, "message": self.message, "remedy": remedy}
