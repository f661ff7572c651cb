"""The ways in which a command fails, each with its exit code."""

from oarlock.errors import InvalidInput, OarlockError


class NoAnswer(OarlockError):
    """The gateway, a service or the API server cannot be reached."""


class Refused(OarlockError):
    """The user is not known, or not allowed."""


class Unknown(OarlockError):
    """There is no such object, kind, controller or trace."""


_EXIT_CODES = {InvalidInput: 2, NoAnswer: 3, Refused: 4, Unknown: 5}


def exit_code(error: OarlockError) -> int:
    return next((code for kind, code in _EXIT_CODES.items() if isinstance(error, kind)), 1)
