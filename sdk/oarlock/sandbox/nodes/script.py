"""What a pod's annotations ask of its node."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from oarlock.errors import InvalidInput
from oarlock.times import parse_duration

PREFIX = "sandbox.oarlock.dev/"


class Exit(NamedTuple):
    code: int
    reason: str


COMPLETED = Exit(0, "Completed")


@dataclass(frozen=True)
class Script:
    """One field per annotation. Times are in seconds, and infinite for `never`."""

    start_after: float = 0
    init_done_after: float = 0
    ready_after: float = 0
    exit_after: float = math.inf
    stop_after: float = 0
    back_off: float = 1
    exit_with: Exit = COMPLETED
    crash: Exit | None = None
    crash_loop: Exit | None = None
    termination_message: str = ""
    container: str = ""
    image_pull: str = ""
    resize: str = ""
    evict: str = ""
    manual: bool = False


def read_script(annotations: Mapping[str, str]) -> tuple[Script, list[str]]:
    """The script, and a complaint for each annotation that had to be left out of it."""
    fields, complaints = {}, []
    for key, text in annotations.items():
        if not key.startswith(PREFIX):
            continue
        name = key.removeprefix(PREFIX)
        try:
            if name not in _PARSERS:
                raise InvalidInput(f"unknown annotation; there are {', '.join(_PARSERS)}")
            fields[name.replace("-", "_")] = _PARSERS[name](text.strip())
        except InvalidInput as error:
            complaints.append(f"{key}: {error}")
    return Script(**fields), complaints


def _seconds(text: str) -> float:
    return math.inf if text == "never" else parse_duration(text).total_seconds()


def _exit(text: str) -> Exit:
    match text.split():
        case ["OOMKilled"]:
            return Exit(137, "OOMKilled")
        case [code, *reason] if len(code) <= 3 and code.isdecimal() and len(reason) <= 1:
            return Exit(int(code), "".join(reason) or ("Error" if int(code) else "Completed"))
    raise InvalidInput(f"{text[:40]!r} is not an exit such as 1, OOMKilled or `128 StartError`")


def _one_of(*choices: str) -> Callable[[str], str]:
    def parse(text: str) -> str:
        if text not in choices:
            raise InvalidInput(f"{text[:40]!r} is not one of {', '.join(choices)}")
        return text

    return parse


_PARSERS: dict[str, Callable[[str], Any]] = {
    "start-after": _seconds,
    "init-done-after": _seconds,
    "ready-after": _seconds,
    "exit-after": _seconds,
    "stop-after": _seconds,
    "back-off": _seconds,
    "exit-with": _exit,
    "crash": _exit,
    "crash-loop": _exit,
    "termination-message": str,
    "container": str,
    "image-pull": _one_of("fail"),
    "resize": _one_of("Deferred", "Infeasible", "InProgress", "Error"),
    "evict": str,
    "manual": lambda text: _one_of("true", "false")(text) == "true",
}
