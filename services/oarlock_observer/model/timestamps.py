"""Times as Kubernetes objects give them, and as the database holds them."""

from collections.abc import Callable
from datetime import UTC, datetime, timedelta

from oarlock.errors import InvalidInput
from oarlock.times import parse_time

MIN_TIME = datetime.min.replace(tzinfo=UTC)

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MICROSECOND = timedelta(microseconds=1)


def is_real(moment: datetime) -> bool:
    """Go writes an unset time as the year 1, and a container runtime writes one as 1970."""
    return moment.year > _EPOCH.year


def first_real_time(
    *texts: str | None, accept: Callable[[datetime], bool] = is_real
) -> datetime | None:
    """The first of these that can be parsed and is accepted."""
    for text in filter(None, texts):
        try:
            moment = parse_time(text)
        except InvalidInput:
            continue
        if accept(moment):
            return moment
    return None


def to_micros(moment: datetime) -> int:
    """Microseconds since 1970, as a column holds a time."""
    return (moment - _EPOCH) // _MICROSECOND


def time_from_column(value: object) -> datetime | None:
    """None if the column is empty or damaged."""
    try:
        return _EPOCH + value * _MICROSECOND if isinstance(value, int) else None
    except OverflowError:
        return None
