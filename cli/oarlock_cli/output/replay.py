"""A replay beside its recording."""

from typing import Any

import msgspec

from oarlock.recording.compare import WritePair
from oarlock.recording.format import RecordedWrite, Recording, Result
from oarlock.recording.replay import Replay
from oarlock.times import format_time
from oarlock_cli.output.diff import between
from oarlock_cli.output.page import BAD, BOLD, DIM, GOOD, WARN, Page, Part
from oarlock_cli.output.report import Report
from oarlock_cli.output.results import draw_diff, draw_left_out
from oarlock_cli.output.wording import count, short_key

_OUTCOMES = {
    "done": ("done", GOOD),
    "retry": ("failed", BAD),
    "terminal": ("failed for good", BAD),
    "stopped": ("stopped", WARN),
}


def report_of(recording: Recording, replay: Replay) -> Report:
    pairs = replay.writes
    # A run that was stopped might have gone on to make the other's writes.
    if replay.replayed.outcome == "stopped":
        pairs = [pair for pair in pairs if pair.state != "removed"]
    if replay.recorded.outcome == "stopped":
        pairs = [WritePair("unknown", None, p.replayed) if p.state == "added" else p for p in pairs]
    data = {
        "controller": recording.controller.name,
        "key": recording.key_text,
        "verdict": replay.verdict,
        "recorded": _ending(replay.recorded),
        "replayed": _ending(replay.replayed),
        "writes": msgspec.to_builtins(pairs),
        "leftOut": recording.left_out,
    }
    return Report(data, _draw(recording, replay, pairs), replay.verdict != "same")


def _ending(result: Result) -> dict[str, Any]:
    names = (field for field in msgspec.structs.fields(Result) if field.name != "writes")
    return {field.encode_name: getattr(result, field.name) for field in names}


def _draw(recording: Recording, replay: Replay, pairs: list[WritePair]) -> Page:
    source = recording.controller
    page = Page().line((source.name, BOLD), f" {recording.key_text}")
    page.field("Time", format_time(recording.time), (f", on version {source.version}", DIM))
    page.field("Recorded", *_outcome(replay.recorded))
    page.field("Replayed", *_outcome(replay.replayed)).blank()
    for pair in pairs:
        write = pair.replayed or pair.recorded
        assert write
        style = {"same": DIM, "unknown": WARN}.get(pair.state, BAD)
        title = _title(write, recording.key.namespace)
        if pair.state in ("same", "moved"):
            page.wrap([(f"{pair.state:<8}", style)], title)
        else:
            page.blank().wrap([(f"{pair.state:<8}", style)], (title, BOLD))
            draw_diff(page, between(_request(pair.recorded), _request(pair.replayed)))
            page.blank()
    draw_left_out(page.blank(), recording.left_out)
    return page.blank().line(_conclusion(replay, pairs))


def _outcome(result: Result) -> list[Part]:
    notes = [f"again in {result.requeue_after}"] if result.requeue_after else []
    notes += ["converged"] if result.converged else []
    return [_OUTCOMES[result.outcome], "".join(f", {n}" for n in notes), f": {result.summary}"]


def _title(write: RecordedWrite, namespace: str) -> str:
    subresource = f" ({write.subresource})" if write.subresource else ""
    reason = f": {write.reason}" if write.reason else ""
    return f"{write.verb} {short_key(write.object, namespace)}{subresource}{reason}"


def _request(write: RecordedWrite | None) -> dict[str, Any]:
    if not write:
        return {}
    return {f"({name})": value for name, value in write.options.items()} | write.body


def _conclusion(replay: Replay, pairs: list[WritePair]) -> str:
    if replay.replayed.outcome == "stopped":
        return f"The replay could not finish, since {replay.replayed.summary}."
    if replay.verdict == "unknown":
        return "The recording lacks some of the result, so the two cannot be compared in full."
    if differing := sum(pair.state not in ("same", "unknown") for pair in pairs):
        verb = "differs" if differing == 1 else "differ"
        return f"{differing} of {count(len(pairs), 'write')} {verb}."
    writes = f"The same {count(len(pairs), 'write')}" if pairs else "No writes in either"
    return f"{writes}." if replay.verdict == "same" else f"{writes}, but it ended otherwise."
