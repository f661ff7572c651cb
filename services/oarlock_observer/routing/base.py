"""The base class of every map in the routes file."""

from dataclasses import dataclass
from typing import Any

from pydantic import BaseModel, ConfigDict, ValidationInfo, model_validator
from pydantic.alias_generators import to_camel

from oarlock.errors import suggestion

Location = tuple[str | int, ...]
"""Keys and indexes that lead to a value in the file."""


@dataclass(frozen=True)
class Mode:
    """How a file is read. It is the context of every validator."""

    compatible: bool = False
    """As the setting `exporter-compatible`."""
    offline: bool = False
    """Away from where it will run, so its variables and files may be missing."""

    @classmethod
    def of(cls, info: ValidationInfo) -> "Mode":
        return info.context or cls()


class NestedError(ValueError):
    """A validation error whose location is inside the value that was being validated."""

    def __init__(self, message: str, *location: str | int) -> None:
        super().__init__(message)
        self.location: Location = location


class UnknownKeys(ValueError):
    def __init__(self, messages: dict[str, str]) -> None:
        super().__init__("; ".join(messages.values()))
        self.messages = messages
        """By key."""


class Config(BaseModel):
    """Its keys are in camel case. An unknown key is an error, and a null one is unset."""

    model_config = ConfigDict(frozen=True, alias_generator=to_camel, defer_build=True)

    @classmethod
    def unknown_key_message(cls, key: str) -> str:
        known = {str(field.alias).lower(): str(field.alias) for field in cls.model_fields.values()}
        close = suggestion(key, known).removeprefix("; did you mean ").removesuffix("?")
        hint = f"did you mean {known[close]}?" if close else f"use {', '.join(known.values())}"
        return f"unknown key {key!r}; {hint}"

    @model_validator(mode="before")
    @classmethod
    def _known_keys_only(cls, given: Any) -> Any:
        """An ignored key could turn a rule into one that matches everything."""
        if not isinstance(given, dict):
            return given
        known = {field.alias for field in cls.model_fields.values()}
        if unknown := [key for key in given if key not in known]:
            raise UnknownKeys({key: cls.unknown_key_message(key) for key in unknown})
        return {key: value for key, value in given.items() if value is not None}
