"""Answering the `oarlock routes` command."""

import asyncio
import dataclasses
from collections.abc import Iterable, Mapping
from typing import Any, Literal

import msgspec

from oarlock.errors import InvalidInput
from oarlock.times import Clock
from oarlock_observer.checking import samples
from oarlock_observer.checking.holders import routes_files
from oarlock_observer.checking.lints import Lints
from oarlock_observer.checking.trial import Trial
from oarlock_observer.model.records import ON_REQUEST
from oarlock_observer.routing.base import Mode
from oarlock_observer.routing.loading import Reading
from oarlock_observer.routing.source import Source
from oarlock_observer.store.extras import Stored


class Request(msgspec.Struct):
    file: Source
    exporter: bool = False
    over: Literal["history", "sample"] | None = None
    """What to run the routes over. None only checks them."""
    events: Source | None = None
    """In place of the built-in sample."""
    receiver: str = ""
    examples: int = 1
    send: bool = False


def answer(
    request: Request, history: Iterable[Stored], environ: Mapping[str, str], clock: Clock
) -> dict[str, Any]:
    """Raises InvalidInput if the request cannot be carried out. A bad file is an answer."""
    held = routes_files(request.file)
    modes = [Mode(request.exporter or each.compatible, offline=True) for each in held]
    readings = [Reading(each.source, environ, mode) for each, mode in zip(held, modes, strict=True)]
    for reading in readings:
        Lints(reading).run()
    loads = all(reading.loads for reading in readings)
    as_exporter = (Reading(each.source, environ, Mode(True, offline=True)) for each in held)
    findings = [finding for reading in readings for finding in reading.findings()]
    findings.sort(key=lambda finding: (finding.file, finding.line))
    checked = {
        "file": request.file.name,
        "exporterCompatible": all(mode.compatible for mode in modes),
        "loads": loads,
        "loadsAsExporter": loads or all(reading.loads for reading in as_exporter),
        "sources": sorted({s for each in readings for s in each.routes.asks_for} & {*ON_REQUEST}),
        "findings": list(map(dataclasses.asdict, findings)),
    }
    if not (request.over and loads):
        return checked
    if len(readings) > 1:
        raise InvalidInput(f"{request.file.name} holds {len(readings)} routes files: give one")
    trial = Trial(readings[0], environ, clock, request.receiver, request.examples)
    return checked | _run(trial, request, history, clock)


def _run(trial: Trial, request: Request, history: Iterable[Stored], clock: Clock) -> dict[str, Any]:
    result: dict[str, Any]
    if request.over == "history":
        result = trial.run(history) | {"limits": trial.limits_of_history()}
    else:
        given, now = request.events, clock()
        events = samples.events_in(given.name, given.text) if given else [samples.built_in(now)]
        sample = samples.as_recorded(events, trial.cluster, now)
        result = trial.run(sample) | {"limits": trial.limits_of_sample(sample)}
    if request.send:
        for receiver in result["receivers"]:
            receiver["sent"] = asyncio.run(trial.send(receiver["name"]))
    return result
