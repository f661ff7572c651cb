from datetime import timedelta
from importlib.metadata import entry_points
from pathlib import Path

import pytest
from pydantic import Field

from oarlock.errors import InvalidInput
from oarlock.host.settings_loader import load_settings, usage
from oarlock.settings import ServiceSettings
from oarlock_cpu_boost.settings import CpuBoostSettings
from oarlock_gateway.settings import GatewaySettings
from oarlock_observer.settings import ObserverSettings
from oarlock_transition_rule.settings import TransitionRuleSettings

CLEAN = """\
concurrency: 4
observe-only: true
resync-period: 90s
namespaces: [shop, no]
log-level: debug
"""
WANTED = ServiceSettings(
    concurrency=4,
    observe_only=True,
    resync_period=timedelta(seconds=90),
    namespaces=("shop", "no"),
    log_level="debug",
)


@pytest.fixture
def load(tmp_path):
    def load(content, *flags, cls=ServiceSettings, **environ):
        path = tmp_path / "settings.yaml"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return load_settings(cls, ["--config", str(path), *flags], environ)

    return load


SAVED = {
    "clean": CLEAN,
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "UTF-16, as PowerShell writes": CLEAN.replace("\n", "\r\n").encode("utf-16"),
    "comments": "# für uns\n" + CLEAN.replace("\n", "  # why\n"),
    "document markers": f"---\n{CLEAN}---\n",
    "no final newline": CLEAN.rstrip(),
    "quoted number": CLEAN.replace("4", '"4"'),
    "yes": CLEAN.replace("true", "yes"),
    "True": CLEAN.replace("true", "True"),
    "quoted on": CLEAN.replace("true", "' on '"),
    "1m30s": CLEAN.replace("90s", "1m30s"),
    "1.5m": CLEAN.replace("90s", "1.5m"),
    "upper case level": CLEAN.replace("debug", "DEBUG"),
    "snake case": CLEAN.replace("-", "_"),
    "camel case": CLEAN.replace("observe-only", "observeOnly"),
    "list with commas": CLEAN.replace("[shop, no]", "shop, no,"),
    "block list": CLEAN.replace(" [shop, no]", "\n- shop\n- no"),
    "list as lines of text": CLEAN.replace("[shop, no]", "|\n  shop\n  no"),
    "keys with no value": CLEAN + "tls-dir:\ngateway: ~\n",
    "empty strings": CLEAN + 'tls-dir: ""\nprobe-address: ""\ngateway: ""\n',
}


@pytest.mark.parametrize("form", SAVED)
def test_a_file_as_people_save_it_reads_like_the_clean_one(load, form):
    assert load(SAVED[form]) == WANTED


@pytest.mark.parametrize("content", ["", "\ufeff", "\r\n", "# nothing\n", "---\n", "{}"])
def test_an_empty_file_gives_the_defaults(load, content):
    assert load(content) == ServiceSettings()


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (
            "\nconcurency: 4",
            r"unknown setting 'concurency' \(from .*:2\); did you mean concurrency",
        ),
        ("resync-period: 90", "resync-period .*:1.*'90' is not a duration: write a number and a"),
        ("resync-period: 1:30", "'1:30' is not a duration"),
        ("concurrency: 1,000", "concurrency .*valid integer.*'1,000'"),
        ("concurrency: 0", "greater than or equal to 1"),
        ("concurrency: [1]", "concurrency .*not a list"),
        ("max-writes-per-second: .inf", "max-writes-per-second"),
        ("observe-only: maybe", "observe-only .*boolean.*'maybe'"),
        ("namespaces: a b", "'a b' is not a namespace's name"),
        ("address: http://localhost:80", "is not an address such as"),
        ("address: 7400", "is not an address such as"),
        ("log-level: info\nlog_level: debug", "set twice, at .*:1 and .*:2"),
        ("log-level=debug", "must hold one map"),
        ("insecure: no\n---\ninsecure: yes", "must hold one map"),
        ("namespaces:\n\t- a", "not valid YAML.*line 2"),
        ("# für uns".encode("latin-1"), "not valid YAML.*position 3"),
        ("namespaces: &a [*a]", "nested too deeply"),
        ("{{ .Values.settings }}", ":1 has a list or a map for a key"),
    ],
)
def test_an_ambiguous_file_is_refused_with_the_cause(load, content, cause):
    with pytest.raises(InvalidInput, match=cause):
        load(content)


def test_flags_override_the_environment_which_overrides_the_file(load):
    settings = load(
        "concurrency: 1\nlog-level: error\ncontext: file",
        "--concurrency=3",
        OARLOCK_CONCURRENCY="2",
        OARLOCK_LOG_LEVEL="warning",
        OARLOCK_CONTEXT="",
    )
    assert (settings.concurrency, settings.log_level, settings.context) == (3, "warning", "file")


def test_the_environment_names_the_file_unless_a_flag_does(load, tmp_path):
    other = tmp_path / "other.yaml"
    other.write_text("concurrency: 7")
    assert load_settings(ServiceSettings, [], {"OARLOCK_CONFIG": str(other)}).concurrency == 7
    assert load("concurrency: 8", OARLOCK_CONFIG=str(other)).concurrency == 8


def test_upstreams_variable_counts_only_without_ours(load):
    assert load("", cls=CpuBoostSettings, REMOVE_LIMITS="true\r").remove_limits
    both = {"REMOVE_LIMITS": "true", "OARLOCK_REMOVE_LIMITS": "no"}
    assert not load("", cls=CpuBoostSettings, **both).remove_limits


@pytest.mark.parametrize(
    ("flags", "name", "value"),
    [
        (["--observe-only"], "observe_only", True),
        (["--observe-only", "--insecure"], "observe_only", True),
        (["--observe-only", "false"], "observe_only", False),
        (["--namespaces", "a", "--namespaces=b,c"], "namespaces", ("a", "b", "c")),
        (["--concurrency=1", "--concurrency=2"], "concurrency", 2),
        (["--kubeconfig=~/config"], "kubeconfig", Path.home() / "config"),
        (["--context="], "context", None),
    ],
)
def test_flags(load, flags, name, value):
    assert getattr(load("context: file\nnamespaces: file", *flags), name) == value


@pytest.mark.parametrize(
    ("flags", "environ", "cause"),
    [
        (["--observe-onyl"], {}, "did you mean observe-only"),
        (["--concurrency"], {}, "needs a value"),
        (["debug"], {}, "write settings as --name=value"),
        (["--config=/no/such/file"], {}, "cannot read the settings file /no/such/file"),
        (["--database="], {}, "bad setting database .*not nothing"),
        ([], {"OARLOCK_CONCURRENCY": "many"}, r"concurrency \(from \$OARLOCK_CONCURRENCY\)"),
    ],
)
def test_a_bad_flag_or_variable_is_named(flags, environ, cause):
    with pytest.raises(InvalidInput, match=cause):
        load_settings(ObserverSettings, flags, environ)


def test_a_required_setting_is_asked_for():
    class Needy(ServiceSettings):
        bucket_name: str = Field()

    with pytest.raises(InvalidInput, match="the setting bucket-name is required"):
        load_settings(Needy, [], {})


def test_a_map_may_not_repeat_a_key(load):
    with pytest.raises(InvalidInput, match="same key twice"):
        load("stages: {a: x=1, a: x=2}", cls=TransitionRuleSettings)


def test_what_status_shows_can_be_given_back_as_flags(load):
    content = "stages: {canary: 'track in (a,b)'}\nmax-writes-per-second: 1234567.5\n" + CLEAN
    settings = load(content, cls=TransitionRuleSettings)
    flags = [f"--{name}={value}" for name, value in settings.shown().items()]
    assert load_settings(TransitionRuleSettings, flags, {}) == settings


def test_every_setting_has_help_that_fits_the_screen():
    controllers = [each.load() for each in entry_points(group="oarlock.controllers")]
    for cls in (GatewaySettings, *(controller.settings_type for controller in controllers)):
        assert not [name for name, field in cls.model_fields.items() if not field.description]
        assert [line for line in usage(cls, "oarlock serve x").splitlines() if len(line) > 80] == []
