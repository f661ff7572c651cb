import ast
import re
import subprocess
import sys
import tomllib

import pytest
import yaml

from oarlock.errors import InvalidInput
from oarlock_cli.commands.develop.new import new
from oarlock_cli.scaffold.names import LONGEST, Names
from tests.support.cli.user import ROOT, User, user_environment


def run(directory, *module):
    result = subprocess.run(
        [sys.executable, "-P", "-m", *module],
        cwd=directory,
        env=user_environment(),
        capture_output=True,
        text=True,
    )
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    directory = tmp_path_factory.mktemp("new") / "my projects/backup"
    result = User().run("new", "backup-policy", "--dir", directory)
    assert (result.returncode, result.stderr) == (0, "")
    assert "backup-policy=backup_policy.controller:BackupPolicyController" in result.stdout
    return directory


def test_its_tests_pass_with_nothing_installed(project):
    assert re.search(r"\b[1-9] passed in", run(project, "pytest"))


@pytest.mark.parametrize("name", ["z", "backup-policy", "x" * LONGEST])
def test_ruff_finds_nothing_in_it(name, tmp_path):
    new(name, tmp_path)
    assert "All checks passed" in run(tmp_path, "ruff", "check")


def test_it_is_formatted_and_short(project):
    run(project, "ruff", "format", "--check")
    assert len((project / "backup_policy/controller.py").read_text().splitlines()) < 60


def test_the_manual_quotes_it_as_it_is(tmp_path):
    new("greeting", tmp_path)
    written = "".join(file.read_text() for file in tmp_path.rglob("*.py"))
    quoted = re.findall(
        r"(?s)```python\n(.*?)```", (ROOT / "docs/develop/first-controller.md").read_text()
    )
    assert quoted
    assert [block for block in quoted if block not in written] == []


def test_its_files_agree_on_the_names(project):
    declared = tomllib.loads((project / "pyproject.toml").read_text())["project"]
    target = "backup_policy.controller:BackupPolicyController"
    assert declared["entry-points"]["oarlock.controllers"] == {"backup-policy": target}
    values = yaml.safe_load((project / "values.yaml").read_text())["extraControllers"]
    assert values["backup-policy"]["gatewayRules"][0]["resources"] == ["backuppolicies"]
    assert yaml.safe_load((project / "example.yaml").read_text())["kind"] == "BackupPolicy"
    assert ".sandbox/" in (project / ".gitignore").read_text().split()


def test_nothing_fetches_oarlock_from_an_index_or_a_registry(project):
    assert tomllib.loads((project / "pyproject.toml").read_text())["project"]["dependencies"] == []
    assert "ARG BASE=localhost/oarlock:" in (project / "Dockerfile").read_text()
    for name in ("Dockerfile", "README.md"):
        assert not re.search(r"pip install.*oarlock", (project / name).read_text())


@pytest.mark.parametrize("name", ["on", "no", "null"])
def test_a_name_stays_text_in_yaml(name, tmp_path):
    new(name, tmp_path)
    assert list(yaml.safe_load((tmp_path / "values.yaml").read_text())["extraControllers"]) == [
        name
    ]
    assert yaml.safe_load((tmp_path / "example.yaml").read_text())["kind"] == name.capitalize()


@pytest.mark.parametrize(
    ("name", "package", "kind", "plural"),
    [
        ("greeting", "greeting", "Greeting", "greetings"),
        ("s3-bucket", "s3_bucket", "S3Bucket", "s3buckets"),
        ("mailbox-operator", "mailbox_operator", "Mailbox", "mailboxes"),
        ("api-key-controller", "api_key_controller", "ApiKey", "apikeys"),
    ],
)
def test_the_names_that_follow_from_a_name(name, package, kind, plural):
    names = Names.of(name)
    assert (names.package, names.kind, names.plural) == (package, kind, plural)


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        *((bad, "DNS label") for bad in ("", "Shop", "a_b", "a.b", "../a", "1a", "a-", "é", "a\n")),
        ("x" * (LONGEST + 1), f"the limit is {LONGEST}"),
        ("class", "class is a Python keyword"),
        ("none", "None is a Python keyword"),
        ("site", "standard library"),
        *((own, "built-in component") for own in ("gateway", "cpu-boost", "etcd", "viewer")),
        ("gateway-for-shop", "built-in components"),
        ("tests", "the project's tests"),
        ("yaml", "already installed"),
        ("oarlock", "already installed"),
        ("context", "its kind would be Context"),
    ],
)
def test_a_bad_name_is_refused_and_nothing_is_written(name, cause, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(InvalidInput, match=cause):
        new(name)
    assert list(tmp_path.iterdir()) == []


def test_no_kind_can_hide_a_class_that_the_project_imports(project):
    imported = {
        alias.name
        for file in project.rglob("*.py")
        for node in ast.parse(file.read_text()).body
        if isinstance(node, ast.ImportFrom) and not node.module.startswith("backup_policy")
        for alias in node.names
        if not alias.name.isupper()
    }
    assert "Context" in imported
    for name in imported:
        with pytest.raises(InvalidInput):
            Names.of(re.sub(r"\B([A-Z])", r"-\1", name).lower() + "-operator")


def test_the_directory_is_the_name_unless_given(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    new("backup-policy")
    assert (tmp_path / "backup-policy/backup_policy/controller.py").is_file()


@pytest.mark.parametrize(
    ("where", "cause"),
    [
        (".", r"is not empty \(it has README.md\)"),
        ("README.md", "is not a directory"),
        ("README.md/below", "cannot write a project in .*: Not a directory"),
    ],
)
def test_nothing_is_overwritten(where, cause, tmp_path):
    (tmp_path / "README.md").write_text("mine")
    with pytest.raises(InvalidInput, match=cause):
        new("shop", tmp_path / where)
    assert {file.name: file.read_text() for file in tmp_path.iterdir()} == {"README.md": "mine"}
