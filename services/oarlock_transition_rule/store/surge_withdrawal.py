"""Returns the pods of a policy that is being deleted, is gone, or is being cleaned up."""

from datetime import timedelta

from oarlock import Conflict, Context, NotFound, Object, Retry
from oarlock.errors import OarlockError
from oarlock.host.logs import log
from oarlock_transition_rule.decide.policy.surge_records import is_open, recovered
from oarlock_transition_rule.model.ledger import Ledger, Surge, readable_ledger
from oarlock_transition_rule.model.names import POLICY
from oarlock_transition_rule.model.pods import is_leaving, name_of, uid_of
from oarlock_transition_rule.model.policy.surge_marks import is_back, released_by
from oarlock_transition_rule.store.surge_moves import cause_of, report_failure, return_pod
from oarlock_transition_rule.store.surge_reads import read_surged_pods
from oarlock_transition_rule.store.workers import for_each


async def return_all(ctx: Context, policy: Object | None, *, wait: bool) -> timedelta | None:
    """Raises Retry if a pod could not be returned.

    With `wait`, a pod is left while its eviction may yet land, and the result says for how long.
    No gRPC caller is waited for: it could not end its request, which may last a day.
    """
    if ctx.key.kind != POLICY:
        return None
    ledger, now = readable_ledger(policy or {}) or Ledger(), ctx.now.timestamp()
    records = {surge.uid: surge for surge in ledger.surges}
    due, later, errors = [], [], []
    for pod in await read_surged_pods(ctx, ledger, live=True):
        surge = records.get(uid_of(pod)) or recovered(pod, ctx.key.name, now)
        if not surge and released_by(pod) and not is_leaving(pod):
            log.warning(
                "a released pod's annotation shows no way back: delete it", pod=name_of(pod)
            )
        if not (surge and is_open(surge, pod, ctx.key.name)) or is_back(pod):
            continue
        if wait and now < surge.admitted_until:
            later.append(surge.admitted_until)
        else:
            surge.returning = True
            due.append((pod, surge))

    async def send(item: tuple[Object, Surge]) -> None:
        pod, surge = item
        try:
            await return_pod(ctx, policy, pod, surge)
        except NotFound:
            pass
        except OarlockError as error:
            errors.append(f"cannot return the pod {surge.pod}: {cause_of(error)}")
            if policy and not isinstance(error, Conflict):
                report_failure(ctx, policy, surge, cause_of(error))

    await for_each(due, send)
    if errors:
        raise Retry(min(errors))
    return timedelta(seconds=min(later) - now) if later else None
