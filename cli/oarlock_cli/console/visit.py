"""What a page or an action is given, and what it gives back."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeVar

from oarlock.errors import InvalidInput, OarlockError
from oarlock.host.tasks import Tasks
from oarlock.keys import Key, Kind
from oarlock_cli.client.session import Session
from oarlock_cli.console.problems import Problem, problem_of
from oarlock_cli.errors import NoAnswer

T = TypeVar("T")

REFRESH_SECONDS = 3
_PART_SECONDS = 10.0


class Store:
    """What pages keep from one request to the next."""

    def __init__(self) -> None:
        self.tasks = Tasks()
        """For work that outlives its request. It is cancelled when the console stops."""
        self._values: dict[Callable[[], Any], Any] = {}

    def get(self, create: Callable[[], T]) -> T:
        """The console's one instance of this class."""
        if create not in self._values:
            self._values[create] = create()
        value: T = self._values[create]
        return value


@dataclass(frozen=True)
class Visit:
    """One request. The session's `options.namespace` is the address's `namespace`."""

    session: Session
    store: Store
    path: str
    query: Mapping[str, str]
    form: Mapping[str, str] = field(default_factory=dict)
    posted: bool = False

    @property
    def namespace(self) -> str:
        """Empty means all."""
        return self.query.get("namespace", "")

    def text(self, name: str, default: str = "") -> str:
        """From the form if it has this field, and else from the address."""
        return self.form.get(name, self.query.get(name, default))

    def required(self, name: str) -> str:
        if value := self.text(name):
            return value
        raise InvalidInput(f"`{name}` is missing from the request")

    def number(self, name: str, default: int, *, least: int = 1, most: int = 1_000_000) -> int:
        text = self.text(name)
        if not text:
            return default
        if text.isdecimal() and len(text) <= len(str(most)) and least <= int(text) <= most:
            return int(text)
        raise InvalidInput(
            f"`{name}` must be a whole number from {least} to {most}, not {text[:40]!r}"
        )

    def choice(self, name: str, choices: Sequence[str]) -> str:
        """The first is the default."""
        text = self.text(name) or choices[0]
        if text not in choices:
            known = ", ".join(filter(None, choices))
            raise InvalidInput(f"`{name}` must be one of {known}, not {text[:40]!r}")
        return text

    def key(self) -> Key:
        """The object that `kind`, `namespace` and `name` name."""
        kind = Kind.parse(self.required("kind"))
        return Key.parse(f"{self.namespace}/{kind}/{self.required('name')}")

    async def attempt(self, work: Awaitable[T], seconds: float = _PART_SECONDS) -> T | Problem:
        """For a part of a page that may fail, or be slow, while the rest still shows."""
        try:
            async with asyncio.timeout(seconds):
                return await work
        except TimeoutError:
            return problem_of(NoAnswer(f"this part of the page got no answer in {seconds:g}s"))
        except OarlockError as error:
            return problem_of(error)


@dataclass(frozen=True)
class View:
    template: str
    title: str
    values: Mapping[str, object] = field(default_factory=dict)
    refresh_seconds: float = REFRESH_SECONDS
    """Zero means never. An action, and the answer to a form, never refresh."""


@dataclass(frozen=True)
class Redirect:
    """To another page of the console."""

    address: str


Show = Callable[[Visit], Awaitable[View | Redirect]]


@dataclass(frozen=True)
class Action:
    confirm: Callable[[Visit], Awaitable[View]]
    """Says what will happen, and changes nothing. It is shown again if `perform` fails."""
    perform: Callable[[Visit], Awaitable[View]]
    """Runs to its end even if the browser goes away."""
