"""The words for a plan's objects and writes."""

import re
from enum import StrEnum
from typing import NamedTuple

from oarlock.errors import InvalidInput
from oarlock.keys import Key
from oarlock_cli.output.wording import kind_name, object_title
from oarlock_cli.plan.facts import Write


class Tone(StrEnum):
    """What some words are, from which a terminal or a style sheet takes their look."""

    PLAIN = "plain"
    GOOD = "good"
    WARN = "warn"
    BAD = "bad"
    ASIDE = "aside"
    ACTOR = "actor"
    OBJECT = "object"


class Phrase(NamedTuple):
    text: str
    tone: Tone = Tone.PLAIN
    key: str = ""
    """Of the object that it names."""


DEEDS = {"create": Tone.GOOD, "change": Tone.WARN, "delete": Tone.BAD}
"""What can be done to an object."""


def title(key: str, home: str | None = None) -> str:
    """With no namespace, if that is `home`."""
    try:
        parsed = Key.parse(key)
    except InvalidInput:  # a manifest may be refused for its very name
        return key
    if parsed.namespace == home:
        return f"{kind_name(parsed.kind)} {parsed.name}"
    return object_title(parsed)


def namespace_of(key: str) -> str:
    return key.partition("/")[0]


def kind_of(key: str) -> str:
    return key.split("/")[1]


def actor(controller: str) -> str:
    return controller or "Kubernetes"


def deed(write: Write) -> str:
    """`create`, `change` or `delete`. To remove an object's last finalizer is to delete it."""
    if write.verb == "delete" or (write.before and not write.after):
        return "delete"
    return "create" if write.verb == "create" or (write.after and not write.before) else "change"


def reason(write: Write) -> str:
    """Nothing if it only repeats the request, as `create the Route web` does."""
    name = write.object.rpartition("/")[2]
    repeats = re.fullmatch(rf"(create|update|delete) the \w+ {re.escape(name)}", write.reason)
    return "" if repeats or write.reason == "update the status" else write.reason


def is_status(write: Write) -> bool:
    return write.subresource == "status"
