"""Calls to a real approval server on loopback."""

import base64
import ssl
import uuid
from datetime import timedelta

import pytest
from aiohttp import web

from oarlock.outbound import Policy
from oarlock.sandbox.pki import create_pki
from oarlock_transition_rule.approval.client import REPLY_BYTES, ApprovalClient
from oarlock_transition_rule.model.approvals import poll_config
from oarlock_transition_rule.model.rule_set import parse_rule_set
from tests.support.transition_rule.approval_server import (
    APPROVE,
    FINISHED,
    ApprovalServer,
    closed_port,
    never,
    refuse,
)
from tests.support.transition_rule.builders import rule_set, webhook

FAILED = "the call to the approval server failed: "


@pytest.fixture
def server():
    with ApprovalServer() as running:
        yield running


async def ask(url, *, seconds=60, honor=False, hosts=(), policy=None, bundle="", polls=False):
    spec = webhook(url, poll={"url": url})
    spec["webhook"]["failurePolicy"] = policy
    spec["webhook"]["clientConfig"]["caBundle"] = bundle
    (rule,) = parse_rule_set(rule_set(spec)).rules
    client = ApprovalClient(Policy(allowed_hosts=hosts), timedelta(seconds=seconds), honor)
    try:
        return await (client.poll(poll_config(rule), "t") if polls else client.ask(rule, {"a": {}}))
    finally:
        await client.close()


async def test_a_url_is_sent_as_written(server):
    server.serve(APPROVE, "/a~b")
    target = "/a%7eb?scope=%2Fevents&sig=ab%2fcd+%3D"
    for polls in (False, True):
        await ask(server.origin + target, polls=polls)
    assert [call.target for call in server.calls()] == [target, f"{target}&task-id=t"]


async def test_a_post_is_plain_json_with_a_fresh_trace_id_and_uses_no_proxy(server, monkeypatch):
    with closed_port() as proxy:
        monkeypatch.setenv("http_proxy", proxy)
        monkeypatch.setenv("no_proxy", "")
        results = [await ask(server.serve(APPROVE)) for _ in range(2)]
    assert [result.kind for result in results] == ["approved", "approved"]
    assert len({uuid.UUID(call.body["traceId"]) for call in server.calls()}) == 2
    headers = server.calls()[0].headers
    assert headers["Content-Type"] == "application/json"
    assert "Authorization" not in headers


@pytest.mark.parametrize(
    ("reply", "cause"),
    [
        (lambda _: web.json_response(APPROVE, status=503), "it answered HTTP 503"),
        (lambda _: web.Response(status=307, headers={"Location": "/yes"}), "it answered HTTP 307"),
        (lambda _: web.Response(), "its reply is not a JSON object"),
        (lambda _: web.Response(text="private words"), "its reply is not a JSON object"),
        (APPROVE | {"x": "x" * REPLY_BYTES}, f"the reply is over the limit of {REPLY_BYTES} bytes"),
    ],
    ids=["an error", "a redirect", "empty", "not JSON", "huge"],
)
async def test_a_wrong_reply_fails_with_its_cause(server, reply, cause):
    server.serve(APPROVE, "/yes")
    result = await ask(server.serve(reply))
    assert (result.kind, result.message) == ("failed", FAILED + cause)
    assert not server.calls("/yes")


async def test_a_silent_server_fails_at_the_limit(server):
    result = await ask(server.serve(never), seconds=0.05)
    assert result.message == FAILED + "no answer within 50ms"


async def test_a_host_off_the_allow_list_is_not_called(server):
    url = server.serve(APPROVE)
    assert "not on the operator's allow-list" in (await ask(url, hosts=["localhost"])).message
    assert not server.calls()
    assert (await ask(url, hosts=["127.0.0.1"])).kind == "approved"


@pytest.mark.parametrize(
    ("honor", "policy", "kind"),
    [
        (False, "Ignore", "failed"),
        (True, None, "failed"),
        (True, "Fail", "failed"),
        (True, "Ignore", "approved"),
    ],
)
async def test_ignore_needs_the_setting_and_never_overrides_a_refusal(server, honor, policy, kind):
    with closed_port() as url:
        result = await ask(url, honor=honor, policy=policy)
    assert (result.kind, result.message) == (kind, FAILED + "connection refused")
    assert (await ask(server.serve(refuse()), honor=honor, policy=policy)).kind == "refused"


async def test_the_bundle_verifies_the_server_and_polls_do_not_inherit_it(tmp_path):
    bundles = {}
    for name in ("right", "stale"):
        create_pki(tmp_path / name)
        bundles[name] = base64.b64encode((tmp_path / name / "ca.crt").read_bytes()).decode()
    tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    tls.load_cert_chain(tmp_path / "right/tls.crt", tmp_path / "right/tls.key")
    with ApprovalServer(tls) as server:
        url = server.serve(FINISHED)
        assert (await ask(url, bundle=bundles["right"])).kind == "approved"
        for result in (
            await ask(url, bundle=bundles["stale"]),
            await ask(url, bundle="Cg=="),
            await ask(url, bundle=bundles["right"], polls=True),
        ):
            assert result.message.startswith(FAILED + "its certificate is not trusted")
