"""The addresses of the console's pages."""

from collections.abc import Mapping
from urllib.parse import quote, urlencode

from oarlock.keys import Key, Kind


def url(path: str, base: Mapping[str, object] | None = None, /, **query: object) -> str:
    """The query is `base` with `query` laid over it. None and empty text are left out."""
    merged = {**(base or {}), **query}
    pairs = {name: str(value) for name, value in merged.items() if value not in (None, "")}
    return f"{path}?{urlencode(pairs, safe=':/', quote_via=quote)}" if pairs else path


def object_url(kind: Kind | str, namespace: str, name: str) -> str:
    return url("/object", kind=kind, namespace=namespace, name=name)


def key_url(key: Key | str) -> str:
    """For a key, or its text: `namespace/Kind.group/name`."""
    namespace, _, rest = str(key).partition("/")
    kind, _, name = rest.partition("/")
    return object_url(kind, namespace, name)
