"""Whether the present task works for a plan, so that code with no context can hold back."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_planned = ContextVar("planned", default=False)


class ForecastEnds(BaseException):
    """A planned run has come to something that a plan may not do. The SDK makes a remark of it.

    It is no Exception, so that a controller cannot take it for a failed call and carry on.
    """


def is_planned() -> bool:
    """True inside a planned run, and in the tasks that it starts. A reconcile has `ctx.in_plan`."""
    return _planned.get()


def end_if_planned(deed: str) -> None:
    """Call it before what a plan must not do, such as `deed="ask the billing server"`."""
    if _planned.get():
        raise ForecastEnds(f"the controller would now {deed}, which a plan does not do")


@contextmanager
def planned(is_on: bool) -> Iterator[None]:
    """For the runtime: what runs inside is, or is not, part of a planned run."""
    token = _planned.set(is_on)
    try:
        yield
    finally:
        _planned.reset(token)
