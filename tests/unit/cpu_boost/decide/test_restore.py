from datetime import UTC, datetime

import pytest

from oarlock_cpu_boost.decide.restore import cpu_to_restore
from oarlock_cpu_boost.model.cpu import Amounts
from oarlock_cpu_boost.model.marks import MARK, Marks, read_marks
from tests.support.cpu_boost.builders import container, pod

NOW = datetime(2026, 1, 31, 10, 0, tzinfo=UTC)


def read(text):
    return read_marks(pod(annotations={MARK: text}))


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
    found = cpu_to_restore(pod(container(cpu)), Marks(NOW, originals))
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
    found = cpu_to_restore(pod(container(now, memory)), read(marks.encode()))
    assert [str(each) for each in found.values()] == ([end] if end else [])
