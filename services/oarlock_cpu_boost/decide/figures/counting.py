"""Adding facts to a shard of the figures: each at most once, and within the bounds."""

from collections import Counter
from collections.abc import Iterable, Mapping
from datetime import datetime, timedelta

from oarlock_cpu_boost.decide.figures.facts import Fact, Part
from oarlock_cpu_boost.model.figures.record import Outcome
from oarlock_cpu_boost.model.figures.stored import (
    BoostFigures,
    CountedPod,
    Shard,
    WorkloadFigures,
)

MAX_WORKLOADS = 250
MAX_PODS = 4000
"""Both for one shard."""
MAX_START_UPS = 200
MAX_ENDINGS = 100
"""Both for one workload."""

_REMEMBER_COUNTED = timedelta(minutes=15)
"""How far the first look at a pod may lag behind that at a younger one."""
_REMEMBER_UNFINISHED = timedelta(days=7)
"""Its last part may never come, if it was deleted during an outage."""


def add_facts(
    shard: Shard, facts: Iterable[Fact], policies: Mapping[str, str], now: datetime
) -> list[Fact]:
    """Change the shard, and return the facts that were new to it.

    `policies` has the policy hash of every boost that exists, by UID. The others' figures go.
    """
    shard.boosts = {uid: figures for uid, figures in shard.boosts.items() if uid in policies}
    added = []
    for fact in facts:
        subject, uid = fact.subject, fact.subject.record.boost_uid
        if uid not in policies:
            continue
        counted = shard.pods.get(subject.id)
        parts = Part(counted.parts if counted else 0)
        if fact.part in parts:
            continue
        boost = shard.boosts.setdefault(uid, BoostFigures(boost=str(subject.boost)))
        if not counted and subject.created_at <= shard.forgotten_until:
            boost.last_miss_at = max(boost.last_miss_at, subject.created_at)
            continue
        parts |= fact.part
        keep = _REMEMBER_COUNTED if subject.parts in parts else _REMEMBER_UNFINISHED
        forget_at = int((now + keep).timestamp())
        shard.pods[subject.id] = CountedPod(subject.created_at, int(parts), forget_at)
        if figures := _figures_for(boost, fact):
            _add_counts(figures, fact)
            _add_samples(figures, fact, policies[uid])
        added.append(fact)
    if added:
        _forget_pods(shard, now)
        _drop_workloads(shard)
    return added


def _figures_for(boost: BoostFigures, fact: Fact) -> WorkloadFigures | None:
    """None if the workload was dropped after the pod's admission was counted."""
    workload = fact.subject.workload
    found = next((each for each in boost.workloads if each.workload == workload), None)
    if not found and fact.part is Part.ADMISSION:
        found = WorkloadFigures(workload=workload, policy=fact.subject.record.policy)
        boost.workloads.append(found)
    return found


def _add_counts(figures: WorkloadFigures, fact: Fact) -> None:
    figures.extra_core_seconds += fact.core_seconds
    if fact.part is Part.RESTART:
        figures.restart_boosts += 1
    if fact.part is not Part.ADMISSION:
        return
    record = fact.subject.record
    figures.last_pod_at = max(figures.last_pod_at, fact.subject.created_at)
    if record.outcome is Outcome.CONTROL:
        figures.control += 1
        return
    if record.outcome is Outcome.BOOSTED:
        figures.boosted += 1
    if record.reason:
        reasons = figures.capped if record.outcome is Outcome.BOOSTED else figures.skipped
        reasons[record.reason.value] = reasons.get(record.reason.value, 0) + 1


def _add_samples(figures: WorkloadFigures, fact: Fact, current_policy: str) -> None:
    """The first pod after an edit starts them anew, and pods from before it then add none."""
    policy = fact.subject.record.policy
    if policy == current_policy and policy != figures.policy:
        figures.policy, figures.start_ups, figures.endings = policy, [], []
    if policy != figures.policy:
        return
    if fact.start_up:
        figures.start_ups = [*figures.start_ups, fact.start_up][-MAX_START_UPS:]
    if fact.ending:
        figures.endings = [*figures.endings, fact.ending][-MAX_ENDINGS:]


def _forget_pods(shard: Shard, now: datetime) -> None:
    """Those whose time is up and, beyond the bound, those whose time is nearest."""
    by_time = sorted(shard.pods.items(), key=lambda item: (item[1].forget_at, item[1].created_at))
    for pod_id, pod in by_time:
        if pod.forget_at > now.timestamp() and len(shard.pods) <= MAX_PODS:
            return
        del shard.pods[pod_id]
        shard.forgotten_until = max(shard.forgotten_until, pod.created_at)


def _drop_workloads(shard: Shard) -> None:
    """The longest idle of the namespace that has the most, so that none crowds out the others."""
    held = [(boost, figures) for boost in shard.boosts.values() for figures in boost.workloads]
    held.sort(key=lambda pair: pair[1].last_pod_at)
    sizes = Counter(figures.workload.namespace for _, figures in held)
    while len(held) > MAX_WORKLOADS:
        most = max(sizes.values())
        index = next(i for i, pair in enumerate(held) if sizes[pair[1].workload.namespace] == most)
        boost, figures = held.pop(index)
        boost.workloads.remove(figures)
        boost.dropped_workloads += 1
        sizes[figures.workload.namespace] -= 1
    # A boost with none left stays, to say that it has lost figures. These need a bound too.
    emptied = [uid for uid, boost in shard.boosts.items() if not boost.workloads]
    for uid in emptied[:-MAX_WORKLOADS]:
        del shard.boosts[uid]
