"""Where the console's words differ from the command's, which scripts may depend on."""

import re

from oarlock.keys import Key, Kind
from oarlock_cli.output import wording

_KNATIVE_SERVICE = re.compile(r"(?<![\w./-])(Services?)\.serving\.knative\.dev\b")
# A list, since any other first word may be a name, such as `web` or `revision`.
_ORDINARY_START = re.compile(
    r"(a|all|an|at|both|cannot|could|frozen|held|it|its|needs|no|none|not|nothing|only|receivers?"
    r"|the|there|these|this|traffic is|waiting|waits|you|your) "
)


def plain_kinds(title: str) -> str:
    """With `Knative Service` for `Service.serving.knative.dev`, except inside a key."""
    return _KNATIVE_SERVICE.sub(r"Knative \1", title)


def kind_name(kind: Kind | str) -> str:
    return plain_kinds(wording.kind_name(kind))


def kind_plural(kind: str) -> str:
    return plain_kinds(wording.kind_plural(kind))


def object_title(key: Key) -> str:
    return plain_kinds(wording.object_title(key))


def short_key(text: str, namespace: str) -> str:
    return plain_kinds(wording.short_key(text, namespace))


def sentence(message: str) -> str:
    """With a capital, unless it may begin with a name."""
    return message[0].upper() + message[1:] if _ORDINARY_START.match(message) else message
