"""`python -m oarlock.sandbox.custom.declare TARGET FILE` writes a controller's Declaration."""

import json
import os
import site
import sys
import sysconfig
import traceback
from pathlib import Path
from typing import Any

import oarlock
from oarlock.errors import OarlockError, describe
from oarlock.resources.crd import crd_of
from oarlock.runtime.serving import find_controller

_LIBRARIES = (
    sysconfig.get_path("stdlib"),
    *site.getsitepackages(),
    site.getusersitepackages(),
    *oarlock.__path__,
)


def declare(target: str) -> dict[str, Any]:
    before = set(sys.modules)
    module = target.partition(":")[0]
    failed_in: list[str] = []
    answer: dict[str, Any]
    try:
        controller = find_controller(target)
        crds = {crd["metadata"]["name"]: crd for crd in map(crd_of, controller.resources)}
        answer = {"name": _name_of(controller), "crds": crds}
    except (Exception, SystemExit) as error:
        places = _places(error)
        failed_in = [file for file, _ in places]
        answer = {"problem": _problem(target, error, places)}
    loaded = [getattr(sys.modules[name], "__file__", None) for name in sys.modules.keys() - before]
    own = [file for file in loaded if isinstance(file, str) and _is_own(file)]
    package = getattr(sys.modules.get(module.partition(".")[0]), "__path__", ())
    return answer | {"sources": sorted({*own, *failed_in, *package})}


def _name_of(controller: type[oarlock.Controller[Any]]) -> str:
    if not isinstance(getattr(controller, "name", None), str):
        raise OarlockError(f"the class {controller.__name__} must set `name`")
    return controller.name


def _is_own(file: str) -> bool:
    path = Path(file)
    return path.is_absolute() and not any(map(path.is_relative_to, _LIBRARIES))


def _places(error: BaseException) -> list[tuple[str, int | None]]:
    """The files and lines of the author's code that led to the error, the innermost last."""
    if isinstance(error, OarlockError) and error.__context__:
        error = error.__context__
    places = [(frame.filename, frame.lineno) for frame in traceback.extract_tb(error.__traceback__)]
    if isinstance(error, SyntaxError) and error.filename:
        places.append((error.filename, error.lineno))
    return [(file, line) for file, line in places if _is_own(file)]


def _problem(target: str, error: BaseException, places: list[tuple[str, int | None]]) -> str:
    cause = describe(error)
    if isinstance(error, SyntaxError) and places:  # its own text repeats the place
        cause = f"{type(error).__name__}: {error.msg}"
    if not isinstance(error, OarlockError):
        cause = f"cannot load the controller {target}: {cause}"
    if not places:
        return cause
    file, line = places[-1]
    return f"{cause} ({file.removeprefix(f'{Path.cwd()}{os.sep}')}, line {line})"


if __name__ == "__main__":
    Path(sys.argv[2]).write_text(json.dumps(declare(sys.argv[1])))
    # A thread that the import started must not keep the sandbox waiting.
    os._exit(0)
