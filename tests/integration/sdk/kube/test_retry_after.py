"""A server that asks for another try gets one, if the request's deadline leaves room."""

import pytest

from oarlock.kube import ApiError, Kube


@pytest.fixture
async def transport(home):
    home.kubeconfig()
    kube = await Kube.connect()
    yield kube.transport
    await kube.close()


@pytest.mark.parametrize("status", [429, 500, 503, 504])
async def test_a_request_is_tried_again(home, transport, status):
    home.servers.busy += [(status, "0")] * 2
    assert b"Bearer dev" in await transport.request("GET", "/who")


@pytest.mark.parametrize(
    ("status", "retry_after"),
    [(429, "3600"), (503, "3600"), (503, ""), (403, "0")],
    ids=["429 past the deadline", "503 past the deadline", "not asked to", "a refusal"],
)
async def test_otherwise_the_answer_is_raised_at_once(home, transport, status, retry_after):
    home.servers.busy.append((status, retry_after))
    with pytest.raises(ApiError) as raised:
        await transport.request("GET", "/who")
    assert raised.value.code == status


async def test_the_tenth_try_is_the_last(home, transport):
    home.servers.busy += [(429, "0")] * 11
    with pytest.raises(ApiError):
        await transport.request("GET", "/who")
    assert len(home.servers.busy) == 1
