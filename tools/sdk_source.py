"""The SDK's public names as its source has them, where aliases and fields' docstrings survive."""

import ast
import copy
import functools
import itertools
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

SDK = Path(__file__).resolve().parent.parent / "sdk"

Function = ast.FunctionDef | ast.AsyncFunctionDef


@dataclass
class Definition:
    module: str
    name: str
    node: ast.stmt
    signatures: list[str]
    """More than one for a function with overloads."""
    doc: str
    members: list["Definition"] = field(default_factory=list)


@functools.cache
def _tree(module: str) -> ast.Module:
    path = SDK.joinpath(*module.split("."))
    return ast.parse(
        (path / "__init__.py" if path.is_dir() else path.with_suffix(".py")).read_text()
    )


def public_names(module: str) -> list[str]:
    """Its `__all__`, or else all that it defines."""
    defined = _definitions(module, _tree(module).body)
    if "__all__" in defined:
        return ast.literal_eval(defined["__all__"].node.value)
    return [name for name, each in defined.items() if _is_public(each)]


@functools.cache
def find(module: str, name: str) -> Definition | None:
    """Follows imports. None for a name that comes from outside the SDK."""
    if found := _definitions(module, _tree(module).body).get(name):
        if isinstance(found.node, ast.ClassDef):
            found.members = [each for each in _members(found).values() if _is_public(each)]
        return found
    for node in ast.walk(_tree(module)):
        if isinstance(node, ast.ImportFrom) and (node.module or "").split(".")[0] == "oarlock":
            for alias in node.names:
                if (alias.asname or alias.name) == name:
                    return find(node.module, alias.name)
    return None


def bases(cls: Definition) -> list[Definition]:
    """Those that the SDK defines."""
    names = (ast.unparse(base).partition("[")[0] for base in getattr(cls.node, "bases", ()))
    return [base for name in names if (base := find(cls.module, name))]


def _is_public(definition: Definition) -> bool:
    """Also false for what only the SDK's own machinery uses."""
    decorators = " ".join(map(ast.unparse, getattr(definition.node, "decorator_list", ())))
    return not (
        (definition.name.startswith("_") and definition.name != "__init__")
        or definition.name in ("model_config", "to_proto", "from_proto")
        or definition.doc.startswith("Deprecated")
        or "deprecated(" in decorators
        or " = TypeVar(" in definition.signatures[0]
    )


def _members(cls: Definition) -> dict[str, Definition]:
    members = _definitions(cls.module, cls.node.body)
    if not (init := members.get("__init__")):
        return members
    types = {
        arg.arg: arg.annotation for arg in ast.walk(init.node.args) if isinstance(arg, ast.arg)
    }
    attributes = {}
    for node, doc in _with_docs(init.node.body):
        owner, _, name = _target(node).partition(".")
        if owner == "self" and name.isidentifier():
            annotation = getattr(node, "annotation", None) or types.get(ast.unparse(node.value))
            signature = f"{name}: {ast.unparse(annotation)}" if annotation else name
            attributes[name] = Definition(cls.module, name, node, [signature], doc)
    return {"__init__": init} | attributes | members


def _definitions(module: str, body: Sequence[ast.stmt]) -> dict[str, Definition]:
    found: dict[str, Definition] = {}
    for node, doc in _with_docs(body):
        name = node.name if isinstance(node, Function | ast.ClassDef) else _target(node)
        if not name.isidentifier():
            continue
        if name not in found:
            found[name] = Definition(module, name, node, [_signature(node)], doc)
            continue
        # An overload, the function behind the overloads, or a property's setter.
        found[name].doc = found[name].doc or doc
        if "overload" in _decorators(node):
            found[name].signatures.append(_signature(node))
    return found


def _with_docs(body: Sequence[ast.stmt]) -> Iterator[tuple[ast.stmt, str]]:
    """An assignment's docstring is the string that follows it."""
    for node, following in itertools.pairwise([*body, ast.Pass()]):
        holder = node if isinstance(node, Function | ast.ClassDef) else ast.Module([following], [])
        yield node, ast.get_docstring(holder) or ""


def _target(node: ast.stmt) -> str:
    if isinstance(node, ast.AnnAssign):
        return ast.unparse(node.target)
    return ast.unparse(node.targets[0]) if isinstance(node, ast.Assign) else ""


def _decorators(node: ast.stmt) -> set[str]:
    return {ast.unparse(each).rpartition(".")[2] for each in getattr(node, "decorator_list", ())}


def _signature(node: ast.stmt) -> str:
    if isinstance(node, ast.ClassDef):
        return f"class {node.name}({', '.join(map(ast.unparse, node.bases))})".removesuffix("()")
    if not isinstance(node, Function):
        return _assignment(node)
    returns = ast.unparse(node.returns).strip("'") if node.returns else "None"
    decorators = _decorators(node)
    if decorators & {"property", "cached_property"}:
        return f"{node.name}: {returns}"
    arguments = copy.deepcopy(node.args)
    for listed in (arguments.posonlyargs, arguments.args):
        listed[:] = [arg for arg in listed if arg.arg not in ("self", "cls")]
    words = sorted(decorators & {"classmethod", "staticmethod"})
    words += ["async"] * isinstance(node, ast.AsyncFunctionDef)
    spaced = re.sub(r"(?<=[\w\]])=(?=\S)", " = ", ast.unparse(arguments))
    call = f"{node.name}({spaced}) -> {returns}".removesuffix(" -> None")
    return " ".join([*words, call])


def _assignment(node: ast.stmt) -> str:
    """A call of `field` or `Field` is shown as the default that it gives, if any."""
    value = getattr(node, "value", None)
    if isinstance(value, ast.Call) and ast.unparse(value.func) in ("field", "Field"):
        given = {keyword.arg: keyword.value for keyword in value.keywords}
        factory = given.get("default_factory")
        node = copy.copy(node)
        default = value.args[0] if value.args else given.get("default")
        node.value = ast.Call(factory, [], []) if factory else default
    return re.sub(r" = Annotated\[(\w+), .*\]$", r" = Annotated[\1, ...]", ast.unparse(node))
