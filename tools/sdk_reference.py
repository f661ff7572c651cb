"""The reference of the SDK. Run by itself, this lists the public names that have no docstring."""

import ast
import re
import textwrap
from collections.abc import Iterator

from sdk_source import Definition, Function, bases, find, public_names

INTRO = """\
# SDK reference

<!-- Generated from sdk/oarlock by `make docs`. Edit its docstrings, not this page. -->

[Your first controller](first-controller.md) shows these names in use, and
[Writing a controller](writing-a-controller.md) has the rules. A name is listed once, under the
first module that offers it. The fields of `ServiceSettings` are in the
[settings reference](../reference/settings.md), and the `Sandbox` has
[its own page](sandbox.md#in-tests).
"""

MODULES = (
    "oarlock",
    "oarlock.testing",
    "oarlock.service",
    "oarlock.admission",
    "oarlock.errors",
    "oarlock.keys",
    "oarlock.fields",
    "oarlock.objects",
    "oarlock.selectors",
    "oarlock.quantities",
    "oarlock.times",
    "oarlock.pause",
    "oarlock.resources.crd",
    "oarlock.cluster.mirror",
    "oarlock.host.tasks",
)
_DESCRIBED_ELSEWHERE = ("ServiceSettings", "Sandbox")
"""Classes whose members another page lists."""


def contents() -> dict[str, list[Definition]]:
    """By the module to import them from."""
    listed: set[tuple[str, str]] = set()
    found: dict[str, list[Definition]] = {}
    for module in MODULES:
        for name in sorted(public_names(module), key=str.lower):
            if not (definition := find(module, name)):
                raise LookupError(f"{module} exports {name}, which the SDK does not define")
            if (definition.module, name) not in listed:
                listed.add((definition.module, name))
                found.setdefault(module, []).append(definition)
    return found


def members(cls: Definition, listed: list[Definition]) -> list[Definition]:
    """With those that it inherits from a base that has no section of its own."""
    if cls.name in _DESCRIBED_ELSEWHERE:
        return []
    hidden = [base for base in bases(cls) if base not in listed]
    inherited = [member for base in hidden for member in members(base, listed)]
    return list({member.name: member for member in (*inherited, *cls.members)}.values())


def item(definition: Definition) -> str:
    signatures = "<br>\n  ".join(f"`{signature}`" for signature in definition.signatures)
    signatures = signatures.replace("builtins.", "")
    # A line that describes an argument stays a line of its own.
    doc = re.sub(r"(?<=\.)\n(?=\w+: )", "<br>\n", definition.doc)
    doc = doc and f"<br>\n{textwrap.indent(doc, '  ')}"
    return f"- {signatures}{doc}\n"


def title(cls: Definition, listed: list[Definition]) -> str:
    """A second class of one name is told apart by its module."""
    first = next(each for each in listed if each.name == cls.name)
    return cls.name if cls is first else f"{cls.name} of {cls.module}"


def link(heading: str) -> str:
    return f"[{heading}](#{heading.lower().replace('.', '').replace(' ', '-')})"


def sections(module: str, definitions: list[Definition], listed: list[Definition]) -> Iterator[str]:
    classes = [each for each in definitions if isinstance(each.node, ast.ClassDef)]
    yield f"## {module}\n"
    if len(classes) > 2:
        yield ", ".join(link(title(cls, listed)) for cls in classes) + "\n"
    yield "".join(item(each) for each in definitions if each not in classes)
    for cls in classes:
        yield f"### {title(cls, listed)}\n"
        if all(base in listed for base in bases(cls)):  # the others are no part of the API
            yield f"`{cls.signatures[0]}`\n"
        yield cls.doc and f"{cls.doc}\n"
        yield "".join(map(item, members(cls, listed)))


def sdk_page() -> str:
    found = contents()
    listed = [each for definitions in found.values() for each in definitions]
    index = ", ".join(map(link, found))
    parts = [part for module in found for part in sections(module, found[module], listed)]
    return "\n".join([INTRO, f"The modules are {index}.\n", *filter(None, parts)])


def undocumented() -> Iterator[str]:
    """Classes, functions and methods. A field's name and type often say enough."""
    listed = [each for definitions in contents().values() for each in definitions]
    for definition in listed:
        for each in (definition, *members(definition, listed)):
            if isinstance(each.node, Function | ast.ClassDef) and not each.doc:
                owner = "" if each is definition else f"{definition.name}."
                if each.name != "__init__":
                    yield f"{each.module}: {owner}{each.name}"


if __name__ == "__main__":
    print(*undocumented(), sep="\n")
