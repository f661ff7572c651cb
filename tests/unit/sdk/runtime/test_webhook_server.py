"""What the webhook server answers to a body that is no review."""

from types import SimpleNamespace

import aiohttp
import pytest

from tests.support.tls import free_port, mount, new_pair, webhook_server

DEEP = b'{"request": {"uid": "u", "object": ' + b'{"a": ' * 5000 + b"1" + b"}" * 5002


@pytest.mark.parametrize("body", [b"", b"[]", b"{}", b"\xff", DEEP], ids=range(5))
async def test_a_body_that_is_no_review_is_refused_with_the_cause(tmp_path, body):
    mount(tmp_path, new_pair("ec"))
    port = free_port()
    async with (
        webhook_server(tmp_path, port, SimpleNamespace(path="/check")),
        aiohttp.request("POST", f"https://127.0.0.1:{port}/check", data=body, ssl=False) as reply,
    ):
        assert reply.status == 400
        assert (await reply.text()).startswith("not an AdmissionReview: ")
