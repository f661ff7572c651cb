"""Turns the errors of gRPC and of the API server into ones that say what to do next."""

import os
import shlex
from pathlib import Path

import grpc

from oarlock.errors import InvalidInput, OarlockError, describe
from oarlock.host.installation import LEADER_TRAILER
from oarlock.kube import ApiError, Unreachable
from oarlock_cli.client import hints
from oarlock_cli.errors import AccessDenied, DoesNotExist, NoAnswer
from oarlock_cli.options import DEFAULT_SANDBOX_DIR, SANDBOX_VARIABLE, ClientOptions

_CONNECTION_FAILURES = {
    "connection refused": "connection refused",
    "resolv": "the name does not resolve",
    "dns": "the name does not resolve",
    "deadline": "no answer in time",
    "timeout": "no answer in time",
    "certificate": "its certificate is not trusted",
    "handshake": "the TLS handshake failed",
}
"""A short cause, by a word in gRPC's message. The first that matches is used."""


class NotLeader(NoAnswer):
    """A standby gateway was asked for what only the leader knows."""

    def __init__(self, message: str, leader_address: str) -> None:
        super().__init__(f"{message}: try again in a few seconds")
        self.leader_address = leader_address


class UnansweredWrite(NoAnswer):
    """The server may have carried it out, so it must not be sent again."""


class OutOfRange(OarlockError):
    """A stream was asked to go on from a place that the server does not have."""


def from_rpc_error(
    error: grpc.aio.AioRpcError, server: str, *, remedy: str, options: ClientOptions
) -> OarlockError:
    """For a call that reached `server`. `remedy` is for the case that it is not Oarlock's."""
    details = error.details() or ""
    if leader_address := (error.trailing_metadata() or {}).get(LEADER_TRAILER):
        return NotLeader(details, str(leader_address))
    status = hints.oarlock(options, "status")
    match error.code():
        case grpc.StatusCode.INVALID_ARGUMENT:
            return InvalidInput(details)
        case grpc.StatusCode.NOT_FOUND:
            return DoesNotExist(details)
        case grpc.StatusCode.OUT_OF_RANGE:
            return OutOfRange(details)
        case grpc.StatusCode.UNAUTHENTICATED:
            return AccessDenied(f"{server} refused your token ({details}): log in again")
        case grpc.StatusCode.PERMISSION_DENIED:
            return AccessDenied(
                f"{details}: ask for that right, or for the role oarlock-viewer to look "
                "or oarlock-operator to act"
            )
        case grpc.StatusCode.UNIMPLEMENTED:
            cause = f"some other server answers in place of {server}, or it is of an older release"
            return NoAnswer(f"{cause}: {remedy}")
        case grpc.StatusCode.DEADLINE_EXCEEDED:
            return NoAnswer(
                f"no answer from {server} in {options.timeout}: see `{status}`, or raise --timeout"
            )
        case grpc.StatusCode.UNAVAILABLE:
            return NoAnswer(f"{details}; see `{status}`")
    return OarlockError(details)


def from_connection_error(error: grpc.aio.AioRpcError, server: str, *, remedy: str) -> NoAnswer:
    """For a call that did not reach `server`. gRPC's own words are several lines of addresses."""
    details = (error.details() or "").lower()
    causes = [cause for word, cause in _CONNECTION_FAILURES.items() if word in details]
    cause = causes[0] if causes else "the connection was closed"
    return NoAnswer(f"cannot reach {server} ({cause}): {remedy}")


def with_remedy(error: OarlockError) -> OarlockError:
    """The API server's errors say what happened, but not what to do."""
    match error:
        case Unreachable():
            hint = _restart_hint() or sandbox_hint()
            return NoAnswer(f"{error}; check --context and your network, or {hint}")
        case ApiError(code=401):
            return AccessDenied("the API server does not accept your credentials: log in again")
        case ApiError(code=403):
            return AccessDenied(f"{error.message}; ask for that right, or use another --context")
    return error


def describe_with_remedy(error: OarlockError) -> str:
    return describe(with_remedy(error))


def sandbox_hint() -> str:
    env = DEFAULT_SANDBOX_DIR / "env"
    return f"run `. {env}` to use the sandbox" if env.exists() else "try Oarlock with `oarlock up`"


def _restart_hint() -> str:
    """Empty unless the user has loaded a sandbox's `env`."""
    directory = os.getenv(SANDBOX_VARIABLE)
    if not directory:
        return ""
    is_usual = Path(directory).resolve() == DEFAULT_SANDBOX_DIR.resolve()
    flag = "" if is_usual else f" --dir {shlex.quote(directory)}"
    return f"start the sandbox with `oarlock up{flag}`"
