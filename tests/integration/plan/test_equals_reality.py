"""For seeded random manifests, a plan says what then happens, up to its stated end.

`OARLOCK_PLAN_SEEDS=100-120` tries those seeds too.
"""

import copy
import os

import pytest

from tests.support.forecast.cluster import Cluster, options, save_reloader
from tests.support.forecast.comparison import differences
from tests.support.forecast.faults import FAULTS
from tests.support.forecast.trial import Trials
from tests.support.revision.registry import Registry

MORE_SEEDS = range(*map(int, os.getenv("OARLOCK_PLAN_SEEDS", "0-0").split("-")))
SEEDS = sorted({0, 1, 2, 3, 5, 7, *MORE_SEEDS})

pytestmark = [pytest.mark.slow, pytest.mark.timeout(600 + 30 * len(SEEDS))]


@pytest.fixture(scope="module")
def trials(module_sandbox_factory, tmp_path_factory):
    directory = tmp_path_factory.mktemp("plans")
    save_reloader(directory)
    with Registry(directory / "registry") as registry, pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(directory)
        yield Trials(Cluster(module_sandbox_factory(**options(registry))), registry, directory)


@pytest.fixture(scope="module")
def outcomes(trials):
    return trials.of_changes([trials.team(seed) for seed in SEEDS])


def all_differences(outcomes):
    found = (f"{o.title}: {line}" for o in outcomes for line in differences(o.forecast, o.reality))
    return "\n".join(found)


def test_a_plan_of_manifests_equals_what_applying_them_does(outcomes):
    if found := all_differences(outcomes):
        pytest.fail(found)


@pytest.mark.parametrize("fault", FAULTS, ids=lambda fault: fault.__name__.strip("_"))
def test_a_false_plan_would_not_pass(outcomes, fault):
    falsified = copy.deepcopy(outcomes)
    for outcome in falsified:
        fault(outcome.forecast)
    assert FAULTS[fault] in all_differences(falsified)


def test_a_plan_of_everything_equals_what_turning_writes_on_does(trials):
    outcomes = trials.of_turning_on([trials.team(seed) for seed in SEEDS[::2]])
    assert all(outcome.forecast.writes for outcome in outcomes)
    if found := all_differences(outcomes):
        pytest.fail(found)
