"""What a large rule set, many callers or hostile text may cost."""

import pytest

from oarlock.errors import InvalidInput
from oarlock_transition_rule.approval.protocol import parse_url
from oarlock_transition_rule.decide.status import may_lack_targets, pod_details
from oarlock_transition_rule.model.approvals import CallResult
from oarlock_transition_rule.model.encoding import json_size
from oarlock_transition_rule.model.skips import _parse_skips
from oarlock_transition_rule.validation import MOST_TERMS, problems
from tests.support.transition_rule.builders import budget, label_check, rule_set, skipping, webhook
from tests.support.transition_rule.simulation import Simulation

MANY = [f"p{number:02}" for number in range(40)]


def shown(sim):
    return pod_details(sim.plan, sim.extensions.stage_names)


def test_the_status_is_bounded_and_keeps_the_holders():
    names = [f"{number:0253}" for number in range(5000)]
    sim = Simulation(budget(1), label_check()).add(*names).add("z", labels={"safe": "yes"})
    assert sim.run() == ["z"]
    assert json_size(sim.status) < 768 << 10
    assert may_lack_targets(sim.status)
    assert len(shown(sim)) == len(sim.pods)


@pytest.mark.parametrize("change", ["readiness", "unreadable owners"])
def test_a_crowd_that_waits_for_a_slot_is_not_rewritten(change):
    sim = Simulation(budget(1)).add(*MANY).add("other", staged=False)
    sim.run()
    before, status = shown(sim), sim.status
    if change == "readiness":
        sim.set_ready("other", False)
    else:
        sim.owners_error = "the API server answered 500"
    sim.run()
    assert (shown(sim) == before, sim.status == status) == (True, False)


def test_a_crowd_that_waits_for_a_task_is_not_rewritten_with_its_progress():
    sim = Simulation(webhook(poll={})).add(*MANY)
    sim.run()
    before = shown(sim)
    sim.answer(CallResult("polling", "40% done", task_id="t"))
    assert shown(sim) == before
    assert sim.rejection("p00").endswith("40% done")


def test_a_skip_annotation_is_parsed_once_for_all_rules():
    checks = [label_check(name=f"r{number}") for number in range(50)]
    _parse_skips.cache_clear()
    Simulation(*checks).add("a", annotations=skipping(*(check["name"] for check in checks))).run()
    assert _parse_skips.cache_info().misses == 1


def test_admission_bounds_what_is_judged_for_every_pod():
    def fields(count):
        selector = {"matchLabels": {f"k{number}": "v" for number in range(count)}}
        return [field for field, _ in problems(rule_set(budget(1), selector=selector))]

    assert (fields(MOST_TERMS - 1), fields(MOST_TERMS)) == ([], ["spec"])


def test_a_host_too_long_for_dns_is_refused():
    with pytest.raises(InvalidInput):
        parse_url("http://" + "xn--bcher-kva." * 30 + "test/")
