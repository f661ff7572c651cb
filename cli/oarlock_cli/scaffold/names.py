"""The names in a project, all of which follow from its controller's."""

import importlib.util
import keyword
import re
import sys
from dataclasses import dataclass
from importlib.metadata import entry_points

from oarlock.errors import InvalidInput, one_line
from oarlock.sandbox.options import GATEWAY, SERVICES

LONGEST = 43
"""The chart puts words around it, in names that may have 63 characters."""

_LABEL = re.compile(r"[a-z]([a-z0-9-]*[a-z0-9])?")
_COMPONENTS = {
    *(GATEWAY, *SERVICES, "issuer"),
    # The chart's other accounts and roles.
    *("cleanup", "operator", "viewer"),
    # The sandbox's other processes.
    *("etcd", "kube-apiserver", "kube-controller-manager", "kube-scheduler", "nodes"),
    "otlp-receiver",
    # What stands for several components, in the chart and in `--set`.
    *("common", "defaults", "services"),
}
_ROLE_PREFIXES = ("gateway-for-", "issuer-for-", "cleanup-for-")
_USED_BY_THE_TEMPLATES = {
    *("Column", "Condition", "Context", "Controller", "Done", "Kind", "Model", "Resource", "Root"),
    *("ServiceSettings", "Status", "Harness", "InMemory", "Iterator", "Path", "EXAMPLE", "KEY"),
}


@dataclass(frozen=True)
class Names:
    name: str
    """Such as `backup-policy`. An ending `-controller` or `-operator` is left out of the kind."""
    package: str
    """`backup_policy`"""
    kind: str
    """`BackupPolicy`"""
    plural: str
    """`backuppolicies`"""

    @classmethod
    def of(cls, name: str) -> "Names":
        """Raises InvalidInput for a name with which the project would not work."""
        from oarlock.resources.crd import plural_of  # pydantic would slow every command's start

        subject = re.sub(r"-(controller|operator)$", "", name)
        kind = "".join(word.capitalize() for word in subject.split("-"))
        names = cls(name, name.replace("-", "_"), kind, plural_of(kind.lower()))
        if problem := names._problem():
            raise InvalidInput(f"a controller cannot be named '{one_line(name, 80)}': {problem}")
        return names

    def _problem(self) -> str:
        if not _LABEL.fullmatch(self.name):
            return (
                "it must be a DNS label, of lower-case letters, digits and hyphens, "
                "that starts with a letter and does not end with a hyphen"
            )
        if len(self.name) > LONGEST:
            return f"it has {len(self.name)} characters, and the limit is {LONGEST}"
        if self.name in _COMPONENTS:
            return "that is the name of a built-in component of Oarlock"
        if self.name.startswith(_ROLE_PREFIXES):
            return "the chart names the roles of its built-in components so"
        for word in (self.package, self.kind):
            if keyword.iskeyword(word):
                return f"{word} is a Python keyword"
        if self.package in sys.stdlib_module_names:
            return f"{self.package} is a module of Python's standard library"
        if self.package in ("test", "tests", "conftest"):
            return "its package would be taken for the project's tests"
        if self._hides_a_module():
            return f"the Python module {self.package} is already installed"
        if self.kind in _USED_BY_THE_TEMPLATES:
            return (
                f"its kind would be {self.kind}, a name that the project needs for something else"
            )
        return ""

    def _hides_a_module(self) -> bool:
        """An earlier project of the same name does not count."""
        earlier = self.name in entry_points(group="oarlock.controllers").names
        return not earlier and importlib.util.find_spec(self.package) is not None
