"""Asks the gateway what the controllers would do, and adds its answers to a plan."""

import asyncio
import contextlib
import json
from collections.abc import Callable, Iterable, Sequence

from oarlock import limits
from oarlock.errors import InvalidInput
from oarlock.keys import SECRET, Object
from oarlock.v1 import controller_pb2
from oarlock.v1 import plan_pb2 as pb
from oarlock_cli.client.session import Session
from oarlock_cli.errors import NoAnswer
from oarlock_cli.plan import facts
from oarlock_cli.plan.checking.dry_run import Action, Checked
from oarlock_cli.plan.checking.patches import without_bookkeeping

OnProgress = Callable[[int, int], None]
"""Is told how many keys are done, and how many are known in all."""

_CHANGES = (Action.CREATE, Action.UPDATE, Action.DELETE)
_ENDS_AT_SECRET = "no controller reads a Secret in a plan, so what one would do about it is unknown"


async def of_inputs(
    session: Session, plan: facts.Plan, checked: Sequence[Checked], on_progress: OnProgress
) -> None:
    """Sends those that change something, and no Secret."""
    sent = []
    for position, (each, given) in enumerate(zip(checked, plan.inputs, strict=True)):
        if each.action not in _CHANGES:
            continue
        if each.key.kind == SECRET:
            given.remarks.append(facts.Remark("end", given.object, _ENDS_AT_SECRET))
        else:
            sent.append(position)
    request = pb.PlanRequest(inputs=[_as_input(checked[position]) for position in sent])
    if request.ByteSize() > limits.MESSAGE_BYTES:
        raise InvalidInput(
            f"the objects that change take {request.ByteSize() / 2**20:.1f} MiB, and a plan takes "
            f"{limits.MESSAGE_BYTES >> 20}: plan them in parts"
        )
    if sent:
        await _ask(session, request, plan, sent, on_progress)


async def of_everything(session: Session, plan: facts.Plan, on_progress: OnProgress) -> None:
    request = pb.PlanRequest(all=True, namespace=session.options.namespace or "")
    await _ask(session, request, plan, [], on_progress)


def _as_input(checked: Checked) -> pb.PlanInput:
    obj = checked.after or checked.before or checked.manifest.object
    metadata = {**obj["metadata"], "namespace": checked.key.namespace}
    if not checked.key.namespace:
        del metadata["namespace"]
    metadata.pop("managedFields", None)  # the gateway ignores them, and they double the size
    text = json.dumps({**obj, "metadata": metadata}, separators=(",", ":"))
    return pb.PlanInput(object=text, delete=checked.action is Action.DELETE)


async def _ask(
    session: Session,
    request: pb.PlanRequest,
    plan: facts.Plan,
    sent: Sequence[int],
    on_progress: OnProgress,
) -> None:
    """`sent` has the position in the plan of each of the request's inputs."""
    steps: dict[int, facts.Step] = {}
    async with contextlib.aclosing(session.stream_gateway(request, pb.PlanResponse)) as responses:
        response = await anext(responses)
        while not response.HasField("end"):
            if response.HasField("input"):
                plan.inputs[sent[response.input.index]].remarks += _remarks(response.input.remarks)
            elif response.HasField("step"):
                if replaced := steps.get(response.step.replaces):
                    replaced.final = False
                steps[response.step.id] = _step(response.step, sent)
                plan.steps.append(steps[response.step.id])
            elif response.HasField("progress"):
                progress = response.progress
                on_progress(progress.done, progress.done + progress.waiting)
            try:
                async with asyncio.timeout(session.options.timeout_seconds):
                    response = await anext(responses)
            except TimeoutError:
                silence = f"the gateway has said nothing for {session.options.timeout}"
                raise NoAnswer(f"{silence}: raise --timeout") from None
    _add_end(plan, response.end)


def _step(step: pb.PlanStep, sent: Sequence[int]) -> facts.Step:
    return facts.Step(
        id=step.id,
        cause=facts.Cause(
            input=sent[step.cause_input] if step.HasField("cause_input") else None,
            step=step.cause_step or None,
            object=step.cause_object,
        ),
        controller=step.controller,
        key=step.key,
        reason=step.reason,
        outcome=_word(controller_pb2.Outcome.Name(step.outcome), "OUTCOME_"),
        summary=step.summary,
        paused=step.paused,
        pending=step.pending,
        writes=[_write(write) for write in step.writes],
        remarks=_remarks(step.remarks),
    )


def _write(write: pb.PlanWrite) -> facts.Write:
    def decoded(text: str) -> Object | None:
        return without_bookkeeping(json.loads(text)) if text else None

    return facts.Write(
        verb=write.action.verb,
        object=write.action.object,
        subresource=write.action.subresource,
        reason=write.action.reason,
        pending=write.pending,
        before=decoded(write.before),
        after=decoded(write.after),
    )


def _remarks(remarks: Iterable[controller_pb2.Remark]) -> list[facts.Remark]:
    """One of a later release's types is taken for an effect, so that it is shown."""
    names = {number: name for name, number in controller_pb2.RemarkType.items()}
    return [
        facts.Remark(
            _word(names.get(each.type, "effect"), "REMARK_TYPE_"),
            each.object,
            each.message,
            each.field,
        )
        for each in remarks
    ]


def _add_end(plan: facts.Plan, end: pb.PlanEnd) -> None:
    plan.controllers = [
        facts.Controller(
            each.name, _word(pb.PlanPart.Name(each.part), "PLAN_PART_"), each.affected, each.reason
        )
        for each in end.controllers
    ]
    plan.loops = [
        facts.Loop(each.object, list(each.fields), list(each.controllers), list(each.keys))
        for each in end.loops
    ]
    plan.hidden = [facts.Hidden(each.kind, each.namespace, each.controller) for each in end.hidden]
    plan.limit, plan.warnings = end.limit, list(end.warnings)


def _word(name: str, prefix: str) -> str:
    return name.removeprefix(prefix).lower().replace("_", "-")
