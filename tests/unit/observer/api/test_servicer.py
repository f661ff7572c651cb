"""ObserverService's filters, pages and permissions, over a real database."""

import asyncio
from contextlib import aclosing

import pytest

from oarlock.errors import InvalidInput
from oarlock.rpc.access import CALLER, Caller, PermissionDenied
from oarlock.rpc.handlers import RpcError
from oarlock.v1 import observer_pb2 as pb
from oarlock_observer.api.servicer import ObserverServicer
from oarlock_observer.decide.subjects import SubjectKey
from oarlock_observer.model.records import Reference, Subject
from oarlock_observer.recording import pod_recorder
from oarlock_observer.recording.batch import BatchResult
from tests.support.observer.builders import at, event, moment, pod, reasons, running
from tests.support.observer.history import writer_of
from tests.support.observer.queries import numbers, pages

OWNED = {"ownerReferences": [{"kind": "ReplicaSet", "name": "rs", "controller": True}]}


class Reader(Caller):
    def __init__(self, *kinds):
        self._kinds = kinds

    async def may_read(self, kind, namespace):
        return kind.name in self._kinds and namespace == "shop"

    may_know = may_read


@pytest.fixture
def writer(history):
    return writer_of(history)


@pytest.fixture
def api(history, writer):
    return ObserverServicer(writer, history.clock)


@pytest.fixture
def _seven_records(history):
    history.relist("Pod", pod(meta=OWNED))  # 1 created, 2 scheduled
    history.add(pod(name="db", node="node-2", meta={"namespace": "other"}))  # 3, 4
    about = SubjectKey.of(Reference("v1", "Pod", "shop", "web", "uid-web"))
    subject = Subject(node="node-1", labels={"app": "web"})
    history.add(event(source={}), subjects={about: subject})  # 5, at 10 s
    history.add(event("n", involvedObject={"kind": "Node", "name": "n"}, lastTimestamp=at(20)))
    history.relist("Pod", pod(meta=OWNED), gap="410", covers="shop".__eq__)  # 7


@pytest.mark.usefixtures("_seven_records")
async def test_every_filter_narrows_a_query(api):
    for where, expected in [
        ({}, [1, 2, 3, 4, 5, 6, 7]),
        ({"newest_first": True}, [7, 6, 5, 4, 3, 2, 1]),
        ({"namespace": "shop"}, [1, 2, 5, 6]),
        ({"namespace": "shop", "source": "gap"}, [7]),
        ({"kind": "Node"}, [6]),
        ({"name": "web"}, [1, 2, 5]),
        ({"name": "w%"}, []),
        ({"uid": "uid-db"}, [3, 4]),
        ({"owner": "rs"}, [1, 2]),
        ({"owner": "ReplicaSet/rs"}, [1, 2]),
        ({"owner": "Job/rs"}, []),
        ({"node": "node-2"}, [3, 4]),
        ({"reason": "created"}, [1, 3]),
        ({"type": "Warning"}, [5, 6, 7]),
        ({"source": "event"}, [5, 6]),
        ({"since": moment(10), "until": moment(20)}, [5]),
        ({"since": moment(10), "newest_first": True}, [7, 6, 5]),
        ({"since": moment(9999)}, []),
        ({"namespace": "other", "reason": "scheduled", "until": moment(1)}, [4]),
    ]:
        assert await numbers(api, **where) == expected, where


@pytest.mark.usefixtures("_seven_records")
async def test_bad_requests_are_refused(api):
    token = (await api.Query(pb.QueryRequest(page_size=1), None)).next_page_token
    for where, message in [
        ({"page_token": "é"}, "page_token is not"),
        ({"page_token": token, "newest_first": True}, "page_token is not"),
        ({"since": moment(2), "until": moment(1)}, "since is later than until"),
        ({"since": {"seconds": 1 << 60}}, "must lie in the years"),
    ]:
        with pytest.raises(InvalidInput, match=message):
            await api.Query(pb.QueryRequest(**where), None)
    with pytest.raises(InvalidInput, match="needs the pod's namespace and name"):
        await api.Timeline(pb.TimelineRequest(name="web"), None)
    with pytest.raises(RpcError, match="the history ends at 7"):
        await anext(api.Follow(pb.FollowRequest(after_seq=8), None))
    with pytest.raises(RpcError, match="unknown receiver 'x'"):
        await api.ReplayDeadLetters(pb.ReplayDeadLettersRequest(receiver="x"), None)


@pytest.mark.usefixtures("_seven_records")
async def test_a_caller_sees_only_the_kinds_and_namespaces_that_it_may_list(api):
    CALLER.set(Reader("Pod"))
    assert await numbers(api, namespace="shop") == [1, 2]
    CALLER.set(Reader("Event"))
    assert await numbers(api, namespace="shop") == [5, 6]
    timeline = await api.Timeline(pb.TimelineRequest(namespace="shop", name="web"), None)
    assert [(r.seq, dict(r.labels), r.node) for r in timeline.records] == [(5, {}, "")]
    for where in ({}, {"namespace": "other"}, {"namespace": "shop", "node": "node-1"}):
        with pytest.raises(PermissionDenied):
            await numbers(api, **where)


async def test_a_page_of_large_records_ends_early(history, api):
    history.add(*(event(f"e{n}", message="x" * 400_000) for n in range(5)))
    assert [len(page) for page in await pages(api.Query, pb.QueryRequest())] == [2, 2, 1]


async def test_a_follower_gets_the_past_and_then_the_news(history, writer, api):
    history.add(pod())
    request = pb.FollowRequest(reason="created", after_seq=0)
    async with aclosing(api.Follow(request, None)) as feed:
        past = await anext(feed)
        assert ([record.seq for record in past.records], past.last_seq) == ([1], 2)
        news = asyncio.ensure_future(anext(feed))
        writer.announce(BatchResult(history.position("Pod"), history.add(pod(name="next"))))
        assert [record.object.name for record in (await news).records] == ["next"]


async def test_a_timeline_is_one_pods_story_in_the_order_that_it_happened(history, api):
    history.add(pod(uid="old"))
    history.delete(pod(uid="old"))
    history.add(event(lastTimestamp=at(30)), event("nameless", about={"uid": ""}, reason="Early"))
    history.add(pod(running(since=20)))
    history.add(event("late", about={"uid": "old"}, reason="Late"))
    history.delete(pod(running(since=20)))

    request = pb.TimelineRequest(namespace="shop", name="web", page_size=4)
    response = await api.Timeline(request, None)
    assert (response.uid, response.other_uids) == ("uid-web", ["old"])
    assert [reasons(page) for page in await pages(api.Timeline, request)] == [
        ["created", "scheduled", "Early", "container_started"],
        ["BackOff", "deleted"],
    ]
    older = await api.Timeline(pb.TimelineRequest(namespace="shop", name="web", uid="old"), None)
    assert reasons(older.records) == ["created", "scheduled", "Early", "Late", "deleted"]


async def test_an_unreadable_change_is_recorded_when_it_is_replayed(history, api, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(pod_recorder, "observe_pod", lambda *_, **__: 1 / 0)
        history.add(pod(node=""), pod(name="db", node=""))
    cursor = history.position("Pod").cursor
    request = pb.ListDeadLettersRequest(page_size=1)
    (first,), (second,) = await pages(api.ListDeadLetters, request, "dead_letters")
    assert "ZeroDivisionError" in first.error

    replay = pb.ReplayDeadLettersRequest(id=second.record.id)
    assert (await api.ReplayDeadLetters(replay, None)).replayed == 1
    assert [record.object.name for record in history.find(reason="created")] == ["db"]
    assert (history.counts("").dead_letters, history.position("Pod").cursor) == (1, cursor)


async def test_replaying_an_earlier_pod_does_not_delete_its_successor(history, api, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(pod_recorder, "observe_pod", lambda *_, **__: 1 / 0)
        history.add(pod(uid="old", node=""))
        history.delete(pod(uid="old", node=""))
    history.add(pod(uid="new", node=""))

    assert (await api.ReplayDeadLetters(pb.ReplayDeadLettersRequest(), None)).replayed == 2
    assert reasons(history.find(source="pod", uid="old")) == ["created", "deleted"]
    assert reasons(history.find(source="pod", uid="new")) == ["created"]
    assert reasons(history.delete(pod(uid="new", node=""))) == ["deleted"]
