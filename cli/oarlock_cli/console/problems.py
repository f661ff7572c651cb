"""A failure as the console names it."""

from dataclasses import dataclass
from http import HTTPStatus

from oarlock.errors import InvalidInput, NotServed, OarlockError, describe
from oarlock.kube import Invalid, NotFound
from oarlock_cli.client import remedies
from oarlock_cli.errors import AccessDenied, DoesNotExist, NoAnswer, NoReplica


@dataclass(frozen=True)
class Problem:
    title: str
    message: str
    status: HTTPStatus
    is_final: bool = False

    @property
    def may_pass(self) -> bool:
        """Whether the same request could succeed later."""
        return not self.is_final and self.status in (
            HTTPStatus.FORBIDDEN,
            HTTPStatus.NOT_FOUND,
            HTTPStatus.BAD_GATEWAY,
            HTTPStatus.SERVICE_UNAVAILABLE,
        )


def problem_of(error: OarlockError) -> Problem:
    error = remedies.with_remedy(error)
    match error:
        case NoReplica():
            title, status = f"{error.controller} is not running", HTTPStatus.SERVICE_UNAVAILABLE
        case NoAnswer():
            title, status = "No connection", HTTPStatus.SERVICE_UNAVAILABLE
        case AccessDenied():
            title, status = "Permission refused", HTTPStatus.FORBIDDEN
        case DoesNotExist() | NotFound() | NotServed():
            title, status = "Not found", HTTPStatus.NOT_FOUND
        case InvalidInput() | Invalid():
            title, status = "The request is not valid", HTTPStatus.BAD_REQUEST
        case _:
            title, status = "The request failed", HTTPStatus.BAD_GATEWAY
    return Problem(title, describe(error), status)
