"""What follows from a run's result: its writes, its step, the keys that it wakes, and loops."""

from collections import deque
from collections.abc import Awaitable, Callable, Iterable

from oarlock.keys import Key
from oarlock.util.time_slices import TimeSlice
from oarlock.v1 import plan_pb2 as pb
from oarlock.v1.controller_pb2 import OUTCOME_DONE, OUTCOME_RETRY, ReconcileResponse, Remark
from oarlock_gateway.cache.change import Change
from oarlock_gateway.plan import remarks, steps
from oarlock_gateway.plan.agenda import Agenda, Job, Wake
from oarlock_gateway.plan.loops import Loop, Loops
from oarlock_gateway.plan.objects import writes
from oarlock_gateway.plan.objects.garbage import Collector
from oarlock_gateway.plan.objects.overlay import Overlay
from oarlock_gateway.plan.pauses import PlannedPauses
from oarlock_gateway.plan.rights import Rights
from oarlock_gateway.plan.runs import Run

Send = Callable[[pb.PlanResponse], Awaitable[None]]


class Effects:
    def __init__(
        self, overlay: Overlay, rights: Rights, agenda: Agenda, pauses: PlannedPauses, send: Send
    ) -> None:
        self.round = 0
        self.loops: list[pb.PlanLoop] = []
        self._overlay = overlay
        self._rights = rights
        self._agenda = agenda
        self._pauses = pauses
        self._send = send
        self._collector = Collector(overlay, rights)
        self._loops = Loops()
        self._steps = steps.Steps()

    async def of_run(
        self, job: Job, wake: Wake, run: Run, without_inputs: ReconcileResponse | None
    ) -> list[Key]:
        """Returns the objects that have changed by it."""
        step, response = steps.new_step(job, wake, self.round), run.response
        if run.denied or response.paused:
            await self._tell_why_not(job, step, run)
            return []
        written = await writes.carry_out(
            job.controller, job.key, response.actions, self._overlay, self._rights
        )
        step.writes.extend(written.shown)
        for remark in response.remarks:
            remark.object = remark.object or str(job.key)
            if await self._rights.may_hear(job.controller, remark):
                step.remarks.append(remark)
        step.remarks.extend(written.remarks)
        # In a plan of everything, the timer of a key with nothing to do is no news.
        steps.add_ending(step, job, response, timer=bool(wake.object or step.writes))
        if without_inputs:
            steps.mark_pending(step, response, without_inputs)
        await self._tell(job, step, remarks.ends_at_pods(written.changes))
        if not written.changes:
            return []
        if loop := self._loops.after(job, written.changes):
            self._stop(loop, step)
        converged = response.converged and step.outcome == OUTCOME_DONE
        origin = Wake("", step=step.id, by=job, converged=converged)
        changed = await self.of_changes(written.changes, origin)
        if step.outcome == OUTCOME_RETRY:
            reason = "its last run failed after a write"
            self._agenda.add(job, origin._replace(reason=reason, object=job.key))
        return changed

    async def of_changes(self, changes: Iterable[Change], origin: Wake) -> list[Key]:
        """Wake keys, and collect garbage. Returns the changed objects, with the collector's."""
        waiting, done = deque((change, origin) for change in changes), []
        time_slice = TimeSlice()
        while waiting:
            change, origin = waiting.popleft()
            done.append(change.key)
            self._agenda.wake_for(change, origin)
            self._pauses.wake_for(change, origin, self._agenda)
            for collected in (await self._collector.after(change)).in_parts():
                job = Job("", change.key)
                step = steps.new_step(job, origin.about(change), max(1, self.round))
                step.writes.extend(collected.shown)
                step.remarks.extend(collected.remarks)
                await self._tell(job, step)
                waiting += ((each, Wake("", step=step.id)) for each in collected.changes)
            if time_slice.is_over():
                await time_slice.give_way()
        return done

    async def _tell_why_not(self, job: Job, step: pb.PlanStep, run: Run) -> None:
        for query in run.denied:
            self._rights.known_namespaces.add(query.namespace)  # it follows from what was read
            self._rights.hide(job.controller, query.kind, query.namespace)
        if run.denied:
            kinds = ", ".join(sorted({str(query.kind) for query in run.denied}))
            step.summary = f"{job.controller} would read {kinds}, which you may not"
        else:
            step.summary = step.paused = run.response.paused
        step.remarks.append(remarks.end(job.key, step.summary))
        await self._tell(job, step)

    async def _tell(self, job: Job, step: pb.PlanStep, lasting: Iterable[Remark] = ()) -> None:
        if self._steps.number(job, step, lasting):
            await self._send(pb.PlanResponse(step=step))

    def _stop(self, loop: Loop, step: pb.PlanStep) -> None:
        # With one writer of the field, the other side may be writing another object.
        jobs = loop.jobs if len(loop.jobs) > 1 else loop.jobs | self._steps.cycle_to(step.id)
        self._agenda.stopped |= jobs
        self.loops.append(
            pb.PlanLoop(
                object=str(loop.object),
                fields=loop.fields,
                controllers=sorted({job.controller for job in jobs}),
                keys=sorted({str(job.key) for job in jobs}),
                step=step.id,
            )
        )
