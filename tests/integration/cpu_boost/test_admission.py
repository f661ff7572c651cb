"""Both webhooks, behind the real API server."""

import pytest

from oarlock.testing import ApiError, eventually
from oarlock_cpu_boost.model.marks import MARK
from tests.support.cpu_boost.admission_cases import KEEPING_LIMITS, REMOVING_LIMITS
from tests.support.cpu_boost.builders import (
    boost,
    container,
    cpu_of,
    marks_of,
    owner_of,
    percent,
    pod,
)
from tests.support.cpu_boost.namespace import (
    BOOSTED,
    GATED,
    KIND,
    NAME,
    ORIGINAL,
    in_parallel,
    resources,
    starting,
    temporary_namespaces,
)


def check(ns, name, case):
    """The pod is admitted as the case says, keeps its class, and ends as it would have begun."""
    wanted = case.pod | {"spec": case.pod["spec"] | GATED}
    for constraint in case.constraints:
        ns.add_constraint(constraint)
    plain = ns.create(wanted, dry_run=True)
    ns.add_boost(case.boost)
    admitted = ns.create(wanted)
    assert cpu_of(admitted) == case.cpu, name
    assert case.warning in "\n".join(ns.api.warnings), name
    assert bool(marks_of(admitted)) == case.marked, name
    assert admitted["status"]["qosClass"] == plain["status"]["qosClass"], name
    ns.api.delete(KIND, "web", ns.name)
    ns.wait_reverted(cpu=cpu_of(plain))
    assert resources(ns.pod()) == resources(plain), name


def check_all(sandbox, cases):
    with temporary_namespaces(sandbox, len(cases)) as made:
        in_parallel(lambda pair: check(pair[0], *pair[1]), zip(made, cases.items(), strict=True))


def test_every_situation_keeping_limits(sandbox):
    check_all(sandbox, KEEPING_LIMITS)


@pytest.mark.slow
def test_every_situation_removing_limits(sandbox):
    with sandbox.changed(NAME, env={"REMOVE_LIMITS": "true"}):
        check_all(sandbox, REMOVING_LIMITS)


def test_a_pod_older_than_the_boost_runs_unboosted(sandbox, ns):
    ns.create(starting())
    ns.add_boost(boost())
    assert not sandbox.trigger(NAME, ns.key()).changed
    assert (cpu_of(ns.pod()), marks_of(ns.pod())) == (ORIGINAL, None)


def test_the_next_pod_gets_an_edited_percentage_and_earlier_ones_keep_theirs(ns):
    ns.add_boost(boost())
    ns.create(starting())
    ns.edit_boost({"spec": {"resourcePolicy": {"containerPolicies": [percent(100)]}}})
    assert cpu_of(ns.create(starting(name="next"))) == "1/2"
    assert ns.is_boosted()


def test_boosts_never_stack(ns):
    ns.add_boost(boost(name="a"))
    ns.add_boost(boost(percent(100), name="b"))
    admitted = ns.create(pod(), dry_run=True)
    assert (owner_of(admitted), cpu_of(admitted)) == ("a", BOOSTED)


def test_a_pod_with_no_labels_is_boosted_by_an_empty_selector(ns):
    ns.add_boost(boost(selector={}))
    assert cpu_of(ns.create(pod(labels={}), dry_run=True)) == BOOSTED


def test_a_copy_is_not_boosted_twice_and_is_reverted(ns):
    ns.add_boost(boost())
    first = ns.create(starting())
    labels, annotations = (
        first["metadata"]["labels"],
        {MARK: first["metadata"]["annotations"][MARK]},
    )
    copy = ns.create(pod(container(BOOSTED), name="copy", labels=labels, annotations=annotations))
    assert (cpu_of(copy), marks_of(copy)) == (BOOSTED, marks_of(first))
    ns.wait_reverted("copy")


def test_a_pod_with_a_broken_annotation_is_admitted_as_it_is(ns):
    ns.add_boost(boost())
    admitted = ns.create(pod(annotations={MARK: "{oops"}), dry_run=True)
    assert cpu_of(admitted) == ORIGINAL
    assert "unreadable" in ns.api.warnings[0]


def test_a_paused_boost_boosts_no_new_pod_but_lets_its_pods_go(ns):
    ns.add_boost(boost())
    ns.create(starting())
    ns.api.patch(KIND, "web", ns.name, {"metadata": {"annotations": {"oarlock.dev/paused": ""}}})
    eventually(lambda: cpu_of(ns.create(pod(name="next"), dry_run=True)) == ORIGINAL)
    ns.make_ready()
    ns.wait_reverted()


def test_all_faults_of_a_boost_come_in_one_error(ns):
    selector = {"matchExpressions": [{"key": "app", "operator": "Like"}]}
    bad = boost(percent(1, "(?<=a)b"), {"containerName": "app"}, duration={}, selector=selector)
    bad["metadata"]["name"] = "n" * 64
    with pytest.raises(ApiError) as refusal:
        ns.create(bad)
    assert (refusal.value.code, refusal.value.reason) == (422, "Invalid")
    for field in ("metadata.name", "selector", "[0].matchContainers", "[1]: ", "durationPolicy"):
        assert field in refusal.value.message


def test_a_misplaced_selector_and_other_slips_are_warned_of(ns):
    by_name = {"containerName": "app", "percentageIncrease": {"value": 1}}
    slipped = boost(by_name, duration={"podCondition": {"type": "Ready"}})
    slipped["spec"]["selector"] = slipped.pop("selector")
    ns.create(slipped, dry_run=True)
    warnings = "\n".join(ns.api.warnings)
    for words in ("every pod in the namespace", "incomplete", "[0].containerName is deprecated"):
        assert words in warnings
