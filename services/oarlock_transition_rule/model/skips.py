"""The annotation by which a pod skips rules."""

import functools
from typing import NamedTuple

import msgspec

from oarlock.errors import one_line
from oarlock.keys import Object
from oarlock.objects import annotations
from oarlock_transition_rule.model.names import SKIP_ANNOTATION


class Skips(NamedTuple):
    rules: frozenset[str] = frozenset()
    """By name."""
    error: str = ""
    """Why the annotation is malformed, and so skips nothing."""


class _Annotation(msgspec.Struct):
    skipRules: list[str] | None = None


_NO_SKIPS = Skips()


def skips_of(pod: Object) -> Skips:
    text = annotations(pod).get(SKIP_ANNOTATION)
    return _parse_skips(text) if text else _NO_SKIPS


@functools.lru_cache(maxsize=16)  # every rule asks about every pod
def _parse_skips(text: str) -> Skips:
    try:
        return Skips(frozenset(msgspec.json.decode(text, type=_Annotation).skipRules or ()))
    except (msgspec.DecodeError, RecursionError) as error:
        return Skips(error=one_line(error, 100))
