"""The pytest fixtures: `sandbox`, `namespace` and `sandbox_factory`."""

import contextlib
import os
import re
import shutil
from collections.abc import Callable, Generator, Iterator
from pathlib import Path
from typing import Any

import pytest

from oarlock.sandbox.api import ApiError
from oarlock.sandbox.options import SERVICES
from oarlock.testing.sandbox import Sandbox

Factory = Callable[..., Sandbox]

_TAIL_LINES = 25
_RUNNING = pytest.StashKey[list[Sandbox]]()
_LOG_SIZES = pytest.StashKey[dict[Path, int]]()


@pytest.fixture(scope="session")
def sandbox_options() -> dict[str, Any]:
    """The Options of the shared sandbox. Override this fixture to run your own controller.

    $OARLOCK_TEST_SERVICES narrows it: `a,b`, `gateway` for that alone, or `none`.
    $OARLOCK_TEST_GATEWAYS is the number of gateways.
    """
    names = os.getenv("OARLOCK_TEST_SERVICES", "").replace(",", " ").split() or list(SERVICES)
    if names == ["none"]:
        return {"services": [], "gateways": 0}
    return {
        "services": [name for name in names if name != "gateway"],
        "gateways": int(os.getenv("OARLOCK_TEST_GATEWAYS") or 1),
    }


@pytest.fixture(scope="session")
def sandbox(
    sandbox_options: dict[str, Any],
    tmp_path_factory: pytest.TempPathFactory,
    pytestconfig: pytest.Config,
) -> Iterator[Sandbox]:
    """Shared by every test of this pytest process: leave it as you found it."""
    with _factory(tmp_path_factory, pytestconfig) as create:
        yield create(**sandbox_options)


@pytest.fixture
def sandbox_factory(
    tmp_path_factory: pytest.TempPathFactory, pytestconfig: pytest.Config
) -> Iterator[Factory]:
    """Starts a private sandbox, from any of the Options, that ends with the test."""
    with _factory(tmp_path_factory, pytestconfig) as create:
        yield create


@pytest.fixture(scope="module")
def module_sandbox_factory(
    tmp_path_factory: pytest.TempPathFactory, pytestconfig: pytest.Config
) -> Iterator[Factory]:
    """Like `sandbox_factory`, for a sandbox that the tests of one file share."""
    with _factory(tmp_path_factory, pytestconfig) as create:
        yield create


@pytest.fixture
def namespace(sandbox: Sandbox, request: pytest.FixtureRequest) -> Iterator[str]:
    """A fresh namespace in `sandbox`, deleted after the test."""
    words = re.sub(r"[^a-z0-9]+", "-", request.node.name.lower().removeprefix("test_"))
    name = sandbox.create_namespace(f"t-{words[:20].strip('-')}")
    yield name
    with contextlib.suppress(ApiError):
        sandbox.api.delete("Namespace", name)


@contextlib.contextmanager
def _factory(paths: pytest.TempPathFactory, config: pytest.Config) -> Iterator[Factory]:
    running = config.stash.setdefault(_RUNNING, [])
    with contextlib.ExitStack() as cleanup:

        def create(**options: Any) -> Sandbox:
            sandbox = Sandbox(paths.mktemp("sandbox"), **options)
            # pytest keeps old directories. The logs are worth that; etcd's 130 MB are not.
            cleanup.callback(shutil.rmtree, sandbox.dir / "etcd", ignore_errors=True)
            running.append(sandbox)
            cleanup.callback(running.remove, sandbox)
            return cleanup.enter_context(sandbox)

        yield create


def _logs(config: pytest.Config) -> list[Path]:
    sandboxes = config.stash.get(_RUNNING, [])
    paths = (path for sandbox in sandboxes for path in sorted(sandbox.dir.glob("logs/*.log")))
    return [path for path in paths if not path.name.startswith(("kube-", "etcd"))]


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_setup(item: pytest.Item) -> None:
    item.stash[_LOG_SIZES] = {path: path.stat().st_size for path in _logs(item.config)}


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(
    item: pytest.Item,
) -> Generator[None, pytest.TestReport, pytest.TestReport]:
    """Show the end of what each process logged during a failed test."""
    report = yield
    if report.failed:
        for path in _logs(item.config):
            with path.open("rb") as log:
                log.seek(item.stash.get(_LOG_SIZES, {}).get(path, 0))
                lines = log.read().decode(errors="replace").splitlines()[-_TAIL_LINES:]
            if lines:
                report.sections.append((str(path), "\n".join(line[:2000] for line in lines)))
    return report
