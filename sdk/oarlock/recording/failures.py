"""Errors as a recording holds them, so that a replay raises what the run met."""

import builtins

from oarlock import errors, kube
from oarlock.kube import ApiError
from oarlock.kube.errors import from_status
from oarlock.recording.format import Failure

_TYPES: dict[str, type[Exception]] = {
    name: found
    for module in (builtins, errors, kube)
    for name, found in vars(module).items()
    if isinstance(found, type) and issubclass(found, Exception)
    # These cannot be made from a message alone.
    if not issubclass(found, ApiError | UnicodeError | ExceptionGroup)
}


def failure_of(error: Exception) -> Failure | None:
    """None for a type that only its own library could raise again."""
    name = type(error).__name__
    if isinstance(error, ApiError):
        return Failure(name, error.message, error.code, error.reason)
    return Failure(name, str(error)) if _TYPES.get(name) is type(error) else None


def error_of(failure: Failure) -> Exception | None:
    """None for a type that `failure_of` does not give."""
    if failure.code:
        return from_status({"message": failure.message, "reason": failure.reason}, failure.code)
    known = _TYPES.get(failure.type)
    return known(failure.message) if known else None
