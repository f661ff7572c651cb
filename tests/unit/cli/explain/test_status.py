from unittest import mock

import pytest

from oarlock.v1 import controller_pb2, gateway_pb2
from oarlock_cli.errors import NoAnswer
from oarlock_cli.explain import status
from oarlock_cli.options import ClientOptions
from oarlock_cli.output.report import as_json


def overview(**controller):
    replicas = [gateway_pb2.Replica(ready=True)]
    controllers = [gateway_pb2.ControllerStatus(name="revision", replicas=replicas, **controller)]
    return gateway_pb2.OverviewResponse(leading=True, leader="host_1", controllers=controllers)


def test_failing_keys_are_listed_but_are_not_oarlocks_failure():
    notes = [gateway_pb2.KeyNote(key=f"ns-{n}/Pod/p", message="no", failures=3) for n in range(20)]
    report = status.draw(overview(failing=30, failing_keys=notes), ClientOptions())
    text = report.page.text().plain
    assert "revision fails on ns-4/Pod/p:\n  no (3 times in a row)" in text
    assert "revision fails on 25 more" in text
    assert text.endswith("Next: oarlock why ns-0/Pod/p")
    assert not report.failed

    options = ClientOptions(namespace="ns-9")
    narrowed = status.draw(overview(failing=30, failing_keys=notes), options).page.text().plain
    assert narrowed.count("fails on") == 1
    assert narrowed.endswith("Next: oarlock why ns-9/Pod/p")


@pytest.mark.parametrize(
    ("state", "failed"),
    [(gateway_pb2.WATCH_STATE_FORBIDDEN, True), (gateway_pb2.WATCH_STATE_NOT_SERVED, False)],
)
def test_a_forbidden_watch_is_a_failure_and_an_absent_kind_is_not(state, failed):
    response = overview()
    response.watches.add(kind="Job.batch", state=state, problem="why")
    report = status.draw(response, ClientOptions())
    assert report.failed is failed
    assert ("Job.batch is broken:\n  why" in report.page.text().plain) is failed


def item(name="web", **fields):
    key = f"shop/Revision.serving.knative.dev/{name}"
    usual = {"object": key, "problem": "not Ready", "command": ["oarlock", "why", key]}
    return controller_pb2.Attention(**usual | fields)


@pytest.mark.parametrize(
    ("problem", "failure", "is_listed"),
    [
        pytest.param("not Ready: no image", "web is not Ready: no image", False, id="same cause"),
        pytest.param(
            "not Ready: no image; the traffic stays on web-1",
            "web is not Ready: no image",
            False,
            id="same cause, and what follows from it",
        ),
        pytest.param("not Ready: no image", "the write is forbidden", True, id="another cause"),
        pytest.param("", "the write is forbidden", True, id="no cause"),
    ],
)
def test_a_failure_that_needs_attention_is_listed_once(problem, failure, is_listed):
    reported = item(problem=problem)
    notes = [gateway_pb2.KeyNote(key=key, message=failure) for key in (reported.object, "a/Pod/b")]
    response = overview(attention=[reported], attention_count=1, failing=2, failing_keys=notes)
    report = status.draw(response, ClientOptions())
    assert len(report.data["controllers"][0]["failingKeys"]) == 2
    text = report.page.text().plain
    assert (f"fails on {reported.object}" in text) is is_listed
    assert "fails on a/Pod/b" in text
    assert "more" not in text


def test_it_leads_with_what_needs_attention_and_counts_the_rest():
    items = [item(f"web-{number}") for number in range(20)]
    response = overview(attention=items, attention_count=10_000, unchecked=3)
    report = status.draw(response, ClientOptions(context="prod"))
    text = report.page.text().plain
    assert text.startswith(
        "10000 things need attention.\n\n"
        "Revision shop/web-0\n"
        "  not Ready\n"
        "  Next: oarlock why shop/Revision.serving.knative.dev/web-0 --context prod\n"
    )
    assert "revision reports 9995 more things" in text
    assert "The gateway has yet to check 3 keys." in text
    assert "revision    attention" in text
    assert not report.failed
    assert as_json(response).items() <= report.data.items()
    assert (len(report.data["attention"]), report.data["attentionCount"]) == (20, 10_000)


@pytest.mark.parametrize(
    ("words", "pasted"),
    [
        (["kubectl", "exec", "p", "--", "ls", "a b"], "kubectl exec p --context prod -- ls 'a b'"),
        (["helm", "history", "$(x)"], "helm history '$(x)'"),
        (["oarlock", "why", "a\nb"], "oarlock doctor --context prod"),
        ([], "oarlock doctor --context prod"),
    ],
)
def test_the_next_command_can_be_pasted(words, pasted):
    response = overview(attention=[item(command=words)], attention_count=1)
    report = status.draw(response, ClientOptions(context="prod"))
    assert report.data["attention"][0]["next"] == pasted
    assert f"Next: {pasted}\n" in report.page.text().plain


def test_a_containers_message_cannot_pass_for_the_next_command():
    problem = f"not Ready: {'x' * 65} Next: kubectl delete namespace shop"
    response = overview(attention=[item(problem=problem)], attention_count=1)
    lines = status.draw(response, ClientOptions()).page.text().plain.splitlines()
    [suggested] = [line for line in lines if line.startswith("  Next:")]
    assert "oarlock why" in suggested


def test_the_zero_time_of_a_go_controller_is_no_time():
    response = overview(attention=[item(since_time={"seconds": -62135596800})], attention_count=1)
    assert "Revision shop/web\n" in status.draw(response, ClientOptions()).page.text().plain


async def test_every_replica_is_asked_and_silence_is_not_taken_for_health():
    full = controller_pb2.Attention(subject="the disk", problem="it is full")
    answers = [controller_pb2.StatusResponse(attention=[full]) for _ in range(2)]
    session = mock.AsyncMock(options=ClientOptions(), forget_route=mock.Mock())
    session.overview.return_value, session.ask_every_replica.return_value = overview(), answers
    text = (await status.report(session)).page.text().plain
    assert text.startswith("1 thing needs attention.\n\nthe disk\n  it is full\n")

    answers[:] = [controller_pb2.StatusResponse(), NoAnswer("no answer in 10s")]
    report = await status.report(session)
    assert report.page.text().plain.startswith("revision could not be asked what needs attention")
    assert "Nothing needs attention" not in report.page.text().plain
    assert (report.failed, report.data["notAsked"]) == (False, {"revision": "no answer in 10s"})
