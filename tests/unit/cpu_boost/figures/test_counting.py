"""What a pod shows, and how that is added to a shard."""

from datetime import timedelta

import pytest

from oarlock.times import format_time
from oarlock_cpu_boost.decide.figures import counting
from oarlock_cpu_boost.decide.figures.counting import add_facts
from oarlock_cpu_boost.decide.figures.facts import Part, Progress
from oarlock_cpu_boost.model.boost_parser import parse_boost
from oarlock_cpu_boost.model.figures.record import read_record
from oarlock_cpu_boost.model.figures.stored import BoostFigures, Shard, Workload
from tests.support.cpu_boost.builders import boost, percent, pod
from tests.support.cpu_boost.recorded import admitted, node_status
from tests.support.cpu_boost.statuses import NOW


def at(seconds):
    return NOW + timedelta(seconds=seconds)


def policies(the_boost=None):
    return {"": parse_boost(the_boost or boost()).policy_hash}


def control_pod(name="web", created=0, the_boost=None, **status):
    stored = admitted(pod(name=name), the_boost or boost(), at(created), control=True)
    return stored | ({"status": node_status(stored, **status)} if status else {})


def facts_of(stored, now=100):
    return Progress.of(stored, read_record(stored)).facts(at(now))


def like(fact, number, created=0, namespace="default", workload="web"):
    """The same fact about another pod."""
    subject = fact.subject._replace(
        id=str(number),
        created_at=int(at(created).timestamp()),
        workload=Workload(namespace, "Job", workload),
    )
    return fact._replace(subject=subject)


def only_workload(shard):
    (figures,) = shard.boosts[""].workloads
    return figures


def deleted(stored):
    stored["metadata"]["deletionTimestamp"] = format_time(at(50))
    return stored


@pytest.mark.parametrize(
    ("stored", "now", "expected"),
    [
        pytest.param(control_pod(started=20, ready=27), 100, [7], id="from container start"),
        pytest.param(control_pod(started=20), 3599, [], id="still starting"),
        pytest.param(control_pod(started=20), 3600, [None], id="never Ready"),
        pytest.param(control_pod(started=20, ready=27, restarts=1), 100, [None], id="restarted"),
        pytest.param(control_pod(started=20, ready=9000), 9000, [None], id="Ready far too late"),
        pytest.param(deleted(control_pod(started=20)), 100, [None], id="deleted while starting"),
        pytest.param(deleted(control_pod()), 100, ["no sample"], id="deleted before its start"),
    ],
)
def test_the_time_to_ready(stored, now, expected):
    facts = [fact for fact in facts_of(stored, now) if fact.part is Part.START_UP]
    assert [fact.start_up.seconds if fact.start_up else "no sample" for fact in facts] == expected


def test_a_pod_counts_once_however_often_and_late_it_is_offered():
    shard, first = Shard(), facts_of(control_pod(started=1, ready=4))
    flapped = facts_of(control_pod(started=1, ready=60))
    assert add_facts(shard, first[:1], policies(), at(1)) == first[:1]
    assert add_facts(shard, [*first, *flapped], policies(), at(100)) == first[1:]

    add_facts(shard, facts_of(control_pod("later", 1000), 1001), policies(), at(1001))
    assert len(shard.pods) == 1
    assert add_facts(shard, flapped, policies(), at(1002)) == []
    figures = only_workload(shard)
    assert (figures.control, [each.seconds for each in figures.start_ups]) == (2, [3])
    assert shard.boosts[""].last_miss_at == NOW.timestamp()


def test_a_slow_pod_is_still_counted_after_younger_ones_are_forgotten():
    shard = Shard()
    add_facts(shard, facts_of(control_pod("slow")), policies(), at(1))
    add_facts(shard, facts_of(control_pod("a", 10, started=1, ready=2)), policies(), at(100))
    add_facts(shard, facts_of(control_pod("b", 2000), 2000), policies(), at(2000))
    assert shard.forgotten_until == at(10).timestamp()
    late = facts_of(control_pod("slow", started=1, ready=2501), 2501)
    assert add_facts(shard, late, policies(), at(2501)) == late[1:]


def test_an_edit_starts_the_times_anew_and_keeps_the_counts():
    shard, edited = Shard(), boost(percent(200))
    for name, made_by, current, ready, expected in [
        ("before", boost(), boost(), 9, [9]),
        ("Ready after the edit", boost(), edited, 8, [9, 8]),
        ("first after", edited, edited, 2, [2]),
        ("straggler", boost(), edited, 7, [2]),
    ]:
        stored = control_pod(name, the_boost=made_by, started=0, ready=ready)
        add_facts(shard, facts_of(stored), policies(current), at(100))
        assert [each.seconds for each in only_workload(shard).start_ups] == expected
    assert only_workload(shard).control == 4


def test_a_boost_that_is_gone_has_no_figures():
    shard = Shard()
    add_facts(shard, facts_of(control_pod()), policies(), NOW)
    assert add_facts(shard, facts_of(control_pod("b")), {"its successor": "x"}, NOW) == []
    assert shard.boosts == {}


def test_samples_and_remembered_pods_are_bounded_and_counts_are_not():
    shard, pods = Shard(), counting.MAX_PODS + 50
    facts = facts_of(control_pod(started=1, ready=4))
    add_facts(shard, (like(f, n, n) for n in range(pods) for f in facts), policies(), at(pods))
    figures = only_workload(shard)
    assert (figures.control, len(figures.start_ups)) == (pods, counting.MAX_START_UPS)
    assert len(shard.pods) == counting.MAX_PODS
    assert add_facts(shard, [like(facts[0], 0)], policies(), at(pods)) == []


def test_a_namespace_with_many_workloads_pushes_out_only_its_own_oldest():
    shard, (fact,) = Shard(), facts_of(control_pod())
    jobs = [like(fact, n, n, "batch", f"job-{n}") for n in range(1, counting.MAX_WORKLOADS + 3)]
    add_facts(shard, [like(fact, 0), *jobs], policies(), NOW)
    names = [each.workload.name for each in shard.boosts[""].workloads]
    assert (names[:2], len(names)) == (["web", "job-4"], counting.MAX_WORKLOADS)
    assert shard.boosts[""].dropped_workloads == 3


def test_boosts_whose_workloads_were_all_dropped_are_bounded_too():
    uids = map(str, range(counting.MAX_WORKLOADS + 5))
    shard = Shard(boosts={uid: BoostFigures(boost=uid, dropped_workloads=1) for uid in uids})
    add_facts(shard, facts_of(control_pod()), dict.fromkeys(shard.boosts, "") | policies(), NOW)
    assert len(shard.boosts) == counting.MAX_WORKLOADS + 1
    assert shard.boosts[""].workloads
