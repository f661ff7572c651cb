"""Assertions about things that take time."""

import dis
import time
from collections.abc import Callable
from typing import Any, TypeVar

import grpc

from oarlock.errors import NotServed
from oarlock.sandbox.api import ApiError

T = TypeVar("T")


def eventually(check: Callable[[], T], timeout: float = 60) -> T:
    """Call `check` until it passes, and return its result.

    It passes by returning something true or, if it is a `def` that returns no value, by returning
    at all. A failed assertion, a missing key, index, object or kind, and an unavailable server
    all mean "not yet".
    """
    __tracebackhide__ = True
    deadline, pause = time.monotonic() + timeout, 0.02
    while True:
        try:
            return _passing(check)
        except Exception as error:
            if not _may_pass_later(error):
                raise
            if time.monotonic() > deadline:
                raise AssertionError(f"still failing after {timeout:g}s: {error!r}") from error
        time.sleep(pause)
        pause = min(pause * 1.5, 0.5)


def consistently(check: Callable[[], object], seconds: float = 2) -> None:
    """Fail as soon as `check` stops passing, within this long."""
    __tracebackhide__ = True
    deadline = time.monotonic() + seconds
    _passing(check)
    while time.monotonic() < deadline:
        time.sleep(0.1)
        _passing(check)


def _passing(check: Callable[[], T]) -> T:
    __tracebackhide__ = True
    result = check()
    if not (result or (result is None and _only_asserts(check))):
        raise AssertionError(f"{getattr(check, '__name__', check)} returned {result!r}")
    return result


def _only_asserts(check: Any) -> bool:
    """Whether None is all it can return. From any other function, None means "not found"."""
    while hasattr(check, "func"):
        check = check.func
    if not hasattr(check, "__code__") or check.__name__ == "<lambda>":
        return False
    previous = None
    for instruction in dis.get_instructions(check):
        if instruction.opname == "RETURN_CONST" and instruction.argval is not None:
            return False
        if instruction.opname == "RETURN_VALUE" and (
            previous != ("LOAD_CONST", None) or instruction.is_jump_target
        ):
            return False
        previous = (instruction.opname, instruction.argval)
    return True


def _may_pass_later(error: Exception) -> bool:
    match error:
        case ApiError():
            return error.code in (0, 404, 409, 429, 503)
        case grpc.RpcError():
            return error.code() == grpc.StatusCode.UNAVAILABLE
    return isinstance(error, AssertionError | LookupError | NotServed)
