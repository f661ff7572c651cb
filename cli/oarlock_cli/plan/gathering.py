"""Makes a plan: the API server's dry runs, and then the gateway's forecast."""

from collections.abc import Awaitable, Sequence

from oarlock.errors import OarlockError, describe
from oarlock_cli.client import remedies
from oarlock_cli.client.session import Session
from oarlock_cli.errors import NoAnswer, exit_code
from oarlock_cli.plan import facts, forecast
from oarlock_cli.plan.checking.dry_run import Intent, check_all
from oarlock_cli.plan.checking.server import DryRunServer
from oarlock_cli.plan.forecast import OnProgress
from oarlock_cli.plan.reading.manifests import Manifest

Gathered = tuple[facts.Plan, OarlockError | None]
"""What was found, and why the gateway gave no whole answer."""


async def of_manifests(
    session: Session, manifests: Sequence[Manifest], intent: Intent, on_progress: OnProgress
) -> Gathered:
    checked = await check_all(DryRunServer(await session.kube()), manifests, intent)
    plan = facts.Plan(inputs=[facts.Input.of(each) for each in checked])
    return plan, await _failure_of(forecast.of_inputs(session, plan, checked, on_progress))


async def of_everything(session: Session, on_progress: OnProgress) -> Gathered:
    plan = facts.Plan()
    error = await _failure_of(forecast.of_everything(session, plan, on_progress))
    if error and not plan.steps:
        raise error
    return plan, error


async def _failure_of(asking: Awaitable[None]) -> OarlockError | None:
    """What has been found by then is still worth showing."""
    try:
        await asking
    except OarlockError as raised:
        error = remedies.with_remedy(raised)
        # A gateway that is busy, say, must not be taken for a refusal.
        return NoAnswer(describe(error)) if exit_code(error) == 1 else error
    return None
