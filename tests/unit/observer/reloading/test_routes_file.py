"""Following the routes file, on virtual time."""

import asyncio
import json

import pytest

from oarlock import times
from oarlock_observer import metrics
from oarlock_observer.reloading.routes_file import RoutesFile
from tests.support.observer.builders import to_all

pytestmark = pytest.mark.looptime

ONE = (
    "receivers: [{name: a, stdout: {}}, {name: b, stdout: {}}]\nroute:\n  match:\n  - receiver: a\n"
)
TWO = f"{ONE}  - receiver: b\n"


class Followed:
    """A file that is mounted as the kubelet mounts a ConfigMap."""

    def __init__(self, directory, text):
        self.path, self._directory, self._versions = directory / "routes.yaml", directory, 0
        self.swap(text)
        self.path.symlink_to("..data/routes.yaml")
        self.file = RoutesFile(self.path, {}, times.now, compatible=False)
        self.file.load()
        self.applied = []
        self.refusal = None

    def swap(self, text):
        self._versions += 1
        (version := self._directory / f"..{self._versions}").mkdir()
        (version / "routes.yaml").write_text(text)
        (link := self._directory / "..data_tmp").symlink_to(version.name)
        link.replace(self._directory / "..data")

    async def apply(self, routes):
        if self.refusal:
            raise self.refusal
        self.applied.append([rule.receiver for rule in routes.route.match])

    def is_refused(self):
        refused = self.file.details()["routes.state"] == "refused"
        assert refused == bool(self.file.attention()) == metrics.routes_refused._value.get()
        return refused


@pytest.fixture
def followed(tmp_path, tasks, monkeypatch):
    async def at_once(work, *arguments):  # virtual time would run on while a thread works
        return work(*arguments)

    monkeypatch.setattr(asyncio, "to_thread", at_once)

    def follow(text):
        mounted = Followed(tmp_path, text)
        tasks.spawn(mounted.file.follow(mounted.apply))
        return mounted

    return follow


async def test_a_swapped_link_is_loaded_once(followed):
    mounted = followed(ONE)
    await asyncio.sleep(30.5)
    assert mounted.applied == []
    mounted.swap(TWO)
    await asyncio.sleep(2)
    assert mounted.applied == [["a", "b"]]
    mounted.swap(TWO)
    await asyncio.sleep(30)
    assert mounted.applied == [["a", "b"]]


@pytest.mark.parametrize("text", [None, "", "route: [", ONE.replace("stdout", "kafka")])
async def test_a_bad_file_is_passed_over_if_brief_and_reported_if_it_stays(followed, text):
    def spoil():
        mounted.path.resolve().unlink() if text is None else mounted.swap(text)

    mounted = followed(ONE)
    await asyncio.sleep(5.5)
    spoil()
    await asyncio.sleep(1)
    assert not mounted.is_refused()
    mounted.swap(ONE)
    await asyncio.sleep(5)

    spoil()
    await asyncio.sleep(2)
    assert mounted.is_refused()
    assert str(mounted.path) in mounted.file.attention()[0].problem
    mounted.swap(ONE)
    await asyncio.sleep(2)
    assert (mounted.is_refused(), mounted.applied) == (False, [])


@pytest.mark.parametrize("start", [ONE, "logLevel: debug\n"], ids=["cut short", "sends nowhere"])
async def test_a_file_that_looks_half_written_must_stay_for_longer(followed, start):
    mounted = followed(TWO)
    mounted.swap(start)
    await asyncio.sleep(14)
    assert (mounted.applied, mounted.is_refused()) == ([], False)
    await asyncio.sleep(4)
    assert len(mounted.applied) == 1


async def test_a_file_that_could_not_be_applied_is_tried_again(followed):
    mounted = followed(ONE)
    mounted.refusal = OSError("no such certificate")
    mounted.swap(json.dumps(to_all(c={"stdout": {}})))
    await asyncio.sleep(3)
    assert mounted.file.details()["routes.fault.01"] == "OSError: no such certificate"
    mounted.refusal = None
    await asyncio.sleep(11)
    assert (mounted.applied, mounted.is_refused()) == ([["c"]], False)


async def test_a_new_variable_that_the_process_lacks_is_not_taken_for_empty(followed):
    mounted = followed(f"clusterName: $NEVER_SET\n{ONE}")
    mounted.swap(f"clusterName: $NEVER_SET\n{TWO}    namespace: ${{TEAM}}\n")
    await asyncio.sleep(30)
    assert (mounted.applied, mounted.is_refused()) == ([], True)
    assert ":7: $TEAM is not set in the running" in mounted.file.details()["routes.fault.01"]
    mounted.swap(f"clusterName: $NEVER_SET\n{TWO}    namespace: shop  # was $TEAM\n")
    await asyncio.sleep(3)
    assert (mounted.applied, mounted.is_refused()) == ([["a", "b"]], False)
