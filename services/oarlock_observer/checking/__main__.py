"""The program behind `oarlock routes`, which may not import the observer.

Its input is lines of JSON: a request, and then any records of the history, each with its extras.
Its output is one JSON object, which has `error` if the request could not be carried out.
"""

import os
import sys
from collections.abc import Iterable, Iterator

import msgspec

from oarlock import times
from oarlock.errors import InvalidInput
from oarlock_observer.checking.requests import Request, answer
from oarlock_observer.model.extras import Extras
from oarlock_observer.model.records import Record
from oarlock_observer.store.extras import Stored


def _history(lines: Iterable[bytes]) -> Iterator[Stored]:
    decode = msgspec.json.Decoder(tuple[Record, Extras | None]).decode
    return (Stored(*decode(line)) for line in lines)


def main() -> None:
    lines = sys.stdin.buffer
    request = msgspec.json.decode(lines.readline(), type=Request)
    try:
        result = answer(request, _history(lines), os.environ, times.now)  # noqa: TID251
    except InvalidInput as error:
        result = {"error": str(error)}
    sys.stdout.buffer.write(msgspec.json.encode(result))


if __name__ == "__main__":
    main()
