import contextlib

import pytest

from oarlock import times
from oarlock.host.tasks import Tasks
from oarlock_observer.sinks import delivery
from oarlock_observer.sinks.factory import make_sink
from oarlock_observer.sinks.options import SinkOptions
from tests.support.observer.builders import CLUSTER, routes_from
from tests.support.observer.endpoint import Endpoint
from tests.support.observer.history import History


@pytest.fixture
def open_history(tmp_path):
    with contextlib.ExitStack() as stack:

        def open_(routes=None, path=tmp_path / "history.db", compatible=False, **policy):
            loaded = routes and routes_from(tmp_path, routes, compatible=compatible)
            opened = History(path, loaded, **policy)
            stack.callback(lambda: opened.database.close())
            return opened

        yield open_


@pytest.fixture
def history(open_history):
    return open_history()


@pytest.fixture
def endpoint():
    with Endpoint() as server:
        yield server


@pytest.fixture
async def deliver(monkeypatch):
    """Starts the worker of a history's first receiver, with almost no wait between attempts."""
    monkeypatch.setattr(delivery, "_FIRST_RETRY_SECONDS", 0.001)
    monkeypatch.setattr(delivery, "_LONGEST_RETRY_SECONDS", 0.02)
    async with contextlib.AsyncExitStack() as stack:

        def start(history, clock=times.now, **options):
            options = SinkOptions(compatible=history.policy.routes.compatible, **options)
            receiver, tasks = history.policy.routes.receivers[0], Tasks()
            sink = make_sink(receiver, CLUSTER, clock, options)
            worker = delivery.DeliveryWorker(history.database, receiver, sink, clock)
            stack.push_async_callback(worker.sink.close)
            stack.push_async_callback(tasks.close)
            tasks.spawn(worker.run())
            return worker

        yield start


@pytest.fixture
async def tasks():
    running = Tasks()
    yield running
    await running.close()
