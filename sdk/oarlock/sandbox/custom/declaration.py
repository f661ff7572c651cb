"""What a controller's code says about it, read by a fresh interpreter."""

import subprocess
import tempfile
from collections.abc import Mapping
from pathlib import Path

import msgspec

from oarlock.errors import one_line
from oarlock.keys import Object
from oarlock.sandbox.control_plane import PYTHON_MODULE
from oarlock.sandbox.processes import environment
from oarlock.sandbox.waiting import START_SECONDS


class Declaration(msgspec.Struct, frozen=True):
    name: str = ""
    crds: dict[str, Object] = {}
    """By name."""
    sources: list[str] = []
    """Its own modules and its package's directory. If it does not load, those found so far."""
    problem: str = ""
    """Why it does not load."""


def read_declaration(target: str, env: Mapping[str, str | None]) -> Declaration:
    """`target` is an entry point's name, or `module:Class`."""
    # The answer comes in a file, since the controller's modules may print.
    with tempfile.NamedTemporaryFile() as answer:
        try:
            result = subprocess.run(
                [*PYTHON_MODULE, "oarlock.sandbox.custom.declare", target, answer.name],
                env=environment(env),
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.PIPE,
                timeout=START_SECONDS,
            )
        except subprocess.TimeoutExpired:
            return Declaration(problem=f"importing {target} took over {START_SECONDS:g} s")
        if text := Path(answer.name).read_bytes():
            return msgspec.json.decode(text, type=Declaration)
    last = result.stderr.decode(errors="replace").strip().rpartition("\n")[2] or "no output"
    return Declaration(
        problem=f"importing {target} exited with {result.returncode}: {one_line(last, 300)}"
    )
