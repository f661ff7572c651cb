from datetime import UTC, datetime, timedelta

import pytest

from oarlock.errors import InvalidInput
from oarlock.times import format_time
from oarlock_cpu_boost.decide.restore import restoration
from oarlock_cpu_boost.model.cpu import Amounts
from oarlock_cpu_boost.model.marks import MARK, Marks, read_marks
from oarlock_cpu_boost.model.pod_status import restarting, terminations, unapplied
from tests.support.cpu_boost.builders import container, pod

NOW = datetime(2026, 1, 31, 10, 0, tzinfo=UTC)
TIME = '"timestamp":"2026-01-31T10:00:00Z"'
ORIGINALS = '"initCPURequests":{"app":"500m"},"initCPULimits":{"app":"1"}'


def read(text):
    return read_marks(pod(annotations={MARK: text}))


@pytest.mark.parametrize(
    ("start", "active"),
    [
        pytest.param(TIME, True, id="no state"),
        pytest.param(f'"state":"Active",{TIME}', True, id="active"),
        pytest.param(f'"state":"Infeasible",{TIME}', True, id="infeasible is still boosted"),
        pytest.param(f'"state":"Reverted",{TIME}', False, id="reverted"),
        pytest.param('"timestamp":"2026-01-31T12:00:00.000000001+02:00"', True, id="offset"),
        pytest.param(f'"extra":[1],{TIME}', True, id="unknown keys"),
    ],
)
def test_upstream_marks_are_read(start, active):
    assert read(f"{{{start},{ORIGINALS}}}") == Marks(NOW, {"app": Amounts(500, 1000)}, active)


@pytest.mark.parametrize(
    "text",
    [
        "",
        "null",
        "{}",
        '{"timestamp":"noon"}',
        f'{{{TIME},"initCPURequests":{{"app":"lots"}}}}',
        f'{{{TIME},"initCPURequests":["app"]}}',
        pytest.param('{"x":' + "[" * 100_000, id="deep"),
    ],
)
def test_unreadable_marks_name_the_annotation(text):
    with pytest.raises(InvalidInput, match=f"{MARK} is unreadable"):
        read(text)


def test_a_boosted_value_with_no_original_is_ignored():
    assert read(f'{{{TIME},{ORIGINALS},"boostedCPURequests":{{"other":"1"}}}}').boosted == {}


def test_marks_survive_a_round_trip():
    marks = Marks(
        NOW, {"a": Amounts(0, 1500), "b": Amounts(250)}, False, {"a": 2}, {"a": Amounts(5)}
    )
    assert read(marks.encode()) == marks


@pytest.mark.parametrize(
    ("cpu", "originals", "wanted"),
    [
        pytest.param("750m/none", {"app": Amounts(500, 1000)}, "500m/1", id="a removed limit"),
        pytest.param("500m/1", {"app": Amounts(500, 1000)}, None, id="done already"),
        pytest.param("750m/2", {"app": Amounts(500)}, "500m/2", id="a limit added since"),
        pytest.param("750m/2", {"old": Amounts(500)}, None, id="a container it lacks"),
        pytest.param("200m/2", {"app": Amounts(500, 1000)}, "200m/1", id="no boost lowers"),
    ],
)
def test_restoration_from_marks_that_hold_only_the_originals(cpu, originals, wanted):
    found = restoration(pod(container(cpu)), Marks(NOW, originals))
    assert [str(each) for each in found.values()] == ([wanted] if wanted else [])


@pytest.mark.parametrize(
    ("boosted", "now", "memory", "end"),
    [
        pytest.param("750m/2", "750m/2", "none/none", "500m/1", id="untouched"),
        pytest.param("750m/2", "900m/2", "none/none", "900m/1", id="another's request"),
        pytest.param("750m/2", "750m/3", "none/none", "500m/3", id="another's limit"),
        pytest.param("750m/2", "900m/3", "none/none", None, id="both"),
        pytest.param("750m/none", "900m/none", "none/none", "900m/1", id="a removed limit"),
        pytest.param("750m/none", "750m/3", "none/none", "500m/3", id="a limit added since"),
        pytest.param("750m/none", "2/none", "none/none", "2/2", id="a request above the limit"),
        pytest.param("750m/2", "1/2", "1Mi/1Mi", "1/1001m", id="it must stay Burstable"),
        pytest.param("2/2", "2/2", "1Mi/1Mi", "1/1", id="it must stay Guaranteed"),
        pytest.param("750m/2", "750m/750m", "1Mi/1Mi", None, id="Guaranteed by another's limit"),
    ],
)
def test_only_the_boosts_own_values_are_restored(boosted, now, memory, end):
    marks = Marks(NOW, {"app": Amounts(500, 1000)}, boosted={"app": Amounts.of(container(boosted))})
    found = restoration(pod(container(now, memory)), read(marks.encode()))
    assert [str(each) for each in found.values()] == ([end] if end else [])


def ended(code=1):
    return {"terminated": {"exitCode": code}}


def running(ago):
    return {"running": {"startedAt": format_time(NOW - timedelta(seconds=ago))}}


def reporting(state, restarts=0, last=None, policy="Always", phase="Running"):
    status = {"name": "app", "state": state, "restartCount": restarts, "lastState": last or {}}
    return pod(restartPolicy=policy) | {"status": {"phase": phase, "containerStatuses": [status]}}


RESTARTS = {
    "terminated": (reporting(ended()), 0, True),
    "backing off": (reporting({"waiting": {}}, last=ended()), 0, True),
    "started again unseen": (reporting(running(2), 1, ended()), 0, True),
    "started again long ago": (reporting(running(300), 1, ended()), 0, False),
    "ended before the revert": (reporting(ended()), 1, False),
    "started from that same end": (reporting(running(2), 1, ended()), 1, False),
    "first start": (reporting({"waiting": {}}), 0, False),
    "never restarts": (reporting(ended(), policy="Never"), 0, False),
    "success under OnFailure": (reporting(ended(0), policy="OnFailure"), 0, False),
    "failure under OnFailure": (reporting(ended(), policy="OnFailure"), 0, True),
    "success under Always": (reporting(ended(0)), 0, True),
    "finished": (reporting(ended(), phase="Failed"), 0, False),
    "being deleted": (reporting(ended()) | {"metadata": {"deletionTimestamp": "t"}}, 0, False),
}


@pytest.mark.parametrize(("the_pod", "known", "again"), RESTARTS.values(), ids=RESTARTS)
def test_restarting(the_pod, known, again):
    assert restarting(the_pod, Marks(NOW, {}, False, {"app": known}), NOW) == ["app"] * again


def test_a_container_that_never_ended_is_not_recorded():
    assert terminations(reporting(running(5))) == {}


@pytest.mark.parametrize(
    ("spec", "actual", "state", "difference"),
    [
        ("500m/1", "500m/1", running(1), ""),
        ("500m/1", "500m/none", running(1), "app has 500m/none, not 500m/1"),
        ("500m/1", "750m/2", ended(), ""),
        ("1m/5m", "2m/10m", running(1), ""),
    ],
)
def test_unapplied(spec, actual, state, difference):
    status = {"containerStatuses": [container(actual, state=state)]}
    assert unapplied(pod(container(spec)) | {"status": status}) == difference


@pytest.mark.parametrize(
    ("phase", "metadata"), [("Failed", {}), ("Running", {"deletionTimestamp": "t"})]
)
def test_the_last_status_of_a_dead_pod_is_no_unapplied_revert(phase, metadata):
    status = {"phase": phase, "containerStatuses": [container("750m/2", state=running(1))]}
    assert unapplied(pod() | {"metadata": metadata, "status": status}) == ""
