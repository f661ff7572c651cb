import pytest

from oarlock_gateway.dispatch.keys.breaker import Breaker


@pytest.mark.parametrize(
    ("written", "runs", "apart", "trips"),
    [
        pytest.param("woke", 15, 0.01, True, id="a fight over one object"),
        pytest.param("woke", 1000, 1, False, id="one write a second"),
        pytest.param("other", 80, 0.01, False, id="a burst of honest work"),
        pytest.param("other", 150, 0.01, True, id="a loop through a second object"),
    ],
)
def test_the_breaker(written, runs, apart, trips):
    breaker = Breaker.closed(burst=10, interval=10)
    for run in range(runs):
        breaker.note_run("woke", [written], run * apart)
    assert ("woke" in breaker.reason) == trips
    breaker.note_run("woke", [], runs * apart + 1)
    assert bool(breaker.reason) == trips
    breaker.note_run("woke", [], runs * apart + 10)
    assert not breaker.reason
