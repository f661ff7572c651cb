"""Runs a reconcile inside a plan's guards or outside them, and deals with a guard that stops it."""

from collections.abc import Awaitable, Callable

import structlog

from oarlock.context import Context, Remark
from oarlock.controller import Done
from oarlock.errors import OarlockError, Retry, Terminal, describe
from oarlock.host.logs import log
from oarlock.util.planned_run import ForecastEnds, planned

_Reconcile = Callable[[Context], Awaitable[Done | None]]


async def reconcile_for_plan(reconcile: _Reconcile, ctx: Context) -> Done:
    """A run that stops at a guard is done, with the writes that it had made by then."""
    with planned(True), structlog.contextvars.bound_contextvars(plan=True):
        try:
            return await reconcile(ctx) or Done()
        except (ForecastEnds, BaseExceptionGroup) as error:
            if not (end := _end_in(error)):
                raise
            ctx.remark(Remark.end(str(end)))
            return Done(str(end))
        except Terminal as error:
            if not any(remark.type == "refusal" for remark in ctx.remarks):
                ctx.remark(Remark.refusal("", describe(error)))
            raise
        except Exception as error:
            if not isinstance(error, OarlockError):
                cause = describe(error)
                log.warning("planned run crashed", key=str(ctx.key), error=cause, exc_info=error)
            raise


async def reconcile_outside_plans(reconcile: _Reconcile, ctx: Context) -> Done:
    """A controller may share a task between its runs, so a real run can await one of a plan's."""
    try:
        return await reconcile(ctx) or Done()
    except (ForecastEnds, BaseExceptionGroup) as error:
        if not _end_in(error):
            raise
        raise Retry("it waited for a task that a plan had started, and that was stopped") from None


def _end_in(error: BaseException) -> ForecastEnds | None:
    """A TaskGroup wraps what its tasks raise."""
    if isinstance(error, BaseExceptionGroup):
        return next(filter(None, map(_end_in, error.exceptions)), None)
    return error if isinstance(error, ForecastEnds) else None
