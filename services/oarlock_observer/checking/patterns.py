"""Patterns that are valid, but that nothing in a cluster will match."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

import re2

from oarlock_observer.routing.rules import NEVER, SOURCES, Rule
from oarlock_observer.routing.variables import UNKNOWN

TYPES = ("Normal", "Warning")

_COMMON_KINDS = (
    *("Pod", "Node", "Deployment", "ReplicaSet", "StatefulSet", "DaemonSet", "Job", "CronJob"),
    *("Service", "Ingress", "PersistentVolumeClaim", "HorizontalPodAutoscaler"),
)
_COMMON_REASONS = (
    *("BackOff", "Unhealthy", "Killing", "Pulling", "Pulled", "NodeNotReady", "OOMKilling"),
    *("FailedScheduling", "FailedMount", "FailedCreate", "BackoffLimitExceeded"),
)
_STATUSES = {
    "CrashLoopBackOff": "reason: BackOff",
    "ImagePullBackOff": "message: ImagePullBackOff",
    "ErrImagePull": "message: ErrImagePull",
    "OOMKilled": "source: pod with message: OOMKilled",
}
"""kubectl shows these for a pod, so people take them for reasons. Each with what does match."""
_OWN_REASONS = {
    "pod": re.compile(r"(?:container|resize)_\w+|not_ready"),
    "change": re.compile(r"rollout_\w+|node_condition|changed|(?:un)?cordoned"),
}
"""By source, those of its reasons that no Event is likely to have."""
_WORDS = re.compile(r"[-\w!, |^$()]+")
"""A pattern that is only a choice between words."""


def is_known(pattern: Any) -> bool:
    """Whether it is set, and is what the file will have where it runs."""
    return bool(pattern) and UNKNOWN not in text_of(pattern)


def text_of(pattern: Any) -> str:
    return str(pattern.pattern.decode())


def admits(pattern: Any, value: str) -> bool:
    return not is_known(pattern) or bool(pattern.search(value.encode()))


def hopeless_patterns(rule: Rule) -> Iterator[tuple[str, str]]:
    """Each is a key of the rule, and why it will not match."""
    for key, values in (("type", TYPES), ("source", SOURCES)):
        pattern = getattr(rule, key)
        if not any(admits(pattern, value) for value in values) and text_of(pattern) != NEVER:
            yield key, _none_of(text_of(pattern), key, values)
    for key in ("namespace", "kind", "reason"):
        for word in _choices(getattr(rule, key)):
            if why := _why_never(key, word):
                yield key, f"{word!r} never matches: {why}"


def own_reasons(rule: Rule) -> Iterator[tuple[str, str]]:
    """Each is a reason that the rule names, and the only source that has it."""
    for word in _choices(rule.reason):
        for source, reasons in _OWN_REASONS.items():
            if reasons.fullmatch(word):
                yield word, source


def _choices(pattern: Any) -> list[str]:
    """Empty unless the pattern is only a choice between words."""
    if is_known(pattern) and _WORDS.fullmatch(text := text_of(pattern)):
        return list(filter(None, re.split(r"[|^$()]", text)))
    return []


def _none_of(text: str, key: str, values: Sequence[str]) -> str:
    if meant := [value for value in values if re2.search(f"(?i){text}", value)]:
        return f"{text!r} never matches: case counts, so write {'|'.join(meant)}"
    return f"{text!r} never matches: a {key} is one of {', '.join(values)}"


def _why_never(key: str, word: str) -> str:
    if word.startswith("!"):
        return "a pattern cannot be negated, so put the name under drop"
    if "," in word or word != word.strip():
        return "separate choices with | and no spaces"
    if key == "namespace":
        return "a namespace's name is in lower case" if word != word.lower() else ""
    if key == "reason" and word in _STATUSES:
        return f"that is a pod's status, and no reason; use {_STATUSES[word]}"
    for name in _COMMON_KINDS if key == "kind" else _COMMON_REASONS:
        if word != name and word.lower() in (name.lower(), f"{name.lower()}s"):
            return f"it is spelt {name}"
    return ""
