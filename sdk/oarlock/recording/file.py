"""A recording as JSON text."""

import json
import os
from pathlib import Path

import msgspec

from oarlock.errors import InvalidInput
from oarlock.fields import dig
from oarlock.recording.format import VERSION, Recording

_MARK = "oarlockRecording"


def dumps(recording: Recording) -> str:
    return msgspec.json.format(msgspec.json.encode(recording), indent=2).decode() + "\n"


def load(path: str | os.PathLike[str]) -> Recording:
    """Raises InvalidInput that names the file and the cause."""
    try:
        return loads(Path(path).read_bytes(), str(path))
    except OSError as error:
        raise InvalidInput(f"cannot read {path}: {error.strerror}") from None


def loads(text: str | bytes, source: str = "the recording") -> Recording:
    if not text.strip():
        raise InvalidInput(f"{source} is empty")
    try:
        document = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise InvalidInput(f"{source} is not valid JSON: {error}") from None
    if isinstance(inner := dig(document, "recording", "text"), str):
        return loads(inner, source)  # a whole response, as grpcurl prints it
    if not (isinstance(document, dict) and _MARK in document):
        raise InvalidInput(
            f"{source} is not a recording, since it has no field `{_MARK}`: "
            "make one with `oarlock reconcile CONTROLLER KEY --record FILE`"
        )
    version = document[_MARK]
    if type(version) is int and version != VERSION:
        raise InvalidInput(
            f"{source} has format version {version}, and this Oarlock reads version {VERSION}: "
            "use the release that recorded it"
        )
    try:
        return msgspec.convert(document, Recording)
    except msgspec.ValidationError as error:
        raise InvalidInput(f"{source} is not a valid recording: {error}") from None
