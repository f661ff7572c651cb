"""What becomes of a page or an action that fails, is slow, or loses its reader."""

import asyncio
import io

import aiohttp
import pytest

from oarlock.errors import InvalidInput, OarlockError
from oarlock.kube import Forbidden, Unreachable
from oarlock_cli.console.app import MAX_BODY_BYTES
from oarlock_cli.console.visit import Action, Redirect, View
from oarlock_cli.errors import DoesNotExist, NoAnswer, NoReplica
from tests.support.console.in_process import served


def failing(error):
    async def show(_):
        raise error

    return show


async def echo(visit):
    visit.number("page", 1)
    visit.choice("sort", ["name", "age"])
    return Redirect(f"/{visit.session.options.namespace}/{visit.text('text')}")


FAILURES = {
    "a missing service": (NoReplica("none", "observer"), 503, "observer is not running"),
    "a lost gateway": (NoAnswer("cannot reach the gateway"), 503, "No connection"),
    "a lost API server": (Unreachable("cannot reach it"), 503, "check --context"),
    "a refusal": (Forbidden(403, {"message": "no pods"}), 403, "ask for that right"),
    "a missing object": (DoesNotExist("there is no pod"), 404, "Not found"),
    "one of several tasks": (ExceptionGroup("", [NoAnswer("gone")]), 503, "No connection"),
    "markup": (InvalidInput("<b>bold"), 400, "&lt;b&gt;bold"),
    "anything else": (OarlockError("the disk is full"), 502, "The disk is full"),
}


@pytest.mark.parametrize(("error", "status", "words"), FAILURES.values(), ids=FAILURES)
async def test_a_failure_is_named(error, status, words):
    async with served({"/": failing(error)}) as client:
        await client.enter()
        answer = await client.get("/")
        for_script = await client.get("/", {"Oarlock-Script": "1"})
    assert answer.status == status
    assert words in answer.text
    assert (for_script.status, for_script.headers["Oarlock-Problem"]) == (200, str(status))


BAD_ADDRESSES = {
    "/nothing": (404, "No such page"),
    "/?namespace=Not_One": (400, "is not a namespace"),
    "/?page=two": (400, "must be a whole number from 1"),
    "/?page=0": (400, "must be a whole number from 1"),
    f"/?page={'9' * 5000}": (400, "must be a whole number from 1"),
    "/?sort=size": (400, "must be one of name, age"),
}


async def test_a_bad_address_is_explained():
    async with served({"/": echo}) as client:
        await client.enter()
        for path, (status, words) in BAD_ADDRESSES.items():
            answer = await client.get(path)
            assert (answer.status, words in answer.text) == (status, True), path


async def test_a_slash_too_many_is_dropped_and_only_what_may_appear_is_tried_again():
    async with served({"/drains": failing(DoesNotExist("there is no pod"))}) as client:
        await client.enter()
        assert (await client.get("/drains/?node=a")).headers["Location"] == "/drains?node=a"
        assert "tries again" in (await client.get("/drains")).text
        assert "tries again" not in (await client.get("/nothing")).text


async def test_a_stopped_sandbox_is_to_be_started(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    async with served({"/": failing(Unreachable("cannot reach it"))}) as client:
        await client.enter()
        for directory, flag in ((tmp_path / ".sandbox", ""), ("other", " --dir other")):
            monkeypatch.setenv("OARLOCK_SANDBOX", str(directory))
            assert f"sandbox with <code>oarlock up{flag}</code>" in (await client.get("/")).text


async def test_a_bug_shows_its_details_in_the_terminal_only(capsys):
    async with served({"/": failing(KeyError("private detail"))}) as client:
        await client.enter()
        answer = await client.get("/")
    assert answer.status == 500
    assert "The console has a bug" in answer.text
    assert "private detail" not in answer.text
    assert "KeyError: 'private detail'" in capsys.readouterr().err


async def test_each_request_has_its_own_namespace():
    async with served({"/": echo}, namespace="first") as client:
        await client.enter()
        answers = await asyncio.gather(client.get("/?namespace=shop"), client.get("/"))
    assert [each.headers["Location"] for each in answers] == ["/shop/", "/None/"]


async def test_forms_hold_text_of_a_limited_size():
    def upload(content):
        return aiohttp.FormData({"text": io.BytesIO(content)})

    async def unannounced():
        yield b"text=" + b"x" * MAX_BODY_BYTES

    async with served({"/": echo}) as client:
        await client.enter()
        assert (await client.post("/?text=a", {"text": "b"})).headers["Location"] == "/None/b"
        assert (await client.post("/", upload(b"c"))).headers["Location"] == "/None/c"
        assert "must hold text in UTF-8" in (await client.post("/", upload(b"\xff"))).text
        form = {"Content-Type": "application/x-www-form-urlencoded"}
        for body in (io.BytesIO(b"x" * (MAX_BODY_BYTES + 1)), unannounced()):
            answer = await client.post("/", body, form)
            assert (answer.status, "up to 8 MiB" in answer.text) == (413, True)


class Slow:
    """Work that waits until the test lets it finish."""

    def __init__(self):
        self.started, self.may_finish, self.ended = (asyncio.Event() for _ in range(3))
        self.finished = False

    async def work(self, _):
        self.started.set()
        try:
            await self.may_finish.wait()
            self.finished = True
            return View("refusal.html", "")
        finally:
            self.ended.set()

    async def abandon(self, request):
        asking = asyncio.create_task(request)
        await self.started.wait()
        asking.cancel()


async def test_a_read_ends_with_its_reader_and_a_write_outlasts_even_the_server():
    read, write = Slow(), Slow()
    async with served({"/": read.work}, {"act": Action(echo, write.work)}) as client:
        await client.enter()
        await write.abandon(client.post("/actions/act"))
        await read.abandon(client.get("/"))
        await read.ended.wait()
        asyncio.get_running_loop().call_later(0.05, write.may_finish.set)
    assert (read.finished, write.finished) == (False, True)


async def test_a_write_that_fails_after_its_reader_left_is_reported_in_the_terminal(capsys):
    read, write = Slow(), Slow()

    async def perform(visit):
        await write.work(visit)
        raise NoAnswer("the gateway is gone")

    async with served({"/": read.work}, {"act": Action(echo, perform)}) as client:
        await client.enter()
        await write.abandon(client.post("/actions/act"))
        await read.abandon(client.get("/"))
        await read.ended.wait()
        write.may_finish.set()
    assert capsys.readouterr().err == "error: /actions/act failed: the gateway is gone\n"


async def test_a_slow_part_leaves_the_rest_of_the_page():
    async def show(visit):
        part = await visit.attempt(Slow().work(visit), seconds=0.01)
        return View("refusal.html", "", {"problem": part})

    async with served({"/": show}) as client:
        await client.enter()
        answer = await client.get("/")
    assert (answer.status, "got no answer in 0.01s" in answer.text) == (200, True)


@pytest.mark.slow
async def test_a_page_has_a_deadline():
    async with served({"/": Slow().work}, timeout="10ms") as client:
        await client.enter()
        answer = await client.get("/")
    assert (answer.status, "did not answer in 10ms" in answer.text) == (503, True)
