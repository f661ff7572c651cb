"""Looking up the subject of any kind, without letting that hold up the feed."""

import asyncio
import json
from types import SimpleNamespace

import pytest

from oarlock import Forbidden
from oarlock_observer.feed import live_subjects
from oarlock_observer.model.changes import decode
from tests.support.observer.builders import event, to_all
from tests.support.observer.history import lookup_of


class Api:
    """Every name has an object, but for `gone`."""

    def __init__(self):
        self.asked = []
        self.discovery = self
        self.seconds = {"Hung": 3600, "Slow": 1}

    async def resolve(self, kind):
        return SimpleNamespace(kind=kind.name, namespaced=True)

    async def pages(self, resource, namespace, params, metadata_only):
        name = params["fieldSelector"].removeprefix("metadata.name=")
        self.asked.append(resource.kind)
        await asyncio.sleep(self.seconds.get(resource.kind, 0))
        if resource.kind == "Private":
            raise Forbidden(403, {"message": "no"})
        if resource.kind == "Broken":
            raise KeyError("kind")  # as from a malformed discovery document
        metadata = {"namespace": namespace, "name": name, "uid": "u", "labels": {"a": name}}
        yield SimpleNamespace(items=[] if name == "gone" else [json.dumps({"metadata": metadata})])


@pytest.fixture
def api():
    return Api()


@pytest.fixture
def find(open_history, api):
    history = open_history(to_all(out={"stdout": {}}), compatible=True)

    async def empty_cache(query, run_id):
        return []

    lookup = lookup_of(history, empty_cache, api)

    async def find_(*subjects):
        """Each is `Kind/name`. Returns their labels, or "deleted"."""
        abouts = [dict(zip(("kind", "name"), one.split("/"), strict=True)) for one in subjects]
        events = [event(about={"uid": "u"} | about) for about in abouts]
        found = await lookup.find(decode(history.change("ADDED", one)) for one in events)
        return {key.name: "deleted" if one.deleted else one.labels for key, one in found.items()}

    return find_


@pytest.mark.looptime
async def test_what_no_cache_has_is_asked_for_once_in_a_batch(find, api):
    found = await find("Widget/w", "Widget/w", "Job/new", "Job/gone", "Secret/s")
    assert found == {"w": {"a": "w"}, "new": {"a": "new"}, "gone": "deleted"}
    assert sorted(api.asked) == ["Job", "Job", "Widget"]


@pytest.mark.looptime
@pytest.mark.parametrize("kind", ["Private", "Hung", "Broken"])
async def test_a_kind_that_fails_is_left_alone_for_a_while(find, api, kind):
    for _ in range(3):
        assert await find(f"{kind}/x", "Widget/w") == {"w": {"a": "w"}}
    assert api.asked.count(kind) == 1
    await asyncio.sleep(live_subjects._SKIP_SECONDS + 1)
    await find(f"{kind}/x")
    assert api.asked.count(kind) == 2


@pytest.mark.looptime
async def test_a_slow_server_delays_a_batch_only_so_long(find):
    loop = asyncio.get_running_loop()
    began = loop.time()
    found = await find(*(f"Slow/s{n}" for n in range(200)))
    assert loop.time() - began == pytest.approx(live_subjects._BATCH_SECONDS)
    assert 0 < len(found) < 200
    assert "deleted" not in found.values()
