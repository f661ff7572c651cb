"""The work of `--reload`: it restarts a controller whose code was saved, and says how that went."""

import time
from typing import TYPE_CHECKING, NoReturn

from oarlock.errors import OarlockError, describe, one_line

if TYPE_CHECKING:
    from oarlock.sandbox.stack import Stack

_POLL_SECONDS = 0.25


def keep_reloading(stack: "Stack") -> NoReturn:
    while True:
        time.sleep(_POLL_SECONDS)
        for name in stack.options.controllers:
            if changed := stack.custom[name].sources.changed():
                _say(f"{one_line(', '.join(file.name for file in changed), 200)} changed.")
                _reload(stack, name)


def _reload(stack: "Stack", name: str) -> None:
    try:
        stack.reload(name)
    except OarlockError as error:
        _say(f"error: {describe(error)}")
        state = "keeps running" if stack.process(name).pid else "is down"
        _say(f"{name} {state} until the next save.")
    else:
        if not stack.custom[name].sources.changed():
            _say(f"Reloaded {name}.")


def _say(line: str) -> None:
    print(time.strftime("%H:%M:%S"), line, flush=True)
