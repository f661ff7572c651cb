"""How the API server in memory says no."""

from oarlock.keys import Key
from oarlock.kube.errors import ApiError, from_status


class NotImitated(Exception):
    """The request needs a real API server. Not an OarlockError, which a controller may handle."""

    def __init__(self, what: str) -> None:
        super().__init__(f"the API server in memory does not imitate {what}: use the sandbox")


def refusal(code: int, reason: str, message: str) -> ApiError:
    return from_status({"code": code, "reason": reason, "message": message})


def not_found(key: Key) -> ApiError:
    return refusal(404, "NotFound", f"{key} not found")


def conflict(key: Key, problem: str) -> ApiError:
    return refusal(409, "Conflict", f"Operation cannot be fulfilled on {key}: {problem}")


def invalid(key: Key, field: str, problem: str) -> ApiError:
    message = f"{key} is invalid: {field}: {problem}"
    details = {"causes": [{"field": field, "message": problem}]}
    return from_status({"code": 422, "reason": "Invalid", "message": message, "details": details})
