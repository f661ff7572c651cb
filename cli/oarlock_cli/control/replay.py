"""Finds the code for a recording, and runs it in this process, where a debugger can stop it."""

import asyncio
import bdb
import contextlib
import importlib.util
import site
import sys
import sysconfig
import traceback
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import typer

from oarlock.controller import Controller
from oarlock.errors import InvalidInput, OarlockError, suggestion
from oarlock.host.logs import configure_logs
from oarlock.recording import file
from oarlock.recording.format import Source
from oarlock.recording.replay import replay
from oarlock.runtime.serving import find_controller
from oarlock.settings import flag_name
from oarlock_cli.options import Format, installed_controllers
from oarlock_cli.output.replay import report_of
from oarlock_cli.output.report import Report

_EXIT_CODES = {"same": 0, "different": 1, "unknown": 6}


def run_replay(
    path: Path, controller: str, settings: Sequence[str], *, start: bool, output: Format
) -> tuple[Report, int]:
    """Also returns the exit code."""
    recording = file.load(path)
    sys.path.insert(0, "")
    configure_logs("debug")
    # What the controller prints is no part of the JSON.
    with contextlib.redirect_stdout(sys.stderr if output is Format.JSON else sys.stdout):
        found = find_controller(controller or _recorded_controller(recording.controller))
        result = asyncio.run(replay(found, recording, _changes(found, settings), start=start))
    if isinstance(result.error, bdb.BdbQuit):
        raise typer.Abort
    if result.error and not isinstance(result.error, OarlockError):
        traceback.print_exception(result.error)
        if found.start is not Controller.start and not start:
            print(
                "note: start() was not run; if the reconcile needs it, use --start", file=sys.stderr
            )
    return report_of(recording, result), _EXIT_CODES[result.verdict]


def _recorded_controller(source: Source) -> str:
    if source.name in installed_controllers():
        return source.name
    if _is_own_code(source.target.partition(":")[0]):
        return source.target
    raise InvalidInput(
        f"the controller {source.name} is not installed here: install it, run this in the "
        f"directory that has {source.target}, or name the code with --controller MODULE:CLASS"
    )


def _is_own_code(module: str) -> bool:
    """A file may come from anyone, so it must not choose what to import from the libraries."""
    parts = module.split(".")
    if not all(part.isidentifier() and part != "__main__" for part in parts):
        return False
    spec = importlib.util.find_spec(parts[0])
    places = [spec.origin] if spec and spec.has_location else []
    places = places or list((spec and spec.submodule_search_locations) or ())
    libraries = [sysconfig.get_path("stdlib"), site.getusersitepackages(), *site.getsitepackages()]
    return bool(places) and not any(
        Path(place or "").is_relative_to(library) for place in places for library in libraries
    )


def _changes(controller: type[Controller[Any]], settings: Sequence[str]) -> dict[str, str]:
    known = [flag_name(name) for name in controller.settings_type.model_fields]
    changes = {}
    for setting in settings:
        name, equals, value = setting.partition("=")
        if not equals:
            raise InvalidInput(f"--set takes NAME=VALUE, not {setting!r}")
        if flag_name(name) not in known:
            raise InvalidInput(
                f"{controller.name} has no setting {name!r}{suggestion(name, known)}"
            )
        changes[flag_name(name)] = value
    return changes
