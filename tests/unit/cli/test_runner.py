import contextlib

import pytest

from oarlock_cli import runner
from oarlock_cli.errors import AccessDenied
from oarlock_cli.options import ClientOptions
from oarlock_cli.output.page import Page
from oarlock_cli.output.report import Report

pytestmark = pytest.mark.looptime


async def watch(work, pages):
    async with contextlib.aclosing(runner._reports(ClientOptions(), work)) as reports:
        return [(await anext(reports)).data for _ in range(pages)]


async def test_a_watch_gets_a_new_token_without_showing_an_error():
    calls = []

    async def work(session):
        calls.append(session)
        if calls.count(session) > 2:
            raise AccessDenied("the session's token has expired")
        return Report("fine", Page())

    assert await watch(work, 5) == ["fine"] * 5


async def test_a_watch_shows_a_refusal_that_a_new_token_does_not_end():
    answers = [Report("fine", Page())]

    async def work(session):
        if not answers:
            raise AccessDenied("no more")
        return answers.pop()

    assert await watch(work, 3) == ["fine", {"error": "no more"}, {"error": "no more"}]
