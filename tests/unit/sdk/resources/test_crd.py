"""The CRD of a model, and the models that can have none."""

import enum
import subprocess
import sys
from collections.abc import Callable
from decimal import Decimal
from pathlib import Path

import pytest
import yaml
from pydantic import Field, create_model

from oarlock import Column, Kind, Model, Resource
from oarlock.errors import InvalidInput
from oarlock.resources.crd import crd_of
from tests.support.typed_kinds import Limits, Policy, Route, Site, SiteStatus, Tier


class Tree(Model):
    branches: list["Tree"] | None = None


Mixed = enum.Enum("Mixed", {"A": 1, "B": "b"})


def thing(field=(str, ""), fields=None, **attributes):
    spec = create_model("Spec", __base__=Model, some_field=field)
    model = create_model("Thing", __base__=Resource, spec=(spec, ...), **fields or {})
    for name, value in ({"KIND": Kind("Thing", "example.com", "v1")} | attributes).items():
        setattr(model, name, value)
    return model


def test_it_has_descriptions_defaults_columns_and_the_status_subresource():
    (version,) = crd_of(Site)["spec"]["versions"]
    root = version["schema"]["openAPIV3Schema"]
    limits = root["properties"]["spec"]["properties"]["limits"]
    assert (root["description"], limits["default"]) == ("A web site.", {"maxSize": 10})
    assert limits["properties"]["maxSize"] == {
        "type": "integer",
        "description": "In megabytes.",
        "default": 10,
        "minimum": 0,
        "exclusiveMinimum": True,
        "maximum": 100,
    }
    assert version["subresources"] == {"status": {}}
    columns = [
        (c["name"], c["type"], c.get("priority")) for c in version["additionalPrinterColumns"]
    ]
    assert columns == [
        ("Size", "integer", None),
        ("Since", "date", 1),
        ("Ready", "string", None),
        ("Age", "date", None),
    ]


def test_a_kind_with_no_status_has_no_subresource():
    crd = crd_of(Policy)
    assert (crd["metadata"]["name"], crd["spec"]["scope"]) == (
        "policies.typed.example.com",
        "Cluster",
    )
    assert "subresources" not in crd["spec"]["versions"][0]


@pytest.mark.parametrize(
    ("field", "reason"),
    [
        ((Tree, ...), "spec.someField.branches[*]: Tree contains itself"),
        ((Limits | Route, ...), "spec.someField: it is a union of object and object"),
        ((list[str | bool], ...), "spec.someField[*]: it is a union of string and boolean"),
        ((dict[str, Decimal], ...), "spec.someField[*]: it is a union of number and string"),
        ((tuple[int, str], ...), "spec.someField: it is a tuple"),
        ((set[tuple[int, ...]], ...), "spec.someField: a set can hold only"),
        ((Mixed, ...), "spec.someField: its values are not all of one type"),
        ((str | None, ...), "spec.someField: it may be None, which means absent"),
        ((str, Field("", pattern="^a$")), "spec.someField: its default does not match its pattern"),
        ((list[str], Field(default_factory=list, min_length=1)), "its default is shorter"),
        ((list[Tier | None], ...), "spec.someField[*]: the API server takes no None"),
        ((None, None), "spec.someField: it can only be None"),
        ((Callable[[], int], ...), "Thing has no JSON schema"),
    ],
)
def test_a_model_that_cannot_be_structural_is_refused_with_the_reason(field, reason):
    with pytest.raises(InvalidInput) as caught:
        crd_of(thing(field))
    assert reason in str(caught.value)


@pytest.mark.parametrize(
    ("mistake", "reason"),
    [
        ({"KIND": Kind("Thing", "example.com")}, "needs a KIND"),
        ({"KIND": Kind("Thing", "shop", "v1")}, "a group that is a domain"),
        ({"PLURAL": "Things"}, "'Things' is not a lower-case DNS label"),
        ({"SHORT_NAMES": "th"}, "must be a tuple"),
        ({"COLUMNS": [Column("A", "spec.some_field")]}, "did you mean someField"),
        ({"fields": {"status": (SiteStatus, ...)}}, "status needs a default"),
    ],
)
def test_a_mistaken_declaration_is_refused(mistake, reason):
    with pytest.raises(InvalidInput, match=reason):
        crd_of(thing(**mistake))


def oarlock_crd(*names, cwd):
    command = [Path(sys.executable).with_name("oarlock"), "crd", *names]
    return subprocess.run(command, cwd=cwd, capture_output=True, text=True)


def test_the_command_prints_the_crds_of_modules_in_the_current_directory(pytestconfig):
    names = [f"tests.support.typed_kinds:{name}" for name in ("Site", "Policy")]
    printed = oarlock_crd(*names, cwd=pytestconfig.rootpath).stdout
    assert list(yaml.safe_load_all(printed)) == [crd_of(Site), crd_of(Policy)]


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("broken", "is not of the form MODULE:CLASS"),
        ("broken:Site", "cannot load broken:Site: SyntaxError"),
        ("pathlib:Path", "is not a subclass of oarlock.Resource"),
    ],
)
def test_the_command_says_in_one_line_why_it_cannot(tmp_path, name, cause):
    (tmp_path / "broken.py").write_text("class :")
    result = oarlock_crd(name, cwd=tmp_path)
    assert (result.returncode, result.stdout, result.stderr.count("\n")) == (2, "", 1)
    assert cause in result.stderr
