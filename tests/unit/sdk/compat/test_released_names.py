"""Every module, name and argument that a release offered is still there."""

import importlib
import inspect
from pathlib import Path

import pytest

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning")

# Its old form is told apart at run time, which tests/integration/sdk/compat covers.
TWO_FORMS = {("oarlock.context", "Context")}


def released():
    modules = {}
    for line in Path(__file__).with_name("released_names.txt").read_text().splitlines():
        if line.startswith("oarlock"):
            names = modules[line] = []
        elif line.startswith(" "):
            names.append(line.strip())
    return modules


RELEASED = released()


def has_member(owner, name):
    """Also as a field, or as an attribute that `__init__` sets."""
    return hasattr(owner, name) or any(
        name in vars(base).get("__annotations__", ())
        or (inspect.isfunction(base.__init__) and name in set_by(base.__init__))
        for base in getattr(owner, "__mro__", ())
    )


def set_by(function):
    return inspect.unwrap(function).__code__.co_names


def call_problems(function, released_parameters):
    """Tries the shortest call, and the longest both by position and by name."""
    parameters = inspect.signature(function).parameters.values()
    signature = inspect.Signature([each for each in parameters if each.name != "self"])
    positional, keywords, required = [], [], []
    group = positional
    for parameter in filter(None, released_parameters.split(", ")):
        if parameter.startswith("*"):
            group = keywords
        else:
            group.append(parameter.removesuffix("="))
            if not parameter.endswith("="):
                required.append(parameter)
    if (order := list(signature.parameters)[: len(positional)]) != positional:
        return [f"its first parameters are {order}"]
    try:
        signature.bind(*positional, **dict.fromkeys(keywords))
        signature.bind(
            *(name for name in positional if name in required),
            **{name: None for name in keywords if name in required},
        )
    except TypeError as error:
        return [str(error)]
    return []


def problems(module, entry):
    path, is_callable, parameters = entry.removesuffix(")").partition("(")
    *owners, name = path.split(".")
    owner = importlib.import_module(module)
    for step in owners:
        owner = getattr(owner, step)
    if not has_member(owner, name):
        return ["it is gone"]
    if is_callable and (module, path) not in TWO_FORMS:
        return call_problems(getattr(owner, name), parameters)
    return []


@pytest.mark.parametrize("module", RELEASED)
def test_a_released_module_still_offers_all_that_it_did(module):
    importlib.import_module(module)
    broken = {entry: found for entry in RELEASED[module] if (found := problems(module, entry))}
    assert broken == {}


@pytest.mark.parametrize(
    "entry",
    [
        "no_such_function(text)",
        "one_line(limit, text)",
        "one_line(text, limit=, *, removed=)",
        "describe()",
        "Retry.no_such_attribute",
    ],
)
def test_a_break_would_be_noticed(entry):
    assert problems("oarlock.errors", entry)
