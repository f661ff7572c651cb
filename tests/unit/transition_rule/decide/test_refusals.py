"""A refusal names who has the slots."""

from oarlock_transition_rule.api.verdicts import verdict_after_request
from tests.support.transition_rule.builders import budget, label_check
from tests.support.transition_rule.simulation import Simulation


def evict(sim, name):
    request = sim.eviction(name)
    sim.run(request)
    return verdict_after_request(sim.rule_set, sim.plan, request)


def test_the_names_follow_the_slot_and_the_status_does_not_change():
    sim = Simulation(budget(1)).add("kafka-0", "kafka-1", "kafka-2", owner="kafka", staged=False)
    sim.desired["kafka"] = 3
    full = "1 of 3 pods are down, missing or granted, and at most 1 may be"

    def names():
        lead, _, named = evict(sim, "kafka-1").message.partition(f"{full}: ")
        assert lead == "PodTransitionRule db, rule budget: "
        assert sim.rejection("kafka-1") == f"budget: {full}"
        return named

    assert evict(sim, "kafka-0").reason == "passed"
    assert names() == "kafka-0 holds a slot"
    sim.terminate("kafka-0")
    assert names() == "1 pod is missing from StatefulSet/kafka (kafka-0 is terminating)"
    del sim.pods["kafka-0"]
    assert names() == "1 pod is missing from StatefulSet/kafka"
    sim.add("kafka-0", owner="kafka", staged=False, ready=False)
    assert names() == "kafka-0 is not available"


def test_many_are_counted():
    sim = Simulation(budget(52)).add("a", "b").add("z", staged=False)
    sim.add(*(f"down-{number:02}" for number in range(50)), staged=False, ready=False)
    verdict = evict(sim, "z")
    assert verdict.reason.endswith(
        ": a and b hold slots; down-00, down-01, down-02 and 47 more are not available"
    )


def test_a_refusal_that_is_not_for_want_of_a_slot_names_nobody():
    sim = Simulation(budget(1), label_check()).add("a", labels={"safe": "yes"})
    assert evict(sim.add("b", staged=False), "b").reason == "the pod's labels do not match safe=yes"
    nobody = Simulation(budget(0)).add("a", staged=False)
    assert evict(nobody, "a").reason.endswith("at most 0 may be")
