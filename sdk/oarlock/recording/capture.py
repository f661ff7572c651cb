"""Makes the recording of one dry run, in the service."""

import asyncio
import sys
from pathlib import Path
from typing import Any

import grpc

from oarlock import limits
from oarlock.cluster.readers import LiveReader
from oarlock.context import LIVE_INPUTS, Context
from oarlock.controller import Controller, Done
from oarlock.errors import Retry
from oarlock.recording import file, omissions, settings
from oarlock.recording.compare import differences
from oarlock.recording.format import VERSION, Recording, Result, Source
from oarlock.recording.playback import Playback
from oarlock.recording.recorder import Recorder
from oarlock.recording.replay import run_offline
from oarlock.recording.runs import dry_context, hide_in_result, result_of, stopped
from oarlock.recording.stand_ins import StandIns
from oarlock.rpc.access import Caller
from oarlock.rpc.handlers import RpcError
from oarlock.v1 import controller_pb2 as pb


class Capture:
    """Call `begin`, run the reconcile on the context that it returns, `end`, and `finish`."""

    def __init__(self, controller: Controller[Any]) -> None:
        self._controller = controller
        self._recorder = Recorder(
            LiveReader(controller.service.kube), LIVE_INPUTS, controller.service.clock
        )
        self._recording: Recording | None = None
        self._pause = ("", "")

    def begin(self, opened: Context) -> Context:
        """A context like `opened` that has read nothing yet."""
        self._pause = (opened.paused, opened.dry_run_reason)
        return dry_context(self._controller.name, opened.key, self._recorder, *self._pause)

    def end(self, ctx: Context, ending: Done | Exception) -> None:
        self._recording = self._assemble(ctx, self._recorder, result_of(ctx, ending))

    async def finish(self, caller: Caller, summary: str) -> pb.Recording:
        """The recording as this caller may have it. `summary` says why the run did not begin."""
        recording = self._recording
        if not recording:
            raise Retry(f"there is nothing to record: {summary}")
        _require_room(self._recorder.size)
        saved = settings.saved(self._controller.settings)
        stand_ins = StandIns("left-out-", recording.key_text, omissions.names_in(recording.reads))
        for credential in saved.credentials:
            stand_ins.add(credential, settings.STAND_IN)

        if await self._withhold_answers(recording, caller, stand_ins):
            recording = await self._run_on(recording)
        hide_in_result(recording.result, stand_ins)
        writes = recording.result.writes
        writes[:] = [await omissions.permitted_write(write, caller) for write in writes]
        # As in Status, the settings speak of every namespace.
        if await caller.may("inspect", self._controller.name, ""):
            recording.settings, notes = saved.values, saved.left_out
        else:
            notes = [f"the settings: {caller.name} may not inspect it across the cluster"]
        notes = [*omissions.described(recording), *recording.left_out, *notes]
        recording.left_out = list(dict.fromkeys(notes))

        text = file.dumps(recording)
        _require_room(len(text.encode()))
        return pb.Recording(text=text, left_out=recording.left_out)

    async def _withhold_answers(
        self, recording: Recording, caller: Caller, stand_ins: StandIns
    ) -> bool:
        """Returns whether any has changed."""
        before, namespace = (recording.reads, recording.inputs), recording.key.namespace
        reads = [omissions.without_secret_data(read, stand_ins) for read in recording.reads]
        recording.reads = [await omissions.permitted_read(read, caller) for read in reads]
        recording.inputs = [
            await omissions.permitted_input(entry, reveals, namespace, caller)
            for entry, reveals in self._recorder.inputs
        ]
        had_copies = omissions.hide_copies(recording.reads, recording.inputs, stand_ins)
        return had_copies or before != (recording.reads, recording.inputs)

    async def _run_on(self, withheld: Recording) -> Recording:
        """Record a second run, which sees only what may be saved.

        What the first run made of the rest, such as a hash, a part or a name, cannot be told from
        its other output. This run never has it. It is a new controller's, since the one that
        serves may remember a Secret, and must not come to remember a stand-in.
        """
        playback = Playback(withheld)
        recorder = Recorder(playback, playback, playback.clock)
        controller = self._controller
        ctx = dry_context(controller.name, withheld.key, recorder, *self._pause)
        try:
            async with asyncio.timeout(controller.settings.reconcile_timeout.total_seconds()):
                result, error = await run_offline(
                    type(controller), controller.settings, ctx, playback
                )
        except TimeoutError:
            raise Retry("the run on what may be saved took over reconcile-timeout") from None
        if error and withheld.result.outcome == "done":
            result = stopped(ctx, f"on stand-ins, and with no start(), it fails: {result.summary}")
        recording = self._assemble(ctx, recorder, result)
        if result.outcome == "stopped":
            recording.left_out = ["the rest of the run, which cannot go on without that"]
        elif differences(withheld.result, result):
            recording.left_out = ["the true result: that of a run on the stand-ins is saved"]
        return recording

    def _assemble(self, ctx: Context, recorder: Recorder, result: Result) -> Recording:
        controller = self._controller
        return Recording(
            format_version=VERSION,
            controller=Source(controller.name, controller.version, _target(type(controller))),
            key_text=str(ctx.key),
            key_version=ctx.key.kind.version,
            time=ctx.now,
            later_times=recorder.times[1:],
            paused=self._pause[0],
            dry_run_reason=self._pause[1],
            result=result,
            inputs=[entry for entry, _ in recorder.inputs],
            reads=list(recorder.reads),
        )


def _target(cls: type) -> str:
    module = cls.__module__
    if module == "__main__":  # as under `python reloader.py`
        main = sys.modules[module]
        module = main.__spec__.name if main.__spec__ else Path(main.__file__ or module).stem
    return f"{module}:{cls.__qualname__}"


def _require_room(size: int) -> None:
    if size > limits.RECORDING_BYTES:
        raise RpcError(
            grpc.StatusCode.RESOURCE_EXHAUSTED,
            f"the recording would take at least {size / (1 << 20):.1f} MiB, over the limit of "
            f"{limits.RECORDING_BYTES >> 20} MiB: record a key that reads less, or name `fields` "
            "in the controller's reads",
        )
