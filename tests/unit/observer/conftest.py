import contextlib

import pytest

from oarlock.host.tasks import Tasks
from oarlock_observer.sinks import delivery, make_sink
from tests.support.observer.builders import CLUSTER, History, routes_from
from tests.support.observer.endpoint import Endpoint


@pytest.fixture
def open_history(tmp_path):
    with contextlib.ExitStack() as stack:

        def open_(routes=None, path=tmp_path / "history.db", **policy):
            opened = History(path, routes and routes_from(tmp_path, routes), **policy)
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
    """Starts the worker of a history's first receiver, with no patience between attempts."""
    monkeypatch.setattr(delivery, "_FIRST_SECONDS", 0.001)
    monkeypatch.setattr(delivery, "_LONGEST_SECONDS", 0.02)
    async with contextlib.AsyncExitStack() as stack:

        def start(history):
            receiver, tasks = history.policy.routes.receivers[0], Tasks()
            worker = delivery.Worker(history.database, receiver, make_sink(receiver, CLUSTER))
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
