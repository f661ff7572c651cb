"""The ways in which a command fails, each with its exit code."""

from oarlock.errors import InvalidInput, OarlockError


class NoAnswer(OarlockError):
    """The gateway, a service or the API server cannot be reached."""


class NoReplica(NoAnswer):
    """A service is not installed, or none of its replicas is ready."""

    def __init__(self, message: str, controller: str) -> None:
        super().__init__(message)
        self.controller = controller


class AccessDenied(OarlockError):
    """The user is not known, or not allowed."""


class DoesNotExist(OarlockError):
    """There is no such object, kind, controller or trace."""


_EXIT_CODES = {InvalidInput: 2, NoAnswer: 3, AccessDenied: 4, DoesNotExist: 5}


def exit_code(error: OarlockError) -> int:
    for error_type, code in _EXIT_CODES.items():
        if isinstance(error, error_type):
            return code
    return 1
