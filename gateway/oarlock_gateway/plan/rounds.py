"""Running the woken keys until none is left.

The keys of a batch run side by side, on an overlay that stands still. Their results then take
effect in order, so that a plan does not depend on which run was quicker.
"""

import asyncio
from collections.abc import Awaitable, Callable, Collection, Mapping, Sequence

import grpc

from oarlock import limits
from oarlock.rpc.handlers import RpcError
from oarlock.util.time_slices import TimeSlice
from oarlock.v1 import plan_pb2 as pb
from oarlock.v1.controller_pb2 import OUTCOME_DONE, ReconcileResponse
from oarlock_gateway.gateway import Gateway
from oarlock_gateway.plan.agenda import Agenda, Job, Wake
from oarlock_gateway.plan.effects import Effects, Send
from oarlock_gateway.plan.objects.overlay import LimitMet, Overlay
from oarlock_gateway.plan.participant import Participant
from oarlock_gateway.plan.pauses import PlannedPauses
from oarlock_gateway.plan.rights import Rights
from oarlock_gateway.plan.runs import Run, Runner

_BATCH = 32
_SHARE = 4
"""All plans together take this fraction of a replica's `concurrency`, but each has one call."""


class Rounds:
    def __init__(
        self,
        gateway: Gateway,
        participants: Mapping[str, Participant],
        overlay: Overlay,
        rights: Rights,
        agenda: Agenda,
        pauses: PlannedPauses,
        effects: Effects,
        plans_at_once: Callable[[], int],
    ) -> None:
        self.only_namespace = ""
        """Of a key that has no namespace, only what it does and says in this one counts."""
        self._gateway = gateway
        self._participants = participants
        self._rights = rights
        self._agenda = agenda
        self._pauses = pauses
        self._effects = effects
        self._plans_at_once = plans_at_once
        self._runner = Runner(overlay, rights, gateway.open_runs)
        self._runner_without_inputs = Runner(Overlay(overlay.snapshot), rights, gateway.open_runs)
        self._without_inputs: dict[Job, ReconcileResponse | None] = {}
        self._time_slice = TimeSlice()

    async def learn(self, jobs: Sequence[Job]) -> None:
        """Run keys for their dependencies alone."""

        async def learn(job: Job) -> None:
            if await self._rights.may_run(job.key, name_is_known=False):
                await self._run(job)

        await self._side_by_side(jobs, learn)

    async def run(self, send: Send, *, has_inputs: bool) -> None:
        """Raises LimitMet."""
        agenda, effects, done = self._agenda, self._effects, 0
        while agenda:
            if effects.round == limits.PLAN_ROUNDS:
                raise LimitMet(f"a plan may take at most {limits.PLAN_ROUNDS} rounds")
            effects.round += 1
            agenda.begin_round()
            while batch := agenda.take(_BATCH):
                self._check_may_go_on()
                await self._run_batch(batch, has_inputs)
                done += len(batch)
                progress = pb.PlanProgress(round=effects.round, done=done, waiting=len(agenda))
                await send(pb.PlanResponse(progress=progress))
        self._check_leading()

    async def _run_batch(self, batch: Mapping[Job, Wake], has_inputs: bool) -> None:
        runs: dict[Job, Run | None] = {}

        async def run_if_allowed(job: Job) -> None:
            if job in self._agenda.stopped:
                return
            if not await self._rights.may_run(job.key, name_is_known=batch[job].name_is_known):
                if job.key.namespace or not self.only_namespace:
                    self._rights.hide(job.controller, job.key.kind, job.key.namespace)
                return
            run = runs[job] = await self._run(job)
            if has_inputs and run and _has_news(run):
                await self._run_without_inputs(job)

        await self._side_by_side(batch, run_if_allowed)
        written: set[str] = set()
        for job, wake in batch.items():
            run = None if job in self._agenda.stopped else runs.get(job)
            if run and any(action.object in written for action in run.response.actions):
                run = await self._run(job)  # as after a conflict
            if run:
                changed = await self._effects.of_run(job, wake, run, self._without_inputs.get(job))
                written.update(map(str, changed))
            if self._time_slice.is_over():
                await self._time_slice.give_way()

    async def _run(self, job: Job) -> Run | None:
        participant = self._participants[job.controller]
        if not participant.can_run():
            return None
        is_beyond = bool(self.only_namespace and not job.key.namespace)
        if paused := self._pauses.of_key(job):
            return None if is_beyond else Run(ReconcileResponse(paused=paused))
        if run := await self._runner.run(participant, job.key):
            self._agenda.depend(job, run.read)
            if is_beyond:
                run.response = _part_in(self.only_namespace, run.response)
        return run

    async def _run_without_inputs(self, job: Job) -> None:
        """Once for each real key, to tell the inputs' doing from work that is pending anyway."""
        participant = self._participants[job.controller]
        if job not in self._without_inputs and participant.has_real(job.key):
            run = await self._runner_without_inputs.run(participant, job.key)
            self._without_inputs[job] = run.response if run and not run.denied else None

    async def _side_by_side(
        self, jobs: Collection[Job], work: Callable[[Job], Awaitable[None]]
    ) -> None:
        """Plans share no lock, and hold none of the slots by which real keys are dispatched."""
        room = {
            name: asyncio.Semaphore(max(1, _concurrency(each) // _SHARE // self._plans_at_once()))
            for name, each in self._participants.items()
        }

        async def when_there_is_room(job: Job) -> None:
            async with room[job.controller]:
                await work(job)

        try:
            async with asyncio.TaskGroup() as group:
                for job in jobs:
                    group.create_task(when_there_is_room(job))
        except ExceptionGroup as errors:
            raise errors.exceptions[0] from None

    def _check_may_go_on(self) -> None:
        self._check_leading()
        if sum(each.runs for each in self._participants.values()) >= limits.PLAN_RUNS:
            raise LimitMet(f"a plan may take at most {limits.PLAN_RUNS:,} reconciles")

    def _check_leading(self) -> None:
        """A gateway that steps down forgets the real dependencies."""
        if not self._gateway.leading:
            raise RpcError(grpc.StatusCode.UNAVAILABLE, "this gateway stopped leading")


def _concurrency(participant: Participant) -> int:
    return participant.description.concurrency if participant.description else 1


def _part_in(namespace: str, response: ReconcileResponse) -> ReconcileResponse:
    return ReconcileResponse(
        outcome=OUTCOME_DONE,
        summary=response.summary,
        paused=response.paused,
        actions=[each for each in response.actions if each.object.startswith(f"{namespace}/")],
        remarks=[each for each in response.remarks if each.object.startswith(f"{namespace}/")],
    )


def _has_news(run: Run) -> bool:
    response = run.response
    is_quiet = response.outcome == OUTCOME_DONE and not (response.actions or response.remarks)
    return not (run.denied or response.paused) and (
        not is_quiet or response.HasField("requeue_after")
    )
