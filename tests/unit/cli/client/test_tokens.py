import itertools
import json
from datetime import timedelta
from unittest import mock

from oarlock import times
from oarlock_cli.client.tokens import Tokens


async def test_a_borrowed_token_is_renewed_halfway_through_the_time_that_was_granted(monkeypatch):
    numbers, start = itertools.count(1), times.now()

    async def request(*_, **__):
        return json.dumps({"spec": {"expirationSeconds": 600}, "status": {"token": next(numbers)}})

    kube, tokens = mock.Mock(), Tokens("oarlock-system")
    kube.transport.credentials.authorization, kube.transport.request = None, request

    async def after(seconds):
        monkeypatch.setattr(times, "now", lambda: start + timedelta(seconds=seconds))
        return await tokens.authorization(kube, writes=False)

    assert [await after(each) for each in (0, 299, 301)] == ["Bearer 1", "Bearer 1", "Bearer 2"]
