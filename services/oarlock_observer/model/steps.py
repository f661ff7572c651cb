"""A record, reduced to what a lane needs of it."""

import msgspec


class Step(msgspec.Struct, array_like=True, gc=False):
    """The latest of an object's records that say the same within a short time."""

    seq: int
    time: int
    """In microseconds since 1970."""
    source: str
    reason: str
    container: str = ""
    warning: int = 0
    notable: int = 0
    """It is an OOM kill, or a change to a pod template."""
    backfilled: int = 0
    count: int = 1
    first_seq: int = 0
