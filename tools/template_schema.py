"""The schema of a Revision's spec, in the CRDs whose templates hold one.

A CRD cannot refer to another. With an open schema instead, the API server would accept a misspelt
field in a template, and the Revision would silently lack it.
"""

import re
import textwrap
from pathlib import Path

# The lines from the spec's `required` to its end, at their depth in each CRD.
_IN_REVISION = re.compile(r"(?m)^ {14}required: \[containers\]\n( {14}.*\n)+")
_IN_TEMPLATE = re.compile(r"(?m)^ {22}required: \[containers\]\n( {22}.*\n)+")


def template_crds(component: Path) -> dict[Path, str]:
    """The wanted text of each such CRD."""
    found = _IN_REVISION.search((component / "crd.yaml").read_text())
    assert found
    schema = textwrap.indent(found[0], " " * 8)
    paths = (component / "optional-crds" / name for name in ("service.yaml", "configuration.yaml"))
    return {path: _IN_TEMPLATE.sub(lambda _: schema, path.read_text()) for path in paths}
