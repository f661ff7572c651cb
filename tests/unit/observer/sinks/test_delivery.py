"""The worker's handling of throttle windows."""

import pytest

from tests.support.observer.builders import event, to_all
from tests.support.observer.delivery import drained


@pytest.mark.parametrize("throttle", ["1m", "0"], ids=["shortened", "removed"])
async def test_a_window_does_not_outlast_a_change_of_throttle(open_history, deliver, throttle):
    before = open_history(to_all(out={"stdout": {}, "throttle": "24h"}))
    before.see(event(), event(count=2))
    assert before.counts("out").held == 1
    before.database.close()

    history = open_history(to_all(out={"stdout": {}, "throttle": throttle}))
    deliver(history, history.clock)
    assert (await drained(history)).delivered == 2
