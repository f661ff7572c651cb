"""What approval servers are sent, and how their replies are read."""

import json

import pytest

from oarlock_transition_rule.approval.protocol import (
    BadReply,
    poll_url,
    read_answer,
    read_poll,
    request_body,
)
from oarlock_transition_rule.model.approvals import CallResult, poll_config
from oarlock_transition_rule.model.parameters import parameters_for
from oarlock_transition_rule.model.rule_set import parse_rule_set
from tests.support.transition_rule.builders import from_field, rule_set, webhook

A = frozenset("a")
POD = {
    "metadata": {
        "name": "db-0",
        "labels": {"b": "2", "a.io/x": "1"},
        "annotations": {"note": 'say "hi"\n\\\x01é', "nothing": "null"},
    },
    "spec": {"priority": 0, "hostNetwork": True, "nodeSelector": {"z": "1", "a": "2"}},
    "status": {"podIP": "10.0.0.7", "podIPs": [{"ip": "10.0.0.7"}]},
}


def parsed(rule):
    return parse_rule_set(rule_set(rule)).rules[0]


def test_the_request_leaves_out_an_unwritten_stage_and_empty_parameters():
    pods = {"db-0": {"ip": "10.0.0.7"}, "db-1": {}}
    body = {
        "traceId": "t",
        "ruleName": "hook",
        "resources": [
            {"apiVersion": "core/v1", "kind": "Pod", "name": "db-0", "parameters": pods["db-0"]},
            {"apiVersion": "core/v1", "kind": "Pod", "name": "db-1"},
        ],
    }
    assert json.loads(request_body(parsed(webhook()), "t", pods)) == body
    staged = request_body(parsed(webhook(stage="PreCheck")), "t", pods)
    assert json.loads(staged) == body | {"stage": "PreCheck"}


@pytest.mark.parametrize(
    ("path", "value"),
    [
        ("metadata.labels['a.io/x']", "1"),
        ("metadata.annotations['absent']", ""),
        ("metadata.annotations['nothing']", ""),
        ("metadata.labels", 'a.io/x="1"\nb="2"'),
        ("metadata.annotations", 'note="say \\"hi\\"\\n\\\\\\x01é"\nnothing="null"'),
        ("status.podIP", "10.0.0.7"),
        ("status.podIPs", '[{"ip":"10.0.0.7"}]'),
        ("status.absent", ""),
        ("spec.priority", "0"),
        ("spec.hostNetwork", "true"),
        ("spec.nodeSelector", '{"a":"2","z":"1"}'),
    ],
)
def test_a_parameter_reads_a_field_unless_it_has_a_value(path, value):
    parameters = [from_field("k", path) | {"value": ""}, from_field("v", path) | {"value": "x"}]
    assert parameters_for({"parameters": parameters}, POD) == {"k": value, "v": "x"}


@pytest.mark.parametrize(
    ("reply", "result"),
    [
        ({"success": True, "finishedNames": ["a"]}, CallResult("approved")),
        ({"SUCCESS": True, "unknown": 1, "message": None}, CallResult("approved")),
        ({}, CallResult("refused")),
        ({"message": "no", "finishedNames": ["a"], "poll": True}, CallResult("refused", "no", A)),
        (
            {"success": True, "poll": True, "taskId": "t", "traceId": "r", "finishedNames": ["a"]},
            CallResult("polling", "", A, "t"),
        ),
        ({"success": True, "async": True, "traceId": "r"}, CallResult("polling", task_id="r")),
        (
            {"success": True, "poll": True, "finishedNames": ["a"]},
            CallResult("refused", "it asks for polling, but gives no task id"),
        ),
        ({"message": "\x1b[2J\nx"}, CallResult("refused", "\\x1b[2J x")),
        ({"message": "x" * 999}, CallResult("refused", "x" * 197 + "...")),
    ],
)
def test_replies_to_a_post(reply, result):
    assert read_answer(json.dumps(reply).encode(), can_poll=True) == result


def test_a_task_is_refused_if_the_rule_cannot_poll():
    reply = b'{"success":true,"poll":true,"taskId":"t","finishedNames":["a"]}'
    assert read_answer(reply, can_poll=False) == CallResult(
        "refused", "it asks for polling, but the rule has no clientConfig.poll"
    )


@pytest.mark.parametrize(
    ("reply", "result"),
    [
        ({"success": False, "finishedNames": ["a"]}, CallResult("polling", "", A)),
        ({"success": True, "finished": True, "stop": True}, CallResult("approved")),
        ({"success": True, "stop": True, "finishedNames": ["a"]}, CallResult("stopped", "", A)),
        ({"finished": True}, CallResult("polling")),
        ({"success": True, "message": "soon"}, CallResult("polling", "soon")),
    ],
)
def test_replies_to_a_poll(reply, result):
    assert read_poll(json.dumps(reply).encode()) == result


@pytest.mark.parametrize(
    "body",
    [
        b"",
        b"[]",
        b"<html>",
        b'{"message":"\xff"}',
        b'{"success":"true"}',
        b'{"success":1}',
        b'{"finishedNames":[1]}',
        pytest.param(b'{"a":' * 100_000, id="deeply nested"),
    ],
)
def test_an_unreadable_reply_is_an_error(body):
    with pytest.raises(BadReply):
        read_answer(body, can_poll=True)
    with pytest.raises(BadReply):
        read_poll(body)


@pytest.mark.parametrize(
    ("config", "query"),
    [
        ({}, "task-id=a%26b"),
        ({"rawQueryKey": "trace-id"}, "trace-id=a%26b"),
        ({"url": "http://127.0.0.1/ask/poll?team=db"}, "team=db&task-id=a%26b"),
        ({"url": "http://127.0.0.1/ask/poll?sig=a%2Fb%7e&x"}, "sig=a%2Fb%7e&x&task-id=a%26b"),
    ],
)
def test_the_poll_url_carries_the_escaped_task_id(config, query):
    poll = poll_config(parsed(webhook(poll=config)))
    assert str(poll_url(poll, "a&b")) == f"http://127.0.0.1/ask/poll?{query}"
    assert (poll.interval, poll.timeout) == (5, 60)
