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
    resources,
    spaces,
    starting,
    together,
)


def check(space, name, case):
    """The pod is admitted as the case says, keeps its class, and ends as it would have begun."""
    wanted = case.pod | {"spec": case.pod["spec"] | GATED}
    for bound in case.around:
        space.add_bound(bound)
    plain = space.create(wanted, dry_run=True)
    space.add_boost(case.boost)
    admitted = space.create(wanted)
    assert cpu_of(admitted) == case.cpu, name
    assert case.warning in "\n".join(space.api.warnings), name
    assert bool(marks_of(admitted)) == case.marked, name
    assert admitted["status"]["qosClass"] == plain["status"]["qosClass"], name
    space.api.delete(KIND, "web", space.name)
    space.wait_reverted(cpu=cpu_of(plain))
    assert resources(space.pod()) == resources(plain), name


def check_all(sandbox, cases):
    with spaces(sandbox, len(cases)) as made:
        together(lambda pair: check(pair[0], *pair[1]), zip(made, cases.items(), strict=True))


def test_every_situation_keeping_limits(sandbox):
    check_all(sandbox, KEEPING_LIMITS)


@pytest.mark.slow
def test_every_situation_removing_limits(sandbox):
    with sandbox.changed(NAME, env={"REMOVE_LIMITS": "true"}):
        check_all(sandbox, REMOVING_LIMITS)


def test_a_pod_older_than_the_boost_runs_unboosted(sandbox, space):
    space.create(starting())
    space.add_boost(boost())
    assert not sandbox.trigger(NAME, space.key()).changed
    assert (cpu_of(space.pod()), marks_of(space.pod())) == (ORIGINAL, None)


def test_the_next_pod_gets_an_edited_percentage_and_earlier_ones_keep_theirs(space):
    space.add_boost(boost())
    space.create(starting())
    space.edit_boost({"spec": {"resourcePolicy": {"containerPolicies": [percent(100)]}}})
    assert cpu_of(space.create(starting(name="next"))) == "1/2"
    assert space.is_boosted()


def test_boosts_never_stack(space):
    space.add_boost(boost(name="a"))
    space.add_boost(boost(percent(100), name="b"))
    admitted = space.create(pod(), dry_run=True)
    assert (owner_of(admitted), cpu_of(admitted)) == ("a", BOOSTED)


def test_a_pod_with_no_labels_is_boosted_by_an_empty_selector(space):
    space.add_boost(boost(selector={}))
    assert cpu_of(space.create(pod(labels={}), dry_run=True)) == BOOSTED


def test_a_copy_is_not_boosted_twice_and_is_reverted(space):
    space.add_boost(boost())
    first = space.create(starting())
    labels, annotations = (
        first["metadata"]["labels"],
        {MARK: first["metadata"]["annotations"][MARK]},
    )
    copy = space.create(
        pod(container(BOOSTED), name="copy", labels=labels, annotations=annotations)
    )
    assert (cpu_of(copy), marks_of(copy)) == (BOOSTED, marks_of(first))
    space.wait_reverted("copy")


def test_a_pod_with_a_broken_annotation_is_admitted_as_it_is(space):
    space.add_boost(boost())
    admitted = space.create(pod(annotations={MARK: "{oops"}), dry_run=True)
    assert cpu_of(admitted) == ORIGINAL
    assert "unreadable" in space.api.warnings[0]


def test_a_paused_boost_boosts_no_new_pod_but_lets_its_pods_go(space):
    space.add_boost(boost())
    space.create(starting())
    space.api.patch(
        KIND, "web", space.name, {"metadata": {"annotations": {"oarlock.dev/paused": ""}}}
    )
    eventually(lambda: cpu_of(space.create(pod(name="next"), dry_run=True)) == ORIGINAL)
    space.make_ready()
    space.wait_reverted()


def test_all_faults_of_a_boost_come_in_one_error(space):
    selector = {"matchExpressions": [{"key": "app", "operator": "Like"}]}
    bad = boost(percent(1, "(?<=a)b"), {"containerName": "app"}, duration={}, selector=selector)
    bad["metadata"]["name"] = "n" * 64
    with pytest.raises(ApiError) as refusal:
        space.create(bad)
    assert (refusal.value.code, refusal.value.reason) == (422, "Invalid")
    for field in ("metadata.name", "selector", "[0].matchContainers", "[1]: ", "durationPolicy"):
        assert field in refusal.value.message


def test_a_misplaced_selector_and_other_slips_are_warned_of(space):
    by_name = {"containerName": "app", "percentageIncrease": {"value": 1}}
    slipped = boost(by_name, duration={"podCondition": {"type": "Ready"}})
    slipped["spec"]["selector"] = slipped.pop("selector")
    space.create(slipped, dry_run=True)
    warnings = "\n".join(space.api.warnings)
    for words in ("every pod in the namespace", "incomplete", "[0].containerName is deprecated"):
        assert words in warnings
