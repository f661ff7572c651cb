"""The chart refuses a setting that would stop its process, and no other."""

import itertools
import json

import pytest

from oarlock.errors import InvalidInput
from oarlock.host.settings_loader import load_settings
from oarlock.sandbox.options import SERVICES
from oarlock.settings import flag_name, show
from tests.support.deploy import chart
from tests.support.deploy.chart import pod_of, render, settings_of, settings_type

COMPONENTS = ("gateway", "issuer", *SERVICES)
SET_BY_THE_CHART = {"address", "probe-address", "admission-address", "system-namespace"}
READ_BY_THE_CHART = {"observe-only", "namespaces"}
FORMS = [
    *(None, "", " ", True, False, 0, 1, 16, 2.5, 64000000, [], [True], [16], ["1h"]),
    *("true", "YES", " Off\n", "t", "N", "0", "1", " 16 ", "+16", "1_000", "16.0", "1e3", ".5"),
    *("90s", " 1m30s ", "1.5h", ".5h", "14d", "900d", "20000000µs", "WARNING", " all ", ["none"]),
    *("webhook, labelCheck,", "host-pid\nhost-ipc", ["host-pid", "privileged,unconfined"]),
    *(["webhook"], ["a", 1], "{a: b}", {"a": "b=c"}, {}),
]


def flag_text(value):
    if isinstance(value, list):
        return ",".join(map(flag_text, value))
    return value if isinstance(value, str) else json.dumps(value)


def readable_forms(component, name):
    """Of FORMS and the setting's default, those that the process takes."""
    cls = settings_type(component)
    default = show(cls.model_fields[name].get_default(call_default_factory=True))
    for value in (*FORMS, default):
        try:
            if value is not None:
                load_settings(cls, [f"--{flag_name(name)}={flag_text(value)}"], {})
        except InvalidInput as error:
            if not str(error).startswith("bad settings:"):  # wrong only beside another setting
                continue
        yield value


@pytest.mark.slow
def test_every_form_that_a_process_reads_is_accepted():
    cases = {
        (component, flag_name(name)): list(readable_forms(component, name))
        for component in COMPONENTS
        for name in settings_type(component).model_fields
        if flag_name(name) not in SET_BY_THE_CHART | READ_BY_THE_CHART
    }
    assert "YES" in cases["cpu-boost", "remove-limits"]
    for forms in itertools.zip_longest(*cases.values()):
        values = {name: {"settings": {}} for name in ("defaults", *COMPONENTS)}
        for (component, flag), form in zip(cases, forms, strict=True):
            values[component]["settings"][flag] = values["defaults"]["settings"][flag] = form
        chart.template(values | {"enabled": False})


@pytest.mark.parametrize(
    ("section", "settings"),
    [
        ("cpu-boost", {"remove-limts": True}),
        ("defaults", {"log-levle": "debug"}),
        ("gateway", {"remove-limits": True}),
        ("cpu-boost", {"remove-limits": "maybe"}),
        ("cpu-boost", {"revert-grace": 30}),
        ("observer", {"retention-age": "2 weeks"}),
        ("hpa-marker", {"mode": "some"}),
        ("revision", {"concurrency": 0}),
        ("revision", {"allowed-privileges": ["host-pid", "root"]}),
    ],
)
def test_a_bad_setting_is_refused_by_name_when_the_chart_renders(section, settings):
    result = chart.helm("template", values={section: {"settings": settings}}, check=False)
    assert result.returncode
    assert f"/{section}/settings" in result.stderr
    assert next(iter(settings)) in result.stderr


def test_a_default_goes_to_the_components_that_have_the_setting():
    objects = render(
        {
            "defaults": {"settings": {"concurrency": "4", "remove-limits": "yes"}},
            "gateway": {"settings": {"concurrency": None, "observe-only": True}},
            "revision": {"settings": {"concurrency": None}},
        }
    )
    settings = {name: settings_of(objects, name) for name in COMPONENTS}
    assert settings["cpu-boost"].remove_limits
    assert (settings["observer"].concurrency, settings["revision"].concurrency) == (4, 16)


def test_the_settings_file_is_a_setting():
    objects = render({"defaults": {"settings": {"config": "/etc/own.yaml"}}})
    for name in COMPONENTS:
        assert "--config=/etc/own.yaml" in pod_of(objects, name)["containers"][0]["args"]
