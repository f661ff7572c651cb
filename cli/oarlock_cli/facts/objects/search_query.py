"""What the text in a search box may mean. `web/api` has two readings if `web` is also a kind."""

import contextlib
import re
from collections.abc import Sequence
from dataclasses import dataclass

from oarlock.errors import InvalidInput
from oarlock.keys import is_namespace
from oarlock.kube import Resource
from oarlock_cli.client.object_names import find_resource
from oarlock_cli.errors import DoesNotExist

LONGEST_TEXT = 600
"""Any key fits."""
_NAMESPACE_FLAG = re.compile(r"(?:^|\s)(?:-n|--namespace)[ =]+(\S+)")
_ALL_NAMESPACES_FLAG = re.compile(r"(?:^|\s)(?:-a|--all-namespaces)(?=\s|$)", re.IGNORECASE)
_QUOTES = "\"'`"


@dataclass(frozen=True)
class Reading:
    terms: tuple[str, ...] = ()
    """A name must contain each."""
    namespace: str = ""
    """Empty means all."""
    resource: Resource | None = None
    """None means the usual kinds."""
    is_a_guess: bool = False
    """Its namespace is a word that has another meaning too."""

    def rank(self, name: str) -> int | None:
        """0 for the name itself, 1 for its beginning, 2 for another part. None for no match."""
        name = name.lower()
        if not all(term in name for term in self.terms):
            return None
        if self.terms == (name,):
            return 0
        return 1 if self.terms and name.startswith(self.terms[0]) else 2


def parse(text: str, resources: Sequence[Resource]) -> list[Reading]:
    """`resources` are the cluster's kinds, in the order of discovery."""
    if len(text) > LONGEST_TEXT:
        raise InvalidInput(
            f"a search of {len(text):,} characters is over the limit of {LONGEST_TEXT}"
        )
    text, namespace = _without_flags(text)
    words = tuple(text.replace("/", " ").split())
    if text.rstrip().endswith("/") and words:  # `demo/` is everything in demo
        words += ("",)

    readings = [Reading(words, namespace)] if "/" not in text and (words or namespace) else []
    for where, kind, name in _arrangements(words, has_slash="/" in text):
        if namespace and where not in ("", namespace):
            continue
        terms, is_a_guess = (name,) if name else (), bool(readings and where)
        kinds: Sequence[Resource | None] = _kinds_named(kind, resources) if kind else [None]
        readings += [Reading(terms, where or namespace, each, is_a_guess) for each in kinds]
    return [each for each in readings if not each.namespace or is_namespace(each.namespace)]


def wants_all_namespaces(text: str) -> bool:
    return bool(_ALL_NAMESPACES_FLAG.search(text))


def word_before_name(text: str) -> str:
    """The `deploy` of `deploy/web`, which is a kind or a namespace. Empty if there is none."""
    *before, name = _without_flags(text)[0].split("/")
    return before[-1].strip() if before and name.strip() else ""


def _without_flags(text: str) -> tuple[str, str]:
    """The rest of the text, and the namespace that a flag names."""
    text = _ALL_NAMESPACES_FLAG.sub(" ", text.lower().strip().strip(_QUOTES))
    flag = _NAMESPACE_FLAG.search(text)
    return (text.replace(flag[0], " "), flag[1]) if flag else (text, "")


def _arrangements(words: Sequence[str], *, has_slash: bool) -> list[tuple[str, str, str]]:
    """The ways in which the words can be a namespace, a kind and a name."""
    match words:
        case [word]:
            return [("", "", word)] if has_slash else [("", word, "")]
        case [first, name]:
            return [("", first, name), (first, "", name)]
        case [first, second, name]:
            return [(first, second, name), (second, first, name)]
    return []


def _kinds_named(word: str, resources: Sequence[Resource]) -> list[Resource]:
    """The one that kubectl would take and its namesakes, so that `service` finds Knative's too."""
    found = [each for each in resources if word in (each.kind.name.lower(), each.plural)]
    with contextlib.suppress(DoesNotExist):
        found.insert(0, find_resource(resources, word))
    return list(dict.fromkeys(found))
