"""The type of the labels that Loki, Prometheus and Alertmanager take."""

import re
from typing import Annotated

from pydantic import AfterValidator

from oarlock_observer.routing.base import NestedError
from oarlock_observer.routing.templated import Templated
from oarlock_observer.templates import Template

_NAME = re.compile(r"(?!__)[A-Za-z_][A-Za-z0-9_]*")


def _names(labels: dict[str, Template]) -> dict[str, Template]:
    for name in labels:
        if not _NAME.fullmatch(name):
            rule = "use letters, digits and _, and begin with neither a digit nor __"
            raise NestedError(f"{name!r} cannot be a label's name: {rule}", name)
    return labels


Labels = Annotated[dict[str, Templated], AfterValidator(_names)]
