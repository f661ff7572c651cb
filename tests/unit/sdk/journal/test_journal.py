"""A journal and those who follow it, on virtual time."""

import asyncio
import contextlib
from datetime import UTC, timedelta

import pytest

from oarlock.journal.folding import KEPT_APART, WINDOW
from oarlock.journal.journal import QUIET_SECONDS, Journal
from oarlock.kube.errors import ApiError, Unreachable
from tests.support.gateway.in_memory import Installation
from tests.support.journals import START, deployment, loop_clock, status_write, written

pytestmark = pytest.mark.looptime


@pytest.fixture
async def journal():
    return Journal("revision", loop_clock)


async def everything(journal, after=0):
    journal.end()
    return [batch async for batch in journal.follow({journal.id: after, "another": 99})]


def reasons(*batches):
    return [entry.reason for batch in batches for entry in batch.entries]


async def test_a_follower_resumes_after_what_it_has(journal):
    for number in range(500):
        journal.add(written(reason=str(number)))
    batches = await everything(journal, after=50)
    assert reasons(*batches) == [str(number) for number in range(50, 500)]
    assert [(b.last_seq, b.missed, b.ended) for b in batches] == [
        (250, 0, False),
        (450, 0, False),
        (500, 0, True),
    ]


async def test_a_full_journal_says_how_many_it_dropped():
    journal = Journal("revision", loop_clock, capacity=2000)
    for number in range(100):
        journal.add(written(reason=str(number)))
    (batch,) = await everything(journal, after=10)
    assert 0 < len(batch.entries) < 20
    assert reasons(batch) == [str(number) for number in range(10 + batch.missed, 100)]


async def test_a_write_goes_at_once_and_a_burst_goes_together(journal):
    async def write():
        await asyncio.sleep(1)
        for _ in range(20):
            journal.add(written())
            await asyncio.sleep(0.01)

    writing, seen = asyncio.create_task(write()), []
    async with contextlib.aclosing(journal.follow({})) as batches:
        while len(seen) < 4:
            batch = await anext(batches)
            seen.append(((loop_clock() - START).total_seconds(), len(batch.entries)))
    await writing
    assert seen == [(0, 0), (1, 1), (1.25, 19), (1.25 + QUIET_SECONDS, 0)]


async def test_a_stream_of_routine_writes_is_folded_and_holds_up_no_other(journal):
    for number in range(10):
        journal.add(status_write(number))
    journal.add(status_write(99, before=deployment("other")))
    journal.add(written())
    await asyncio.sleep(1)
    async with contextlib.aclosing(journal.follow({})) as batches:
        first = await anext(batches)
        assert reasons(first) == ["report 0", "report 1", "report 2", "report 99", "repair it"]
        assert first.complete_time.ToDatetime(UTC) == START
        while not (batch := await anext(batches)).entries:
            pass
    (folded,) = batch.entries
    assert (folded.reason, folded.folded + 1) == ("report 9", 10 - KEPT_APART)
    assert [c.path for c in folded.changes] == [f"status.field{n}" for n in range(KEPT_APART, 10)]
    assert WINDOW <= loop_clock() - START <= WINDOW + timedelta(seconds=QUIET_SECONDS)


async def test_the_end_releases_what_was_held(journal):
    for number in range(5):
        journal.add(status_write(number))
    assert reasons(*await everything(journal))[-1] == "report 4"


async def test_a_write_that_changed_nothing_is_left_out(journal):
    def blind_apply(reason, version, time):
        managers = [{"manager": "oarlock-revision", "time": time}]
        write = written(verb="apply", reason=reason)
        write.before = None
        write.stored["metadata"] |= {"resourceVersion": version, "managedFields": managers}
        return write

    journal.add(written(reason="same version", stored=deployment()))
    journal.add(blind_apply("first", "2", "02:10"))
    journal.add(blind_apply("someone else wrote", "3", "02:10"))
    journal.add(blind_apply("repair", "5", "02:11"))
    assert reasons(*await everything(journal)) == ["first", "repair"]


async def test_an_odd_write_is_kept_as_far_as_it_can_be_and_stops_no_other(journal):
    journal.add(written(reason=None, before=deployment(args=["quotable"])))
    journal.add(written(verb="create", subject={"metadata": {"uid": 5}}, reason="odd"))
    journal.add(written(subject={"metadata": None}, reason="hopeless"))
    journal.add(written())
    (batch,) = await everything(journal)
    assert [(e.object.name, e.reason, e.more_changes) for e in batch.entries] == [
        ("web", "", True),
        ("web", "odd", False),
        ("web", "repair it", False),
    ]


async def scale(ctx):
    await ctx.patch(await ctx.object(), {"spec": {"replicas": 3}}, reason="scale it")


def unreachable(*, was_sent):
    error = Unreachable("no answer")
    error.was_sent = was_sent
    return error


@pytest.mark.parametrize(
    ("error", "kept"),
    [
        pytest.param(unreachable(was_sent=True), [True], id="no answer"),
        pytest.param(ApiError(504, {}), [True], id="the server's own timeout"),
        pytest.param(unreachable(was_sent=False), [], id="no connection"),
        pytest.param(ApiError(500, {}), [], id="a refusal"),
    ],
)
async def test_a_failed_write_is_kept_if_it_may_have_landed(error, kept):
    async with Installation(scale) as installation:
        request = installation.api.request

        async def fail_once(method, path, **options):
            if method != "PATCH":
                return await request(method, path, **options)
            installation.api.request = request
            raise error

        installation.api.request = fail_once
        installation.api.set("key", apiVersion="example.com/v1", kind="Thing", spec={"replicas": 1})
        await asyncio.sleep(5)
    (batch,) = await everything(installation.service.journal)
    assert [entry.unconfirmed for entry in batch.entries] == [*kept, False]


async def test_a_write_that_the_gateways_death_cuts_off_is_kept_as_unconfirmed():
    async with Installation(scale) as installation:
        request = installation.api.request

        async def land_and_hang(method, path, **options):
            answer = await request(method, path, **options)
            if method == "PATCH":
                installation.api.request = request
                installation.peer.streams[0].cut()
                await asyncio.Event().wait()
            return answer

        installation.api.request = land_and_hang
        installation.api.set("key", apiVersion="example.com/v1", kind="Thing", spec={"replicas": 1})
        await asyncio.sleep(5)
    (batch,) = await everything(installation.service.journal)
    (entry,) = batch.entries
    assert (entry.unconfirmed, entry.object.name, entry.reason) == (True, "key", "scale it")
    assert [(c.path, c.before, c.after) for c in entry.changes] == [("spec.replicas", "1", "3")]
