"""Runs a recorded reconcile again, with no cluster."""

import contextlib
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NoReturn

from oarlock.controller import Controller, Done
from oarlock.kube.transport import Transport
from oarlock.offline.service import OfflineService
from oarlock.recording import compare, settings
from oarlock.recording.format import Recording, Result
from oarlock.recording.playback import Playback
from oarlock.recording.runs import dry_context, play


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
    restored = settings.restored(controller_type.settings_type, values)
    playback = Playback(recording)
    service = OfflineService(
        controller_type, restored, _NoApiServer(playback), lambda: recording.time
    )
    ctx = dry_context(
        controller_type.name, recording.key, playback, recording.paused, recording.dry_run_reason
    )
    async with contextlib.AsyncExitStack() as stack:
        stack.push_async_callback(service.tasks.close)

        async def reconcile() -> Done | None:
            controller = controller_type(service)
            if start:
                await controller.start()
                stack.push_async_callback(controller.stop)
            return await controller.reconcile(ctx)

        return Replay(recording.result, *await play(reconcile(), ctx, playback))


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
