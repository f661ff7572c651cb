"""Finds the files that `-f` names, and the objects in them."""

import glob
import itertools
import json
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from oarlock.errors import InvalidInput
from oarlock.keys import Kind, Object
from oarlock_cli.plan.reading.documents import MOST_BYTES, Allowance, Document, Malformed, documents

_EXTENSIONS = (".json", ".yaml", ".yml")
_STDIN = "-"
_MOST_OBJECTS = 10_000


class Manifest(NamedTuple):
    """An object as it is written. It has an `apiVersion`, a `kind` and a map for `metadata`."""

    object: Object
    file: str
    document: int
    line: int
    warnings: tuple[str, ...] = ()

    @property
    def place(self) -> str:
        return f"{self.file}, document {self.document}, line {self.line}"


def read_manifests(paths: Sequence[str], *, recursive: bool = False) -> list[Manifest]:
    """In the order in which kubectl would apply them. Raises InvalidInput if there are none."""
    try:
        files = [file for path in paths for file in _files(path, recursive)]
        if files.count(_STDIN) > 1:
            raise InvalidInput("-f - can be given only once")
        allowance = Allowance()
        found = (manifest for file in files for manifest in _read(file, allowance))
        return _within_bounds(found, ", ".join(map(_title, paths)))
    except OSError as error:
        raise InvalidInput(f"cannot read {error.filename}: {error.strerror}") from None


def parse_manifests(content: bytes, title: str, most_bytes: int) -> list[Manifest]:
    """As of a file of this title, whose aliases may bring it up to `most_bytes`."""
    allowance = Allowance(most_bytes)
    allowance.left -= len(content)
    return _within_bounds(_parse(content, title, allowance), title)


def _within_bounds(found: Iterator[Manifest], source: str) -> list[Manifest]:
    manifests = list(itertools.islice(found, _MOST_OBJECTS + 1))
    if not manifests:
        raise InvalidInput(f"there are no objects in {source}")
    if len(manifests) > _MOST_OBJECTS:
        raise InvalidInput(f"the input has over {_MOST_OBJECTS:,} objects: plan them in parts")
    return manifests


def _files(given: str, recursive: bool) -> list[str]:
    if given == _STDIN or Path(given).is_file():
        return [given]
    if given.startswith(("http://", "https://")):
        raise InvalidInput("-f takes no URL: download the file, and pipe it to -f -")
    if not given:
        raise InvalidInput("-f needs a file, a directory or -")
    if Path(given).is_dir():
        if found := list(_files_in(Path(given), recursive)):
            return found
        more = "" if recursive else "; -R looks in the directories within it"
        raise InvalidInput(f"{given} has no file that ends in .json, .yaml or .yml{more}")
    if Path(given).exists():  # a pipe, as from `-f <(helm template ...)`
        return [given]
    several = given.split(",") if "," in given else sorted(glob.glob(given, include_hidden=True))  # noqa: PTH207
    if several in ([], [given]):
        raise InvalidInput(f"there is no file or directory {given}")
    return [file for path in several for file in _files(path, recursive)]


def _files_in(directory: Path, recursive: bool) -> Iterator[str]:
    for path in sorted(directory.iterdir()):
        if path.is_dir():
            if recursive and not path.is_symlink():
                yield from _files_in(path, recursive)
        elif path.name.endswith(_EXTENSIONS):
            yield str(path)


def _title(file: str) -> str:
    return "stdin" if file == _STDIN else file


def _read(file: str, allowance: Allowance) -> Iterator[Manifest]:
    with sys.stdin.buffer if file == _STDIN else Path(file).open("rb") as stream:
        content = stream.read(allowance.left + 1)
    allowance.left -= len(content)
    if allowance.left < 0:
        raise InvalidInput(f"the input is over {MOST_BYTES >> 20} MiB: plan it in parts")
    return _parse(content, _title(file), allowance)


def _parse(content: bytes, title: str, allowance: Allowance) -> Iterator[Manifest]:
    try:
        for document in documents(content.decode(json.detect_encoding(content)), allowance):
            for obj in _objects(document):
                yield Manifest(obj, title, document.number, document.line, document.warnings)
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise InvalidInput(f"{title}, line {line}: not UTF-8; save it as UTF-8") from None
    except Malformed as error:
        raise InvalidInput(f"{title}, {error}") from None


def _objects(document: Document) -> Iterator[Object]:
    def checked(value: Any, what: str) -> Object:
        if fault := _fault(value):
            raise Malformed(document.number, document.line, f"{what} {fault}")
        return {**value, "metadata": value.get("metadata") or {}}

    whole = checked(document.value, "it")
    if "items" not in whole:
        yield whole
        return
    if not isinstance(whole["items"], list | None):
        raise Malformed(document.number, document.line, "its items are not a list")
    # The items of a typed list, such as a PodList, need not say what they are.
    implied = {"apiVersion": whole["apiVersion"], "kind": whole["kind"].removesuffix("List")}
    for index, item in enumerate(whole["items"] or ()):
        untyped = isinstance(item, dict) and not (item.get("kind") or item.get("apiVersion"))
        obj = checked(item | implied if untyped else item, f"items[{index}]")
        if "items" in obj:
            raise Malformed(document.number, document.line, f"items[{index}] is a list in a list")
        yield obj


def _fault(value: Any) -> str:
    if not isinstance(value, dict):
        return "is not an object, which is a map with an apiVersion and a kind"
    for field in ("kind", "apiVersion"):
        if not (value.get(field) and isinstance(value[field], str)):
            return f"has no {field}"
    if not isinstance(value.get("metadata"), dict | None):
        return "has metadata that is not a map"
    try:
        Kind.parse(str(Kind.of(value)))
    except InvalidInput:
        return "has a malformed kind or apiVersion"
    return ""
