"""Boosts a container again when it restarts, under `boost-on-restart`."""

from oarlock import Context, Done, Forbidden, Invalid, Object
from oarlock.keys import LIMIT_RANGE
from oarlock_cpu_boost.decide.expiry import expiry_by_policy
from oarlock_cpu_boost.decide.plan import plan_boost
from oarlock_cpu_boost.decide.restarts import renewed_marks, restarting_containers
from oarlock_cpu_boost.model.boost_parser import parse_boost
from oarlock_cpu_boost.model.constraints import Constraints
from oarlock_cpu_boost.model.cpu import containers_cpu, describe_changes
from oarlock_cpu_boost.model.limit_ranges import parse_ranges
from oarlock_cpu_boost.model.marks import Marks
from oarlock_cpu_boost.pods import writes
from oarlock_cpu_boost.pods.ownership import read_owner, why_released


async def boost_restarting_containers(ctx: Context, pod: Object, marks: Marks) -> Done | None:
    """For a reverted pod that kept its marks. Returns None if there is nothing to boost."""
    restarting = restarting_containers(pod, marks, ctx.now)
    if not restarting:
        return None
    boost_object = await read_owner(ctx, pod)
    expiry = expiry_by_policy(pod, boosted_at=ctx.now, boost=boost_object, now=ctx.now)
    if not boost_object or expiry.due or await why_released(ctx, pod, boost_object):
        return None
    boost = parse_boost(boost_object)
    if boost.unusable or boost.paused:
        return None
    ranges = [entry for found in await ctx.list(LIMIT_RANGE) for entry in parse_ranges(found)]
    plan = plan_boost(pod, boost, Constraints(ranges), only=restarting)
    if plan.boosted == plan.originals:
        return None

    # The marks first and the CPU after: raised CPU is never without a record.
    changes = describe_changes(containers_cpu(pod), plan.boosted)
    renewed = renewed_marks(pod, marks, restarting, plan.boosted, ctx.now)
    reason = f"{', '.join(plan.boosted)} restarted"
    pod = await ctx.patch(pod, renewed.as_patch(), reason=reason, if_unchanged=True)
    try:
        await writes.resize_while_marked(ctx, pod, plan.boosted, f"boost {changes}")
    except (Forbidden, Invalid) as error:
        message = f"cannot boost {changes}: {error.message}"
        ctx.event(pod, "BoostRefused", message, warning=True)
        await writes.revert(ctx, pod, renewed, message, keep_marks=True, boost_on_restart=True)
        return Done(message)
    ctx.event(pod, "Boosted", f"Boosted {changes} after a restart")
    return Done(requeue_after=expiry.wait)
