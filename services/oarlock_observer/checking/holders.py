"""Finding routes files in what holds them: a ConfigMap, a Secret or Helm values."""

import base64
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

import yaml

from oarlock.errors import InvalidInput
from oarlock_observer.model.extras import LAST_APPLIED
from oarlock_observer.routing.source import Source

_MENTIONS_RECEIVERS = re.compile(r"""\breceivers["']?:|^route:""", re.MULTILINE)
_ALERTMANAGERS_KEYS = re.compile(r"^[ -]*(?:group_by|group_wait|\w+_configs):", re.MULTILINE)
"""Its file has `route` and `receivers` too, and often shares a manifest with the exporter's."""


class Held(NamedTuple):
    source: Source
    compatible: bool = False
    """The values that hold it also turn `exporter-compatible` on."""


def routes_files(source: Source) -> list[Held]:
    """Text that holds none is taken to be one, so that loading says what is wrong with it."""
    documents = _documents(source.text)
    if len(documents) == 1 and _keys(documents[0]).keys() & {"route", "receivers"}:
        return [Held(source)]
    found = [
        Held(inner, _is_compatible(document))
        for document in documents
        for inner in _within(source, document, "", set())
    ]
    if not found and any(_keys(each).keys() & {"kind", "config", "observer"} for each in documents):
        raise InvalidInput(f"{source.name} holds no routes file: nothing in it has receivers")
    return found or [Held(source)]


def _within(source: Source, node: yaml.Node, key: str, seen: set[yaml.Node]) -> Iterator[Source]:
    if node in seen or key == LAST_APPLIED:  # an alias, or kubectl's copy of the manifest
        return
    seen.add(node)
    if isinstance(node, yaml.ScalarNode):
        if _MENTIONS_RECEIVERS.search(text := _decoded(node.value)):
            yield from _in_text(_from_text(source, node, key, text))
    elif _is_routes_map(node):
        if not _ALERTMANAGERS_KEYS.search((inner := _from_map(source, node, key)).text):
            yield inner
    elif isinstance(node, yaml.SequenceNode):
        for item in node.value:
            yield from _within(source, item, key, seen)
    else:
        for name, child in _keys(node).items():
            yield from _within(source, child, name, seen)


def _in_text(source: Source) -> Iterator[Source]:
    """The text can be a routes file, or hold one in turn, as an Argo CD Application's values do."""
    documents = _documents(source.text)
    is_routes = any("route" in _keys(each) or _is_routes_map(each) for each in documents)
    if is_routes or (not documents and re.search(r"^ *route:", source.text, re.MULTILINE)):
        if not _ALERTMANAGERS_KEYS.search(source.text):
            yield source
        return
    for document in documents:
        if not isinstance(document, yaml.ScalarNode):
            yield from _within(source, document, "", set())


def _is_routes_map(node: yaml.Node) -> bool:
    """The OpenTelemetry Collector has `receivers` too, but as a map."""
    return isinstance(_keys(node).get("receivers"), yaml.SequenceNode)


def _from_text(source: Source, node: yaml.ScalarNode, key: str, text: str) -> Source:
    """Only after a `|` does each line of the text have a line of its own in the file."""
    if node.style != "|" or text != node.value:
        return Source(f"{source.name}[{key}]", text)
    first = node.start_mark.line + 1
    return Source(source.name, text, _lines(source, first, text))


def _from_map(source: Source, node: yaml.Node, key: str) -> Source:
    start = node.start_mark
    text = " " * start.column + source.text[start.index : node.end_mark.index]
    if not _documents(text):  # it uses an anchor from elsewhere in the values
        return Source(f"{source.name}[{key}]", yaml.serialize(node))
    return Source(source.name, text, _lines(source, start.line, text))


def _lines(source: Source, first: int, text: str) -> list[int]:
    return [source.line(first + index) for index in range(text.count("\n") + 1)]


def _is_compatible(values: yaml.Node) -> bool:
    node: yaml.Node | None = values
    for key in ("observer", "settings", "exporter-compatible"):
        node = _keys(node).get(key)
    return node is not None and str(node.value).lower() == "true"


def _documents(text: str) -> list[yaml.Node]:
    """Empty for invalid YAML, as a routes file can be until its variables are expanded."""
    try:
        nodes = yaml.compose_all(text, yaml.SafeLoader)
        return [node for node in nodes if node.value]
    except (yaml.YAMLError, RecursionError):
        return []


def _keys(node: yaml.Node | None) -> dict[str, yaml.Node]:
    if not isinstance(node, yaml.MappingNode):
        return {}
    return {key.value: value for key, value in node.value if isinstance(key, yaml.ScalarNode)}


def _decoded(text: str) -> str:
    """A Secret has its files in base64."""
    with suppress(ValueError):
        return base64.b64decode(text, validate=True).decode("utf-8-sig")
    return text
