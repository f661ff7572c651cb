"""Access to the Kubernetes API, in plain JSON."""

from oarlock.kube.client import Kube, PatchType, accept, decode_item
from oarlock.kube.decoding import Unreadable
from oarlock.kube.discovery import Resource
from oarlock.kube.errors import (
    ApiError,
    Conflict,
    Expired,
    Forbidden,
    Invalid,
    NotFound,
    Unreachable,
)

__all__ = [
    "ApiError",
    "Conflict",
    "Expired",
    "Forbidden",
    "Invalid",
    "Kube",
    "NotFound",
    "PatchType",
    "Resource",
    "Unreachable",
    "Unreadable",
    "accept",
    "decode_item",
]
