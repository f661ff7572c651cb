"""Why a pod gets less than its boost asks for, or nothing."""

from enum import StrEnum
from typing import NamedTuple


class Reason(StrEnum):
    """They are stored, and are labels of a metric, so the set is fixed."""

    NO_CONTAINER = "NoContainer"
    NO_CPU = "NoCPU"
    NOTHING_TO_RAISE = "NothingToRaise"
    RESTARTS_ON_RESIZE = "RestartsOnResize"
    NOT_RESIZABLE = "NotResizable"
    TOO_LARGE = "TooLarge"
    INVALID_CPU = "InvalidCPU"
    ALREADY_MARKED = "AlreadyMarked"
    REFUSED = "Refused"
    QOS_CLASS = "QoSClass"
    LIMIT_RANGE = "LimitRange"
    QUOTA = "Quota"
    MAX_CPU = "MaxCPU"
    OWN_LIMIT = "OwnLimit"


class Shortfall(NamedTuple):
    reason: Reason
    message: str
