"""Label selectors, with the API server's syntax and meaning."""

import re
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Literal, NamedTuple

from oarlock.errors import InvalidInput
from oarlock.keys import Object

Operator = Literal["In", "NotIn", "Exists", "DoesNotExist", "Gt", "Lt"]

_NAME = r"[A-Za-z0-9]([A-Za-z0-9._-]{0,61}[A-Za-z0-9])?"
_DNS_LABEL = r"[a-z0-9]([a-z0-9-]*[a-z0-9])?"
_KEY = re.compile(rf"((?=[^/]{{1,253}}/){_DNS_LABEL}(\.{_DNS_LABEL})*/)?{_NAME}")
_VALUE = re.compile(rf"({_NAME})?")
_INTEGER = re.compile(r"[0-9]{1,18}")
_WORD = r"[^\s,=!<>()]"
# Every repeat is possessive, so that no text is looked at twice.
_TERM = re.compile(
    rf"""\s*+(?: !\s*+(?P<absent>{_WORD}++)
              | (?P<key>{_WORD}++)
                (?: \s*+(?P<sign>==|!=|=|<|>)\s*+(?P<value>{_WORD}*+)
                  | \s++(?P<set>in|notin)\s*+\((?P<values>[^()]*+)\) )? )
        \s*+(?:,(?=\s*+\S)|\Z)""",
    re.VERBOSE,
)
_REMEMBERED_LENGTH = 1024
_FEW_REQUIREMENTS = 16
_OPERATORS: dict[str, Operator] = {
    "=": "In", "==": "In", "in": "In", "!=": "NotIn", "notin": "NotIn", ">": "Gt", "<": "Lt",
}  # fmt: skip


def is_label_key(text: str) -> bool:
    """Whether this may be the key of a label or an annotation."""
    return bool(_KEY.fullmatch(text))


def is_label_value(text: str) -> bool:
    """Whether a label could have this value."""
    return bool(_VALUE.fullmatch(text))


class Requirement(NamedTuple):
    """One term of a selector."""

    key: str
    operator: Operator
    values: frozenset[str] = frozenset()

    def matches(self, labels: Mapping[str, str]) -> bool:
        """Whether these labels meet it."""
        value = labels.get(self.key)
        match self.operator:
            case "In":
                return value in self.values
            case "NotIn":
                return value not in self.values
            case "Exists":
                return value is not None
            case "DoesNotExist":
                return value is None
        if value is None or not _INTEGER.fullmatch(value):
            return False
        bound = int(min(self.values))
        return int(value) > bound if self.operator == "Gt" else int(value) < bound

    def __str__(self) -> str:
        values = ",".join(sorted(self.values))
        single = len(self.values) == 1
        match self.operator:
            case "In":
                return f"{self.key}={values}" if single else f"{self.key} in ({values})"
            case "NotIn":
                return f"{self.key}!={values}" if single else f"{self.key} notin ({values})"
            case "Exists":
                return self.key
            case "DoesNotExist":
                return f"!{self.key}"
            case "Gt":
                return f"{self.key}>{values}"
            case "Lt":
                return f"{self.key}<{values}"


@dataclass(frozen=True)
class Selector:
    """Requirements that must all hold. With none, it selects everything."""

    requirements: tuple[Requirement, ...] = ()

    @staticmethod
    def parse(text: str) -> "Selector":
        """From kubectl's syntax: `app=web,tier in (a,b),!canary`."""
        return (_remembered if len(text) <= _REMEMBERED_LENGTH else _parse)(text)

    @staticmethod
    def from_labels(labels: Mapping[str, str]) -> "Selector":
        """Selects the objects that have all these labels."""
        return Selector(tuple(_requirement(k, "In", [v]) for k, v in sorted(labels.items())))

    @staticmethod
    def from_spec(spec: Object | None) -> "Selector":
        """From a LabelSelector with `matchLabels` and `matchExpressions`. None selects all."""
        spec = spec or {}
        requirements = list(Selector.from_labels(spec.get("matchLabels") or {}).requirements)
        for index, expression in enumerate(spec.get("matchExpressions") or ()):
            operator, values = expression.get("operator"), expression.get("values") or []
            where = f"matchExpressions[{index}]"
            if operator not in ("In", "NotIn", "Exists", "DoesNotExist"):
                raise InvalidInput(
                    f"{where}.operator: {operator!r} is not In, NotIn, Exists or DoesNotExist"
                )
            if bool(values) != (operator in ("In", "NotIn")):
                need = "takes no values" if values else "needs at least one value"
                raise InvalidInput(f"{where}.values: {operator} {need}")
            requirements.append(_requirement(expression.get("key", ""), operator, values))
        return Selector(tuple(requirements))

    def matches(self, labels: Mapping[str, str] | None) -> bool:
        """Whether these labels meet every requirement."""
        labels = labels or {}
        if len(self.requirements) <= _FEW_REQUIREMENTS:
            return all(requirement.matches(labels) for requirement in self.requirements)
        # A long selector costs no more than the object has labels.
        needed, by_key = self._merged
        return needed <= labels.keys() and all(
            requirement.matches(labels) for key in labels for requirement in by_key.get(key, ())
        )

    @cached_property
    def _merged(self) -> tuple[set[str], dict[str, list[Requirement]]]:
        """The keys that a match must have, and by key one requirement for each operator."""
        groups: defaultdict[tuple[str, Operator], list[frozenset[str]]] = defaultdict(list)
        for key, operator, values in self.requirements:
            groups[key, operator].append(values)
        by_key: dict[str, list[Requirement]] = {}
        for (key, operator), sets in groups.items():
            by_key.setdefault(key, []).append(
                Requirement(key, operator, _strictest(operator, sets))
            )
        needed = {key for key, operator in groups if operator not in ("NotIn", "DoesNotExist")}
        return needed, by_key

    def __str__(self) -> str:
        return ",".join(map(str, self.requirements))


EVERYTHING = Selector()


def _parse(text: str) -> Selector:
    text = text.strip()
    terms: dict[tuple[str, Operator, str | None], None] = {}
    position = 0
    while position < len(text):
        term = _TERM.match(text, position)
        if not term:
            raise InvalidInput(f"malformed label selector at {text[position:][:60]!r}")
        position = term.end()
        absent, key, sign, value, set_, values = term.groups()
        if absent:
            terms[absent, "DoesNotExist", None] = None
        elif sign or set_:
            terms[key, _OPERATORS[sign or set_], value if sign else values] = None
        else:
            terms[key, "Exists", None] = None
    return Selector(tuple(_requirement(key, how, _split(values)) for key, how, values in terms))


_remembered = lru_cache(maxsize=1024)(_parse)


def _split(values: str | None) -> list[str]:
    return [] if values is None else [value.strip() for value in dict.fromkeys(values.split(","))]


def _strictest(operator: Operator, sets: list[frozenset[str]]) -> frozenset[str]:
    """The values of the one requirement that holds when all of these do."""
    if operator == "In":
        return frozenset.intersection(*sets)
    if operator in ("Gt", "Lt"):
        return (max if operator == "Gt" else min)(sets, key=lambda values: int(min(values)))
    return frozenset().union(*sets)


def _requirement(key: str, operator: Operator, values: list[str]) -> Requirement:
    if not is_label_key(key):
        raise InvalidInput(f"{key[:80]!r} is not a valid label key")
    for value in values:
        if not is_label_value(value):
            raise InvalidInput(f"{value[:80]!r} is not a valid value for the label {key}")
        if operator in ("Gt", "Lt") and not _INTEGER.fullmatch(value):
            raise InvalidInput(f"the label {key} can be compared with an integer, not {value!r}")
    return Requirement(key, operator, frozenset(values))
