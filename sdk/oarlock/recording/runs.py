"""The context of a recorded or replayed run, and its result as a recording holds it."""

from datetime import timedelta
from typing import Literal, NoReturn

import msgspec

from oarlock.context import Context, Write
from oarlock.controller import Done
from oarlock.errors import Terminal, describe, one_line
from oarlock.keys import SECRET, Key
from oarlock.recording.format import RecordedWrite, Result
from oarlock.recording.playback import Playback
from oarlock.recording.recorder import Recorder
from oarlock.recording.stand_ins import StandIns
from oarlock.times import format_duration


class _NoWriter:
    """A dry run never reaches it."""

    has_queue = False

    def event(self, *arguments: object, **options: object) -> NoReturn:
        raise AssertionError("a dry run has tried to write")

    write = enqueue = event


def dry_context(
    controller: str, key: Key, source: Playback | Recorder, paused: str, dry_run_reason: str
) -> Context:
    """The same when recording and when replaying, but for `source`."""
    ctx = Context(
        key,
        source,
        _NoWriter(),
        controller=controller,
        clock=source.clock,
        inputs=source,
        dry_run=True,
        dry_run_reason=dry_run_reason,
        pause_checked=True,
    )
    ctx.pause(paused)
    return ctx


def stopped(ctx: Context, why: str) -> Result:
    return _result(ctx, "stopped", why)


def result_of(ctx: Context, ending: Done | Exception) -> Result:
    if isinstance(ending, Exception):
        outcome: Literal["terminal", "retry"]
        outcome = "terminal" if isinstance(ending, Terminal) else "retry"
        return _result(ctx, outcome, describe(ending))
    summary = ending.summary or ctx.summary()
    return _result(ctx, "done", summary, ending.requeue_after, ending.converged)


def hide_in_result(result: Result, stand_ins: StandIns) -> None:
    texts = [[write.object, write.reason, write.body] for write in result.writes]
    result.summary, *texts = stand_ins.hide_copies([result.summary, *texts])
    for write, hidden in zip(result.writes, texts, strict=True):
        write.object, write.reason, write.body = hidden


def _result(
    ctx: Context,
    outcome: Literal["done", "retry", "terminal", "stopped"],
    summary: str,
    requeue_after: timedelta | None = None,
    converged: bool = False,
) -> Result:
    """Without the data of any Secret that the run would write."""
    stand_ins = StandIns("left-out-new-", str(ctx.key), (str(w.key) for w in ctx.unsent))
    writes = [_recorded(write, stand_ins) for write in ctx.unsent]
    wait = "" if requeue_after is None else format_duration(requeue_after)
    result = Result(outcome, summary, writes, wait, converged)
    hide_in_result(result, stand_ins)
    result.summary = one_line(result.summary)
    return result


def _recorded(write: Write, stand_ins: StandIns) -> RecordedWrite:
    body = msgspec.json.decode(msgspec.json.encode(write.body))
    if write.key.kind == SECRET:
        body = stand_ins.hide_secret(body)
    options: dict[str, str] = {}
    if write.patch_type != "merge":
        options["patchType"] = write.patch_type
    if write.propagation != "Background":
        options["propagation"] = write.propagation
    return RecordedWrite(write.verb, str(write.key), write.subresource, write.reason, options, body)
