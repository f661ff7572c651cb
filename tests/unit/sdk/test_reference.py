"""The reference is read from the source, so this compares it with what Python finds at run time."""

import inspect
import re
from pathlib import Path

import pytest

import oarlock
import oarlock.testing

PAGE = (Path(__file__).parents[3] / "docs/develop/sdk-reference.md").read_text()


def entries(text):
    return set(re.findall(r"(?m)^(?:### |- `(?:classmethod |staticmethod |async )*)(\w+)", text))


@pytest.mark.parametrize("module", [oarlock, oarlock.testing])
def test_it_has_every_export(module):
    assert set(module.__all__) <= entries(PAGE)


@pytest.mark.parametrize("cls", [oarlock.Context, oarlock.testing.Harness])
def test_a_class_has_its_own_and_its_inherited_methods(cls):
    section = PAGE.partition(f"### {cls.__name__}\n")[2].partition("\n#")[0]
    methods = inspect.getmembers(cls, inspect.isroutine)
    assert {name for name, _ in methods if not name.startswith("_")} <= entries(section)
