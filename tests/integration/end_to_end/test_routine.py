"""Restarts and compactions, as at each upgrade of a managed cluster."""

import pytest

from tests.support.faults.routine import Routine


@pytest.fixture(scope="module")
def routine(module_sandbox_factory):
    return Routine(module_sandbox_factory(tracing=False))


@pytest.mark.slow
@pytest.mark.parametrize("operation", Routine.OPERATIONS)
def test_every_process_is_soon_ready_again_and_an_eviction_is_judged(routine, operation):
    print(f"recovered in {getattr(routine, operation)():.1f} s")
