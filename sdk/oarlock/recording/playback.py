"""Answers a reconcile's reads, inputs and clock from a recording."""

import copy
from collections import Counter, defaultdict
from collections.abc import Hashable, Sequence
from datetime import UTC, datetime
from typing import NoReturn, TypeVar

import msgspec

from oarlock.context import Fetch
from oarlock.errors import NotServed
from oarlock.keys import Kind, Object
from oarlock.queries import Query
from oarlock.recording.coverage import derive, in_words, same_kind
from oarlock.recording.failures import error_of
from oarlock.recording.format import Failure, Input, Read, Recording

T = TypeVar("T")


class NotRecorded(BaseException):
    """The run needs what the recording lacks.

    It is no Exception, so that a controller cannot take it for a failed read and carry on.
    """

    def __init__(self, what: str, left_out: str = "") -> None:
        self.left_out = left_out
        """Why it is missing, if the recorded run did ask for it."""
        cause = f"was left out: {left_out}" if left_out else "is not in the recording"
        super().__init__(f"{what} {cause}")


def serves_input(kind: Kind) -> str:
    """The name of the input that holds an answer of `ctx.serves`."""
    return f"whether {kind} is served" + (f" at {kind.version}" if kind.version else "")


class Playback:
    """A context's reader, inputs and clock, for one run.

    What was asked several times is answered in the same order, and then with the last answer.
    """

    cached = False

    def __init__(self, recording: Recording) -> None:
        self.missing: list[str] = []
        """Each NotRecorded, even if the controller has swallowed it."""
        self._times = [each.astimezone(UTC) for each in (recording.time, *recording.later_times)]
        self._reads: defaultdict[tuple[Query, str], list[Read]] = defaultdict(list)
        self._inputs: defaultdict[str, list[Input]] = defaultdict(list)
        self._asked: Counter[Hashable] = Counter()
        for read in recording.reads:
            query = read.query.parsed()
            self._reads[query, query.kind.version].append(read)
        for entry in recording.inputs:
            self._inputs[entry.name].append(entry)

    def clock(self) -> datetime:
        return self._next(None, self._times)

    async def read(self, query: Query, *, live: bool = False) -> list[Object]:
        if same := self._reads.get((query, query.kind.version)):
            read = self._next(query, same)
            if read.objects is None:
                self._fail(in_words(query), read.error, read.left_out)
            return copy.deepcopy(read.objects)
        found = self._derived(query)
        if found is None:
            self.lacks(in_words(query))
        return copy.deepcopy(found)

    async def serves(self, kind: Kind) -> bool:
        name = serves_input(kind)
        if name not in self._inputs:
            for _, read in self._reads_of(kind):
                if read.objects is not None or _is_not_served(read):
                    return read.objects is not None
        return self._value(name, bool)

    async def input(self, name: str, type: type[T], fetch: Fetch[T], reveals: Sequence[Kind]) -> T:
        return self._value(name, type)

    def lacks(self, what: str, left_out: str = "") -> NoReturn:
        lack = NotRecorded(what, left_out)
        self.missing.append(str(lack))
        raise lack

    def _derived(self, query: Query) -> list[Object] | None:
        """Its answer as it follows from another read, if it does."""
        for recorded, read in self._reads_of(query.kind):
            if _is_not_served(read):
                self._fail(in_words(query), read.error)
            found = None if read.objects is None else derive(query, recorded, read.objects)
            if found is not None:
                return found
        return None

    def _value(self, name: str, type: type[T]) -> T:
        what = f"the input {name!r}"
        if name not in self._inputs:
            self._fail(what)
        entry = self._next(name, self._inputs[name])
        if entry.value is msgspec.UNSET:
            self._fail(what, entry.error, entry.left_out)
        try:
            return msgspec.json.decode(msgspec.json.encode(entry.value), type=type)
        except msgspec.ValidationError as error:
            self._fail(f"{what}, as the type that is now asked for ({error}),")

    def _reads_of(self, kind: Kind) -> list[tuple[Query, Read]]:
        return [
            (query, read)
            for (query, _), reads in self._reads.items()
            if same_kind(query.kind, kind)
            for read in reads
        ]

    def _next(self, question: Hashable, answers: Sequence[T]) -> T:
        self._asked[question] += 1
        return answers[min(self._asked[question], len(answers)) - 1]

    def _fail(self, what: str, failure: Failure | None = None, left_out: str = "") -> NoReturn:
        if failure and (error := error_of(failure)):
            raise error
        if failure:
            left_out = f"it raised {failure.type}, which a replay cannot"
        self.lacks(what, left_out)


def _is_not_served(read: Read) -> bool:
    return bool(read.error and read.error.type == NotServed.__name__)
