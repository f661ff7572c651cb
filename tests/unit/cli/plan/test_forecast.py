import asyncio
import json

import pytest

from oarlock.errors import InvalidInput
from oarlock.keys import Key
from oarlock.v1 import controller_pb2
from oarlock.v1 import plan_pb2 as pb
from oarlock_cli.errors import NoAnswer
from oarlock_cli.options import ClientOptions
from oarlock_cli.plan import facts, forecast
from oarlock_cli.plan.checking.dry_run import Action, Checked
from oarlock_cli.plan.reading.manifests import Manifest

END = pb.PlanResponse(end=pb.PlanEnd())


class ScriptedGateway:
    """In place of a session. After its responses it falls silent."""

    options = ClientOptions()
    pause = 0

    def __init__(self, *responses):
        self.responses, self.requests = responses, []

    async def stream_gateway(self, request, _):
        self.requests.append(request)
        for response in self.responses:
            await asyncio.sleep(self.pause)
            yield response
        await asyncio.Event().wait()

    async def plan(self, *checked):
        plan = facts.Plan(inputs=[facts.Input.of(each) for each in checked])
        await forecast.of_inputs(self, plan, checked, lambda *_: None)
        return plan


def checked(kind, action=Action.CREATE, **metadata):
    obj = {
        "apiVersion": "v1",
        "kind": kind,
        "metadata": {"name": "a", "namespace": "b", **metadata},
    }
    return Checked(Manifest(obj, "a.yaml", 1, 1), Key.of(obj), action, after=obj)


async def test_only_changes_are_sent_and_no_secret_yet_each_answer_finds_its_input():
    remark = controller_pb2.Remark(type=controller_pb2.REMARK_TYPE_END, message="here")
    done = controller_pb2.OUTCOME_DONE
    gateway = ScriptedGateway(
        pb.PlanResponse(input=pb.PlanInputResult(index=0, remarks=[remark])),
        pb.PlanResponse(step=pb.PlanStep(id=1, cause_input=0, outcome=done)),
        pb.PlanResponse(step=pb.PlanStep(id=2, cause_step=1, replaces=1, outcome=done)),
        END,
    )
    plan = await gateway.plan(
        checked("Secret"),
        checked("Pod", Action.REFUSED),
        checked("Pod", Action.UNCHANGED),
        checked("Service", managedFields=[{"manager": "helm"}]),
    )
    (sent,) = (json.loads(each.object) for each in gateway.requests[0].inputs)
    assert sent["kind"] == "Service"
    assert "managedFields" not in sent["metadata"]
    assert [[remark.type for remark in each.remarks] for each in plan.inputs] == [
        ["end"],
        [],
        [],
        ["end"],
    ]
    assert [(step.cause.input, step.cause.step, step.final) for step in plan.steps] == [
        (3, None, False),
        (None, 1, True),
    ]


async def test_too_large_an_input_is_not_sent():
    gateway = ScriptedGateway(END)
    with pytest.raises(InvalidInput, match="plan them in parts"):
        await gateway.plan(*[checked("ConfigMap", annotations={"a": "x" * 2**20})] * 4)
    assert gateway.requests == []


@pytest.mark.looptime
async def test_a_plan_that_makes_progress_may_outlast_the_timeout():
    end = pb.PlanResponse(end=pb.PlanEnd(limit="5 minutes"))
    gateway = ScriptedGateway(*[pb.PlanResponse(progress=pb.PlanProgress())] * 5, end)
    gateway.pause = 50
    assert (await gateway.plan(checked("Pod"))).limit == "5 minutes"


@pytest.mark.looptime
async def test_a_gateway_that_falls_silent_is_not_waited_for():
    gateway = ScriptedGateway(pb.PlanResponse(progress=pb.PlanProgress()))
    with pytest.raises(NoAnswer, match="said nothing for 60s"):
        await gateway.plan(checked("Pod"))
