"""Approval servers, well and badly behaved."""

import itertools

from aiohttp import web

from oarlock.testing import eventually
from tests.support.transition_rule.approval_server import (
    APPROVE,
    FINISHED,
    closed_port,
    never,
    refuse,
    start_task,
)
from tests.support.transition_rule.builders import PRE, from_field, rule_set, webhook


def tasks(space):
    return space.rule_set()["status"]["ruleStates"][0]["webhookStatus"]


def test_one_post_asks_for_all_and_polling_approves_them_one_by_one(space, server):
    space.add_pods("a", "b", labels={PRE: "1"})
    server.serve({"finishedNames": ["a"], "message": "copying"}, "/ask/poll")
    url = server.serve(start_task("x y&z"))
    poll = {"url": f"{url}/poll?team=db", "intervalSeconds": 1, "timeoutSeconds": 600}
    space.add_rules(
        rule_set(webhook(url, poll=poll, parameters=[from_field("ip", "status.podIP")]))
    )
    space.wait_passed("a")
    space.wait_held("b", "hook", "waiting for the approval task x y&z: copying")
    (task,) = tasks(space)["taskStates"]
    assert (task["taskId"], task["processing"], task["approved"]) == ("x y&z", ["b"], ["a"])
    assert server.calls("/ask/poll")[0].query == [("team", "db"), ("task-id", "x y&z")]

    server.serve(FINISHED, "/ask/poll")
    space.wait_passed("b")
    assert "taskStates" not in tasks(space)
    assert tasks(space)["history"][0]["approved"] == ["a", "b"]
    (post,) = server.calls("/ask")
    assert [resource["parameters"] for resource in post.body["resources"]] == [
        {"ip": space.get("Pod", name)["status"]["podIP"]} for name in "ab"
    ]


def test_a_task_that_times_out_is_asked_for_anew(space, server):
    space.add_pods("a", labels={PRE: "1"})
    server.serve({}, "/ask/poll")
    answers = itertools.chain([start_task()], itertools.repeat(APPROVE))
    url = server.serve(lambda _: next(answers))
    space.add_rules(rule_set(webhook(url, poll={"intervalSeconds": 1, "timeoutSeconds": 1})))
    space.wait_passed("a")
    (ended,) = tasks(space)["history"]
    assert (ended["processing"], ended["message"]) == (["a"], "the task did not finish within 1s")


def test_a_bad_server_holds_only_its_own_pods_and_is_not_hammered(space, server):
    with closed_port() as nobody:
        troubles = {
            "down": (nobody, "failed: connection refused"),
            "slow": (server.serve(never, "/slow"), "waiting for the approval server"),
            "wrong": (server.serve({"success": "yes"}, "/wrong"), "success of its reply has the"),
            "broken": (server.serve(lambda _: web.Response(status=500), "/broken"), "HTTP 500"),
            "huge": (server.serve({"message": "x" * (2 << 20)}, "/huge"), "over the limit"),
            "refusing": (server.serve(refuse("no"), "/refusing"), "refuses: no (trace "),
        }
        urls = {name: url for name, (url, _) in troubles.items()} | {"good": server.serve(APPROVE)}
        rules = [
            webhook(url, name=name, filter={"labelSelector": {"matchLabels": {"hook": name}}})
            for name, url in urls.items()
        ]
        space.add_rules(rule_set(*rules))
        for name in urls:
            space.add_pods(name, labels={PRE: "1", "hook": name})
        space.wait_passed("good")
        for name, (_, reason) in troubles.items():
            space.wait_held(name, name, reason)

        eventually(lambda: len(server.calls("/refusing")) >= 2)
        for earlier, later in itertools.pairwise(server.calls("/refusing")):
            assert later.time - earlier.time >= 5
