"""Runs a recorded reconcile again, with no cluster."""

import contextlib
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NoReturn

from oarlock.context import Context
from oarlock.controller import Controller, Done
from oarlock.kube.transport import Transport
from oarlock.offline.service import OfflineService
from oarlock.recording import compare
from oarlock.recording.format import Recording, Result
from oarlock.recording.playback import NotRecorded, Playback
from oarlock.recording.runs import dry_context, result_of, stopped
from oarlock.recording.settings import restored
from oarlock.settings import ServiceSettings


@dataclass(frozen=True)
class Replay:
    """What came of running a recording again."""

    recorded: Result
    replayed: Result
    error: Exception | None
    """What the reconcile raised, with its traceback."""

    @property
    def verdict(self) -> compare.Verdict:
        return compare.verdict(self.recorded, self.replayed)

    @property
    def writes(self) -> list[compare.WritePair]:
        return compare.pair_writes(self.recorded.writes, self.replayed.writes)


async def replay(
    controller_type: type[Controller[Any]],
    recording: Recording,
    changed_settings: Mapping[str, Any] | None = None,
    *,
    start: bool = False,
) -> Replay:
    """It has no deadline, and runs no background work.

    changed_settings: by flag name, in place of the recorded ones.
    start: also run the controller's `start` and `stop`, which may open connections and files.
    """
    values = {**recording.settings, **(changed_settings or {})}
    settings = restored(controller_type.settings_type, values)
    playback = Playback(recording)
    ctx = dry_context(
        controller_type.name, recording.key, playback, recording.paused, recording.dry_run_reason
    )
    ran = await run_offline(controller_type, settings, ctx, playback, start=start)
    return Replay(recording.result, *ran)


async def run_offline(
    controller_type: type[Controller[Any]],
    settings: ServiceSettings,
    ctx: Context,
    playback: Playback,
    *,
    start: bool = False,
) -> tuple[Result, Exception | None]:
    """One reconcile of a new controller. Also returns what it raised."""
    service = OfflineService(controller_type, settings, _NoApiServer(playback), lambda: ctx.now)
    error = None
    async with contextlib.AsyncExitStack() as stack:
        stack.push_async_callback(service.tasks.close)
        try:
            controller = controller_type(service)
            if start:
                await controller.start()
                stack.push_async_callback(controller.stop)
            done = await controller.reconcile(ctx) or Done()
        except Exception as raised:
            error = raised
        except (NotRecorded, BaseExceptionGroup):
            if not playback.missing:
                raise
    if playback.missing:
        return stopped(ctx, playback.missing[0]), None
    return result_of(ctx, error or done), error


class _NoApiServer(Transport):
    def __init__(self, playback: Playback) -> None:  # it has no connection for the base to open
        self._playback = playback

    async def close(self) -> None:
        pass

    async def request(self, method: str, path: str, **options: Any) -> NoReturn:
        self.stream(path)

    def stream(self, path: str, *arguments: Any, **options: Any) -> NoReturn:
        why = "it went past the context, so make it through `ctx` or inside `ctx.input`"
        self._playback.lacks(f"a request for {path} through `service.kube`", why)
