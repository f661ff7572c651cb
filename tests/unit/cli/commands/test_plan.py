"""`oarlock plan` refuses a mistaken command line before it looks for a cluster."""

import pytest
from typer.testing import CliRunner

from oarlock.errors import InvalidInput
from oarlock_cli.main import app


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "say what to plan"),
        (["--all", "-f", "web.yaml"], "say what to plan"),
        (["--all", "--delete"], "go with -f, not with --all"),
        (["-f", "web.yaml", "--field-manager", "helm"], "goes with --server-side"),
        (["--full", "drain", "node-1"], "write the flags after `drain`"),
        (["web.yaml"], "manifests go after -f: oarlock plan -f web.yaml"),
    ],
)
def test_the_error_names_the_mistake(arguments, message, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "web.yaml").touch()
    with pytest.raises(InvalidInput, match=message):
        CliRunner().invoke(app, ["plan", *arguments], catch_exceptions=False)
