import pytest

from oarlock.keys import Key
from oarlock.v1.controller_pb2 import OUTCOME_DONE, Action, ReconcileResponse
from oarlock.v1.gateway_pb2 import Run
from oarlock.v1.observer_pb2 import FieldChange
from oarlock_cli.facts.objects.runs import ObjectRun, change_lines, fold, short_cause, writes_in
from oarlock_cli.facts.objects.state import state_of


def obj(kind, spec=None, status=None, **metadata):
    version = "apps/v1" if kind == "Deployment" else "v1"
    return {
        "apiVersion": version,
        "kind": kind,
        "metadata": metadata,
        "spec": spec,
        "status": status,
    }


def conditions(**statuses):
    return {"conditions": [{"type": name, "status": status} for name, status in statuses.items()]}


CRASHING = {"containerStatuses": [{"name": "app", "state": {"waiting": {"reason": "BackOff"}}}]}
TWO = {"replicas": 2}


@pytest.mark.parametrize(
    ("given", "tone", "words"),
    [
        (obj("Pod", status=conditions(Ready="True")), "ok", "Ready"),
        (obj("Pod", status=conditions(Ready="False")), "bad", "Not ready"),
        (obj("Pod", status=CRASHING), "bad", "BackOff"),
        (obj("Pod", status={"phase": "Pending"}), "warn", "Pending"),
        (obj("Pod", status={"phase": "Succeeded"}), "neutral", "Completed"),
        (obj("Pod", status={"phase": "Failed", "reason": "Evicted"}), "bad", "Evicted"),
        (obj("Pod", deletionTimestamp="2026-01-01T00:00:00Z"), "warn", "Being deleted"),
        (obj("Deployment", TWO, {"readyReplicas": 2}), "ok", "2 of 2 ready"),
        (obj("Deployment", TWO, {"readyReplicas": 1}), "warn", "1 of 2 ready"),
        (obj("Deployment", TWO, conditions(Progressing="False")), "bad", "0 of 2 ready"),
        (obj("Deployment", {"replicas": 0}), "neutral", "Scaled to zero"),
        (obj("Node", {"unschedulable": True}, conditions(Ready="True")), "warn", "Cordoned"),
        (obj("Widget", status=conditions(Ready="Unknown")), "warn", "Not ready"),
        (obj("Widget", status=conditions(Failed="True")), "bad", "Failed"),
        (obj("Widget", status="fine"), "neutral", "Exists"),
        (
            obj("Widget", status={"conditions": [3, {"lastTransitionTime": "x"}]}),
            "neutral",
            "Exists",
        ),
    ],
)
def test_the_state_in_a_few_words(given, tone, words):
    assert state_of(given).verdict[:2] == (tone, words)


def test_a_cause_that_several_conditions_give_is_told_once():
    messages = {"Ready": "no image", "Active": "no image", "AHealthy": "full", "BHealthy": "full"}
    listed = [{"type": name, "status": "False", "message": text} for name, text in messages.items()]
    state = state_of(obj("Widget", status={"conditions": listed}))
    assert (state.verdict.detail, [each.cause for each in state.further_faults()]) == (
        "no image",
        ["full"],
    )


def test_a_write_to_a_secret_has_no_diff_even_if_a_controller_sends_its_body():
    action = Action(verb="patch", object="a/Secret/login", patch='{"data": {"key": "bmV3"}}')
    before = {action.object: {"data": {"key": "b2xk"}}}
    (write,) = writes_in(ReconcileResponse(actions=[action]), before)
    assert (write.lines, write.changes) == ([], [])


def test_runs_that_say_the_same_are_folded_but_not_across_a_write():
    def run(word):
        result = ReconcileResponse(outcome=OUTCOME_DONE, summary=word)
        return ObjectRun("c", "a/Pod/b", Run(result=result), [Action()] if word == "w" else [])

    groups = fold([run(word) for word in "abaawwa"])
    summaries = ["".join(each.run.result.summary for each in group) for group in groups]
    assert summaries == ["aaa", "b", "w", "w", "a"]


@pytest.mark.parametrize(
    ("cause", "words"),
    [
        ("requeue_after", "a timer that an earlier run set"),
        ("triggered by local", "a request to reconcile"),
        ("triggered by ana", "a request to reconcile from ana"),
    ],
)
def test_a_cause_is_named_in_words(cause, words):
    assert short_cause(Run(cause=cause), Key.parse("a/Pod/b")) == words


def test_changes_with_values_come_before_those_with_only_a_path():
    changes = [
        FieldChange(path="env", action="changed"),
        FieldChange(path="label", action="removed"),
        FieldChange(path="image", action="changed", before="a", after="b"),
    ]
    wanted = [("-", "image: a"), ("+", "image: b"), (" ", "env was changed"), ("-", "label")]
    assert change_lines(changes) == wanted
