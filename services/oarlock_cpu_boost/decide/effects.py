"""What admission would do to a workload's next pods, in words for a plan."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from oarlock import pause
from oarlock.errors import InvalidInput
from oarlock.keys import Key, Object
from oarlock.objects import labels
from oarlock_cpu_boost.decide.choice import EXEMPT_NAMESPACES, choose
from oarlock_cpu_boost.decide.plan import Plan, plan_boost
from oarlock_cpu_boost.model.boost import Boost
from oarlock_cpu_boost.model.constraints import Constraints
from oarlock_cpu_boost.model.cpu import describe_changes
from oarlock_cpu_boost.model.limit_ranges import parse_ranges
from oarlock_cpu_boost.model.next_pods import pod_template, with_defaults
from oarlock_cpu_boost.model.owners import missing_pods
from oarlock_cpu_boost.model.quotas import parse_quota

# The webhook's configuration also leaves out a namespace with this label.
_UPSTREAM_LABEL = ("app.kubernetes.io/part-of", "kube-startup-cpu-boost")


@dataclass(frozen=True)
class Installation:
    can_resize: bool
    remove_limits: bool
    system_namespace: str


@dataclass
class Surroundings:
    """A namespace, and all that admission looks at for a pod there."""

    namespace: Object
    boosts: list[Boost] = field(default_factory=list)
    """Its own, and the cluster's."""
    limit_ranges: list[Object] = field(default_factory=list)
    quotas: list[Object] = field(default_factory=list)


@dataclass(frozen=True)
class Effect:
    boost: Key
    message: str
    also_names: Sequence[Key] = ()
    """The other objects that the message names."""
    raises: bool = False


def effect_on(workload: Object, around: Surroundings, installation: Installation) -> Effect | None:
    """That of whichever boost would win. None if no boost selects its pods."""
    if not (template := pod_template(workload)):
        return None
    choice = choose(template, around.namespace, around.boosts)
    if not (boost := choice.selected):
        return None
    if obstacle := choice.message or _obstacle(template, around.namespace, installation):
        return _skips(boost, obstacle)

    pod = with_defaults(template, around.limit_ranges)
    try:
        quotas = [q for q in map(parse_quota, around.quotas) if q.bounds_cpu and q.covers(pod)]
        ranges = [entry for each in around.limit_ranges for entry in parse_ranges(each)]
        constraints = Constraints(ranges, quotas, max(0, missing_pods(workload) - 1))
        plan = plan_boost(pod, boost, constraints, remove_limits=installation.remove_limits)
    except InvalidInput as error:  # no API server has checked some of a plan's objects
        return _skips(boost, str(error))
    return _described(plan, boost, around)


def change_of_effect(
    workload: Object,
    old: Boost | None,
    new: Boost | None,
    around: Surroundings,
    installation: Installation,
) -> Effect | None:
    """What it means for a workload that one boost goes from `old` to `new`, which `around` has."""
    if not (template := pod_template(workload)):
        return None

    def if_it_selects(boost: Boost | None) -> Boost | None:
        return choose(template, around.namespace, [boost]).selected if boost else None

    old, new = if_it_selects(old), if_it_selects(new)
    now = effect_on(workload, around, installation) if old or new else None
    if new and now and now.boost == new.key:
        return now
    if old:
        boosts = [old, *(each for each in around.boosts if each.key != old.key)]
        before = effect_on(workload, replace(around, boosts=boosts), installation)
        if before and before.boost == old.key:
            if before.raises:
                return _no_longer(old.key, now)
            if now and now.raises:  # the old one raised nothing, but kept this one away
                return now
    if new and now:
        return _skips(new, f"{now.boost.kind.name} {now.boost.name} comes first", now.boost)
    return None


def change_by_namespace(
    workload: Object, old: Object, around: Surroundings, installation: Installation
) -> Effect | None:
    """What it means for a workload that its Namespace goes from `old` to the one in `around`."""
    before = effect_on(workload, replace(around, namespace=old), installation)
    now = effect_on(workload, around, installation)
    if before == now:
        return None
    if before and before.raises and not (now and now.boost == before.boost):
        return _no_longer(before.boost, now)
    return now


def _obstacle(template: Object, namespace: Object, installation: Installation) -> str:
    name = namespace["metadata"]["name"]
    if not installation.can_resize:
        return "the API server does not offer pods/resize"
    is_exempt = name in (*EXEMPT_NAMESPACES, installation.system_namespace)
    if is_exempt or _UPSTREAM_LABEL in labels(namespace).items():
        return f"no pod is boosted in the namespace {name}"
    return pause.pause_reason("", None, namespace, template)


def _described(plan: Plan, boost: Boost, around: Surroundings) -> Effect:
    notes = "; ".join(plan.warnings)
    constraints = map(Key.of, (*around.limit_ranges, *around.quotas))
    named = [key for key in constraints if f"{key.kind.name} {key.name}" in notes]
    if not plan.boosted:
        why = notes or "it has no policy for a container with CPU that can be resized in place"
        return _skips(boost, why, *named)
    raised = {name: cpu for name, cpu in plan.boosted.items() if cpu != plan.originals[name]}
    if not raised:
        return _skips(boost, notes or "it comes to no more CPU than they have", *named)
    changes = describe_changes(plan.originals, raised)
    message = f"{boost.title} would raise the CPU (request/limit) of its next pods: {changes}"
    control = f"{boost.control_percent}% of them stay as they are, as the control group"
    parts = filter(None, (message, notes, control if boost.control_percent else ""))
    return Effect(boost.key, "; ".join(parts), named, raises=True)


def _skips(boost: Boost, why: str, *named: Key) -> Effect:
    return Effect(boost.key, f"{boost.title} would skip its next pods: {why}", named)


def _no_longer(boost: Key, instead: Effect | None) -> Effect:
    message = f"{boost.kind.name} {boost.name} would no longer raise the CPU of its next pods"
    if not instead:
        return Effect(boost, message)
    return Effect(boost, f"{message}; {instead.message}", [instead.boost, *instead.also_names])
