"""Reading a routes file from text, and asking what `oarlock routes` asks."""

import json

from oarlock_observer.checking.requests import Request, answer
from oarlock_observer.routing.base import Mode
from oarlock_observer.routing.loading import Reading
from oarlock_observer.routing.source import Source
from tests.support.observer.builders import moment


def source(text, name="f"):
    return Source(name, text if isinstance(text, str) else json.dumps(text, indent=1))


def read(text, *, compatible=False, **environ):
    return Reading(source(text), environ, Mode(compatible))


def ask(text, history=(), environ=None, **request):
    return answer(Request(source(text), **request), history, environ or {}, lambda: moment(0))


def found(answered, *levels):
    """Each finding of these levels as `LINE KEY: MESSAGE`."""
    return [
        f"{each['line']} {each['key']}: {each['message']}"
        for each in answered["findings"]
        if each["level"] in (levels or ("error", "warning"))
    ]


def to_out(route, **sink):
    """A file with this route, and one receiver that is named `out`."""
    return {"route": route, "receivers": [{"name": "out", **(sink or {"stdout": {}})}]}
