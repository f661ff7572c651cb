"""Changes reach only a caller that asks for them, and that may list their kind."""

import asyncio
from contextlib import aclosing

import pytest

from oarlock.errors import InvalidInput
from oarlock.rpc.access import CALLER, Caller, PermissionDenied
from oarlock.v1 import observer_pb2 as pb
from oarlock_observer.api.servicer import ObserverServicer
from oarlock_observer.recording.batch import BatchResult
from oarlock_observer.store import outbox
from tests.support.observer.builders import event, pod
from tests.support.observer.history import writer_of
from tests.support.observer.queries import numbers
from tests.support.observer.workloads import node, workload

CHANGES = {"include": ["change"]}


class Lister(Caller):
    def __init__(self, *kinds):
        self._kinds = kinds

    async def may_read(self, kind, namespace):
        return str(kind) in self._kinds

    may_know = may_read


@pytest.fixture
def writer(history):
    return writer_of(history)


@pytest.fixture
def api(history, writer):
    history.add(pod(node=""))  # 1
    history.add(event(about={"apiVersion": "apps/v1", "kind": "Deployment"}))  # 2
    history.relist("Deployment.apps", workload(name="app"))  # 3
    history.relist("Deployment.apps", workload(name="app"), gap="410")  # 4
    history.add(workload(name="theirs") | {"apiVersion": "example.com/v1"})  # 5
    history.add(node())  # 6
    history.add(workload(name="odd") | {"apiVersion": "example.com/v1", "kind": "Pod"})  # 7
    return ObserverServicer(writer, history.clock)


VIEWS = {
    "not asked for": (None, {}, [1, 2]),
    "nor are their gaps": (None, {"source": "gap"}, []),
    "nor by naming the kind": (None, {"kind": "Deployment"}, [2]),
    "included": (None, CHANGES, [1, 2, 3, 4, 5, 6, 7]),
    "as the source": (None, {"source": "change"}, [3, 5, 6, 7]),
    "only their gaps": (None, {"source": "gap", "namespace": "shop", **CHANGES}, [4]),
    "only writes are included": (None, {"include": ["write"]}, [1, 2]),
    "the released rights": (["Pod", "Event"], CHANGES, [1, 2]),
    "one group's Deployments": (["Deployment.apps"], CHANGES, [3, 4]),
    "another's": (["Deployment.example.com", "Pod"], CHANGES, [1, 5]),
    "a node, and not the Events that bear it": (
        ["Node", "Event"],
        {"node": "node-1", **CHANGES},
        [6],
    ),
    "Deployments, without asking": (["Deployment.apps"], {}, PermissionDenied),
    "a kind that is not recorded": (["Service"], CHANGES, PermissionDenied),
    "an unknown source": (None, {"include": ["pod"]}, InvalidInput),
}


@pytest.mark.parametrize(("kinds", "request_", "expected"), VIEWS.values(), ids=VIEWS)
async def test_what_a_query_shows(api, kinds, request_, expected):
    CALLER.set(Lister(*kinds) if kinds else Caller())
    if isinstance(expected, list):
        assert await numbers(api, **request_) == expected
    else:
        with pytest.raises(expected):
            await numbers(api, **request_)


async def test_a_pods_timeline_has_no_change_and_no_gap_in_changes(api):
    for name, expected in (("web", [1]), ("odd", [])):
        found = await api.Timeline(pb.TimelineRequest(namespace="shop", name=name), None)
        assert [record.seq for record in found.records] == expected


async def test_dead_letters_follow_the_same_rules(history, api):
    for seq in (1, 3, 6):
        history.run(lambda db, seq=seq: outbox.add_dead_letter(db, seq, "out", "400", history.now))
    CALLER.set(Lister("Pod", "Node"))
    for request, expected in (({}, [1]), (CHANGES, [1, 6])):
        found = await api.ListDeadLetters(pb.ListDeadLettersRequest(**request), None)
        assert [letter.record.seq for letter in found.dead_letters] == expected


async def test_a_follower_gets_the_first_change_of_a_kind(history, writer, api):
    async with aclosing(api.Follow(pb.FollowRequest(**CHANGES), None)) as feed:
        await anext(feed)
        news = asyncio.ensure_future(anext(feed))
        records = history.add(workload("StatefulSet", "db"))
        writer.announce(BatchResult(history.position("Pod"), records))
        assert [record.object.name for record in (await news).records] == ["db"]
