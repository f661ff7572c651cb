"""`oarlock replay`, on a file of format version 1 that must never be edited."""

import json
import subprocess
import sys

import pytest
from typer.testing import CliRunner

from oarlock.errors import InvalidInput
from oarlock.recording.file import dumps, load
from oarlock_cli.control import replay
from oarlock_cli.main import app
from tests.support.cli.user import OARLOCK, ROOT, user_environment

SAMPLE = ROOT / "tests/support/recording/version_1.json"
TEXT = SAMPLE.read_text(encoding="utf-8")


@pytest.fixture(autouse=True)
def _leave_the_process_as_it_was(monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.setattr(replay, "configure_logs", lambda level: None)


def run(*arguments, file=SAMPLE):
    return CliRunner().invoke(app, ["replay", str(file), *arguments], catch_exceptions=False)


def changed(name):
    return "--controller", f"tests.support.recording.changed:{name}"


def test_the_format_is_written_as_it_was():
    assert dumps(load(SAMPLE)) == TEXT


@pytest.mark.parametrize(
    ("arguments", "code", "words"),
    [
        ((), 0, "same create ConfigMap/letter"),
        (changed("Reworded"), 0, "in other words"),
        (changed("Narrower"), 0, "The same 1 write."),
        ((*changed("Starting"), "--start"), 0, "The same 1 write."),
        (changed("Louder"), 1, "- text: Hello, ada + text: Hello, ada!"),
        (changed("Idle"), 1, "removed create ConfigMap/letter"),
        (("--set", "greeting=Hi"), 1, "+ text: Hi, ada"),
        (("--set", "interval=5s"), 1, "The same 1 write, but it ended otherwise."),
        (changed("Curious"), 6, "the Pod postman in shop is not in the recording"),
        (changed("Direct"), 6, "through `service.kube`"),
    ],
)
def test_what_it_says_of_changed_code(arguments, code, words):
    result = run(*arguments)
    assert (result.exit_code, result.stderr) == (code, "")
    assert words in " ".join(result.stdout.split())


def test_json_is_not_spoilt_by_what_the_controller_prints():
    result = run(*changed("Louder"), "-o", "json")
    report = json.loads(result.stdout)
    assert (report["verdict"], result.stderr) == ("different", "shouting\n")
    [pair] = report["writes"]
    texts = [pair[side]["body"]["data"]["text"] for side in ("recorded", "replayed")]
    assert (pair["state"], texts) == ("changed", ["Hello, ada", "Hello, ada!"])


def test_a_crash_shows_its_traceback():
    result = run(*changed("Broken"))
    assert result.exit_code == 1
    assert 'return {}["salutation"]' in result.stderr
    assert "use --start" in run(*changed("Starting")).stderr


def test_a_breakpoint_stops_in_the_controller_for_longer_than_its_timeout():
    command = [OARLOCK, "replay", SAMPLE, *changed("Stopping"), "--set", "reconcile-timeout=1ms"]
    environment = user_environment(PYTHONBREAKPOINT="pdb.set_trace")
    typed = "p names.upper()\ncontinue\n"
    result = subprocess.run(
        command, input=typed, env=environment, cwd=ROOT, capture_output=True, text=True
    )
    assert (result.returncode, result.stderr) == (0, "")
    assert "(Pdb) 'ADA'" in result.stdout


@pytest.mark.parametrize(
    "content",
    [
        pytest.param(TEXT.replace("\n", "\r\n").encode("utf-8-sig"), id="from Notepad"),
        pytest.param(TEXT.encode("utf-16"), id="from PowerShell"),
        pytest.param(TEXT.replace("10:00:01Z", "11:00:01+01:00").encode(), id="in local time"),
        pytest.param(json.dumps({"recording": {"text": TEXT}}).encode(), id="from grpcurl"),
        pytest.param(TEXT.replace('"login"', '"retired"').encode(), id="a setting that is gone"),
    ],
)
def test_other_forms_of_the_file(tmp_path, content):
    (tmp_path / "saved.json").write_bytes(content)
    assert run(file=tmp_path / "saved.json").exit_code == 0


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (" \n", "is empty"),
        (TEXT[:500], "is not valid JSON"),
        ("[" * 100_000, "is not valid JSON"),
        ('{"kind": "Pod"}', "is not a recording"),
        (TEXT.replace('Recording": 1', 'Recording": 2'), "has format version 2"),
        (TEXT.replace('"selector"', '"selecter"'), r"`selecter` - at `\$.reads\[1\].query`"),
        (TEXT.replace("role=person", "role=("), "malformed label selector"),
        (TEXT.replace('"objects": []', '"objects": null'), "exactly one of `objects`"),
        (TEXT.replace('"name": "ada",', ""), "needs `apiVersion`, `kind` and `metadata.name`"),
        (TEXT.replace("shop/ConfigMap/job", "job"), "malformed key 'job'"),
        (TEXT.replace("10:00:01Z", "10:00:01"), r"timezone.*`\$.time`"),
        (TEXT.replace('"interval": "1m"', '"interval": "soon"'), "the setting interval"),
        (TEXT.replace("tests.support.recording.mailer:", "this:"), "mailer is not installed here"),
    ],
    ids=lambda value: value if len(value) < 60 else "",
)
def test_a_bad_file_is_refused_with_its_cause(tmp_path, text, words):
    (tmp_path / "bad.json").write_text(text, encoding="utf-8")
    with pytest.raises(InvalidInput, match=words):
        run(file=tmp_path / "bad.json")


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (("--set", "greting=Hi"), "did you mean greeting"),
        (("--set", "greeting"), "takes NAME=VALUE"),
        (changed("Absent"), "cannot load the controller"),
    ],
)
def test_a_bad_argument_is_refused_with_its_cause(arguments, words):
    with pytest.raises(InvalidInput, match=words):
        run(*arguments)
