"""Keeping a routes file's secrets out of what is said about it."""

import json
import re
from collections.abc import Callable, Iterator, Mapping

from oarlock_observer.routing.document import Document

_SECRET_KEY = re.compile(r"(?i)(?:token|secret|password|key|authorization|credentials?)$")
_SHORTEST_SECRET = 6


def hider(document: Document, variables: Mapping[str, str]) -> Callable[[str], str]:
    """A function that puts a variable's name in place of its value, and dots for other secrets."""
    written = (*document.run_on_values, *_secrets_in(document.at(("receivers",))))
    shown_as = {form: "…" for value in written for form in _forms(value)}
    shown_as |= {form: f"${{{name}}}" for name in variables for form in _forms(variables[name])}
    if not shown_as:
        return str
    secret = re.compile("|".join(map(re.escape, sorted(shown_as, key=len, reverse=True))))
    return lambda text: secret.sub(lambda found: shown_as[found[0]], text)


def _secrets_in(value: object, key: str = "") -> Iterator[str]:
    """A layout can hold one too, such as a pager's `routing_key`."""
    if isinstance(value, dict):
        for name, item in value.items():
            yield from _secrets_in(item, key if _SECRET_KEY.search(key) else name)
    elif isinstance(value, list):
        for item in value:
            yield from _secrets_in(item, key)
    elif isinstance(value, str) and _SECRET_KEY.search(key) and "{{" not in value:
        yield value


def _forms(value: str) -> Iterator[str]:
    """The value and the parts that YAML may cut it into, as they are and as JSON escapes them."""
    for part in (value, *value.split(), *re.split(r"[\s,\[\]{}]", value)):
        if len(part) >= _SHORTEST_SECRET:
            in_json = json.dumps(part, ensure_ascii=False)[1:-1]
            by_go = re.sub("[<>&]", lambda found: f"\\u{ord(found[0]):04x}", in_json)
            yield from (part, in_json, by_go)
