"""The steps of a plan: what each says, their numbers, and which led to which."""

from collections.abc import Iterable
from datetime import timedelta
from typing import NamedTuple

from oarlock import times
from oarlock.errors import one_line
from oarlock.v1 import controller_pb2 as pb
from oarlock.v1.plan_pb2 import PlanStep
from oarlock_gateway.plan import remarks
from oarlock_gateway.plan.agenda import Job, Wake
from oarlock_gateway.plan.objects.writes import signature


class _Said(NamedTuple):
    """What holds of a key until its next step."""

    outcome: pb.Outcome.ValueType = pb.OUTCOME_DONE
    remarks: tuple[pb.Remark, ...] = ()


class Steps:
    def __init__(self) -> None:
        self._sent: list[tuple[Job, int]] = []
        """For each step, its key and the step that caused it, or 0."""
        self._last: dict[Job, tuple[int, _Said]] = {}
        self._lasting: dict[Job, list[pb.Remark]] = {}

    def number(self, job: Job, step: PlanStep, lasting: Iterable[pb.Remark] = ()) -> bool:
        """Give the step its id, unless it has nothing new to tell. Returns whether it has.

        The key's later steps repeat `lasting` and its assumptions, on which they build.
        """
        previous, before = self._last.get(job, (0, _Said()))
        assumed = [each for each in step.remarks if each.type == pb.REMARK_TYPE_ASSUMPTION]
        kept = self._lasting.setdefault(job, [])
        kept += [_copy(each) for each in (*assumed, *lasting) if each not in kept]
        step.remarks.extend([each for each in kept if each not in step.remarks])
        said = _Said(step.outcome, tuple(map(_copy, sorted(step.remarks, key=_order))))
        if not step.writes and said == before:
            return False
        self._sent.append((job, step.cause_step))
        step.id = len(self._sent)
        if job.controller:
            step.replaces, self._last[job] = previous, (step.id, said)
        return True

    def cycle_to(self, step_id: int) -> set[Job]:
        """The keys by whose steps this step's key has woken itself."""
        job, cause = self._sent[step_id - 1]
        between: set[Job] = set()
        while cause:
            earlier, cause = self._sent[cause - 1]
            if earlier == job:
                return {each for each in between if each.controller}
            between.add(earlier)
        return set()


def new_step(job: Job, wake: Wake, round_: int) -> PlanStep:
    step = PlanStep(
        cause_object=str(wake.object or ""),
        reason=wake.reason,
        controller=job.controller,
        key=str(job.key),
        outcome=pb.OUTCOME_DONE,
        round=round_,
    )
    if wake.step is not None:
        step.cause_step = wake.step
    elif wake.input is not None:
        step.cause_input = wake.input
    return step


def add_ending(step: PlanStep, job: Job, response: pb.ReconcileResponse, *, timer: bool) -> None:
    """How the run ended. A plan does not wait, so it follows neither timers nor back-offs."""
    step.outcome, step.summary = response.outcome or pb.OUTCOME_RETRY, one_line(response.summary)
    said = {each.type for each in step.remarks}
    if step.outcome == pb.OUTCOME_RETRY:
        message = f"it would fail, and be tried again: {step.summary}"
        step.remarks.append(remarks.end(job.key, message))
    elif step.outcome == pb.OUTCOME_TERMINAL:
        if pb.REMARK_TYPE_REFUSAL not in said:
            step.remarks.append(remarks.refusal(job.key, "", step.summary))
    elif timer and response.HasField("requeue_after") and pb.REMARK_TYPE_END not in said:
        delay = times.format_duration(timedelta(seconds=max(1, response.requeue_after.seconds)))
        message = f"it would run again after {delay}, and a plan does not wait"
        step.remarks.append(remarks.end(job.key, message))


def mark_pending(
    step: PlanStep, response: pb.ReconcileResponse, without_inputs: pb.ReconcileResponse
) -> None:
    anyway = set(map(signature, without_inputs.actions))
    for write in step.writes:
        write.pending = signature(write.action) in anyway
    step.pending = (
        all(write.pending for write in step.writes)
        and response.outcome == without_inputs.outcome
        and response.HasField("requeue_after") == without_inputs.HasField("requeue_after")
        and all(each in without_inputs.remarks for each in response.remarks)
    )


def _order(remark: pb.Remark) -> tuple[int, str, str]:
    return remark.type, remark.object, remark.message


def _copy(remark: pb.Remark) -> pb.Remark:
    """A part of a message keeps the whole in memory, with all its objects."""
    return pb.Remark.FromString(remark.SerializeToString())
