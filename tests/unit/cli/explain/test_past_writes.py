"""The part of `why` that comes from the history."""

import asyncio
from datetime import UTC, timedelta

import pytest

from oarlock.errors import InvalidInput
from oarlock.keys import Key
from oarlock.v1 import observer_pb2 as pb
from oarlock.v1.gateway_pb2 import RelatedResponse
from oarlock_cli.errors import AccessDenied, DoesNotExist, NoAnswer
from oarlock_cli.explain import past_writes, why
from oarlock_cli.facts.objects import past_writes as past_facts
from oarlock_cli.facts.objects import why as why_facts
from oarlock_cli.options import ClientOptions, Format
from oarlock_cli.output.local_time import LocalTime
from oarlock_cli.output.page import Page
from tests.support.journals import START

WEB = Key.parse("shop/Deployment.apps/web")
IMAGE = {"path": "spec.containers[app].image", "action": "changed", "before": "b:2", "after": "a:1"}


def write(minute, message, *changes, api_version="apps/v1", **details):
    about = {"api_version": api_version, "kind": "Deployment", "namespace": "shop", "name": "web"}
    return pb.Record(
        source="write",
        reason="patch",
        time=START + timedelta(minutes=minute),
        message=message,
        object=about,
        manager="revision",
        changes=changes,
        details=details,
    )


class Session:
    """A user who may not see Status, nor search by owner."""

    def __init__(self, *records, error=None):
        self._records, self._error = records[::-1], error

    async def ask_service(self, controller, request, response_type):
        if self._error:
            await self._error()
        if response_type is not pb.QueryResponse or request.owner:
            raise AccessDenied("no")
        found = [each for each in self._records if each.source == request.source]
        end = int(request.page_token or 0) + request.page_size
        token = str(end) if end < len(found) else ""
        return pb.QueryResponse(records=found[end - request.page_size : end], next_page_token=token)

    async def ask_gateway(self, request, response_type):
        raise NoAnswer("no gateway leads yet")


async def shown(session):
    page = Page()
    past = await past_facts.read(session, WEB)
    past_writes.draw(page, WEB, past, ["revision"], LocalTime(START + timedelta(hours=9), UTC))
    assert all(line.isprintable() for line in page.text().plain.split("\n"))
    return " ".join(page.text().plain.split())


async def test_neither_routine_nor_a_fight_hides_the_write_that_matters():
    repair = write(0, "repair\x1b it", IMAGE, key="shop/Revision.a.dev/web", traceId="abc")
    label = {"path": "metadata.labels[a]", "action": "added"}
    fight = [write(minute, "label it", label) for minute in range(1, 21)]
    routine = [write(30, "report it", routine="true", count="2") for _ in range(1500)]
    namesake = write(40, "of another group", api_version="example.com/v1")
    assert await shown(Session(repair, *fight, *routine, namesake)) == (
        "What controllers wrote, newest first, with times in UTC "
        "02:30 revision changed it: label it - added metadata.labels[a] "
        "It has done so 20 times since 02:11. "
        "02:10 revision changed it, for Revision/web: repair\\x1b it "
        "- changed spec.containers[app].image from b:2 to a:1 Trace abc "
        "Its status, annotations or finalizers were written 3000 times, "
        "last at 02:40 by revision: report it"
    )


async def test_a_fresh_routine_write_is_not_passed_off_as_the_last():
    just_now = write(9 * 60 - 0.5, "report that it is not Ready", routine="true")
    assert (await shown(Session(just_now))).endswith("can take a minute to show here.")


def gap(controller):
    details = {"since": "2026-03-01T03:00:00Z", "until": "2026-03-01T03:05:00Z", "cause": "why"}
    declared = START + timedelta(minutes=55)
    return pb.Record(
        source="gap", observed_time=declared, details=details | {"controller": controller}
    )


@pytest.mark.parametrize(("minute", "is_shown"), [(54, True), (56, False)])
async def test_a_gap_from_before_the_object_was_created_is_not_shown(minute, is_shown):
    creation = write(minute, "make it")
    creation.reason = "create"
    assert ("may be missing" in await shown(Session(creation, gap("revision")))) == is_shown


async def test_tries_that_got_no_answer_are_not_counted_as_writes():
    tries = [write(minute, "repair it", unconfirmed="true") for minute in range(3)]
    assert (await shown(Session(*tries, write(3, "repair it")))).endswith(
        "02:13 revision changed it: repair it 02:12 revision changed it: repair it "
        "It has tried 3 times since 02:10. It got no answer, so it may not have taken effect."
    )


async def test_it_says_what_it_is_not_sure_of():
    writes = [write(minute, f"number {minute}", unconfirmed="true") for minute in range(7)]
    seen = await shown(Session(*writes, gap("revision"), gap("unrelated")))
    assert seen.endswith(
        "number 2 It got no answer, so it may not have taken effect. And 2 earlier writes. "
        "Writes by revision may be missing from 03:00 to 03:05: why"
    )


@pytest.mark.looptime
@pytest.mark.parametrize(
    ("error", "words"),
    [
        pytest.param(NoAnswer("no replica is ready"), "no replica is ready", id="down"),
        pytest.param(AccessDenied("you may not inspect"), "you may not inspect", id="denied"),
        pytest.param(InvalidInput("unknown source"), "the observer is of an older", id="older"),
        pytest.param(None, "the observer did not answer in 15 s", id="stuck"),
    ],
)
async def test_it_says_why_there_is_no_history(error, words):
    async def fail():
        raise error or await asyncio.Future()

    assert (await shown(Session(error=fail))).startswith(f"Earlier writes are not shown: {words}")


@pytest.mark.parametrize("error", [NoAnswer, DoesNotExist])
async def test_with_no_leader_or_no_object_why_fails_but_shows_the_history(monkeypatch, error):
    async def why_with(*records, output=Format.TEXT):
        session = Session(*records)
        session.options = ClientOptions(output=output)
        if error is DoesNotExist:
            session.ask_gateway = lambda *_: asyncio.sleep(0, RelatedResponse())
        return await why.report(session, ["deploy/web"])

    monkeypatch.setattr(why, "resolve_key", lambda *_: asyncio.sleep(0, WEB))
    monkeypatch.setattr(why_facts, "_exists", lambda *_: asyncio.sleep(0, False))
    repair = write(0, "repair it", IMAGE)
    report = await why_with(repair)
    assert isinstance(report.error, error)
    assert "from b:2 to a:1" in report.page.text().plain
    with pytest.raises(error):
        await why_with()
    with pytest.raises(error):
        await why_with(repair, output=Format.JSON)
