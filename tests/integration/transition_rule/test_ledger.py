"""The ledger among other writers of the rule set, and from the first release."""

import json
import time

import pytest

from oarlock.objects import annotations
from oarlock.testing import eventually
from oarlock_transition_rule.model.names import LEDGER_ANNOTATION, detail_annotation
from tests.support.transition_rule.builders import PRE, budget, rule_set
from tests.support.transition_rule.space import KIND, NAME, refusal

PAUSED = "oarlock.dev/paused"


@pytest.fixture
def export(guarded):
    """From when `a` had the slot. Now `b` has it."""
    guarded.add_pods("a", "b")
    guarded.add_rules(rule_set(budget(1), guard="eviction"))
    assert guarded.request("a", "old", ttl={"seconds": 3600}).in_stage_and_passed
    saved = guarded.export()
    guarded.release("old")
    assert guarded.request("b", ttl={"seconds": 3600}).in_stage_and_passed
    return saved


def test_no_other_writer_loses_a_grant(sandbox, guarded, export):
    def kubectl(*arguments):
        return sandbox.kubectl(*arguments, "-n", guarded.name, "-f-", input=json.dumps(export))

    def replace_from_the_manifest():
        manifest = rule_set(budget(1), guard="eviction")
        version = guarded.rule_set()["metadata"]["resourceVersion"]
        manifest["metadata"] |= {"namespace": guarded.name, "resourceVersion": version}
        return guarded.api.replace(manifest)

    ledger = guarded.ledger()
    for overwrite in (
        lambda: guarded.annotate("db", {LEDGER_ANNOTATION: "{}"}, KIND),
        lambda: guarded.annotate("db", {LEDGER_ANNOTATION: "{oops"}, KIND),
        lambda: guarded.annotate("db", {LEDGER_ANNOTATION: None}, KIND),
        lambda: kubectl("apply"),
        lambda: kubectl("apply", "--server-side", "--force-conflicts"),
        lambda: eventually(replace_from_the_manifest),
    ):
        overwrite()
        assert guarded.ledger() == ledger
        assert "rule budget" in refusal(guarded.evict, "a", dryRun=["All"]).message
    assert "leave it out of your manifests" in kubectl("apply").stderr
    assert guarded.release() == ["db"]


def test_a_paused_rule_set_refuses_an_old_ledger(guarded, export):
    guarded.annotate("db", {PAUSED: "an audit"}, KIND)
    ledger = guarded.ledger()
    assert "this would change the ledger" in refusal(guarded.api.apply, export).message
    assert guarded.ledger() == ledger


def test_a_rule_set_made_from_an_export_starts_with_no_grants(guarded, export):
    export["metadata"]["name"] = "copy"
    assert LEDGER_ANNOTATION not in annotations(guarded.create(export))


def test_the_first_releases_ledger_and_annotations_carry_on(sandbox, space):
    space.add_workload("StatefulSet", "s", 3)
    space.add_rules(rule_set(budget(1)))
    space.annotate("db", {PAUSED: "an upgrade"}, KIND)
    now, owner = int(time.time()), space.get("StatefulSet", "s")["metadata"]["uid"]
    ledger = (
        f'{{"entries":[{{"uid":"{space.uid("s-2")}","since":{now},'
        f'"requests":{{"job":{now + 3600}}},"passes":{{"budget":"slot"}},"held":{now}}},'
        f'{{"uid":"{space.uid("s-0")}","since":{now},"marks":["02cb5478"]}}],'
        f'"workloads":[{{"kind":"StatefulSet","name":"s","uid":"{owner}"}}]}}'
    )
    verdicts = {
        "s-0": '{"stage":"PreCheck","passed":false,"rejectInfo":[{"ruleName":"budget","reason":'
        '"1 of 3 pods are down, missing or granted, and at most 1 may be"}]}',
        "s-1": '{"stage":"Unknown","passed":true}',
        "s-2": '{"stage":"PreCheck","passed":true}',
    }
    sandbox.trigger(NAME, space.key())
    space.write_ledger(ledger)
    space.label("s-0", {PRE: "1"})
    for name, text in verdicts.items():
        space.annotate(name, {detail_annotation("db"): text})

    space.annotate("db", {PAUSED: None}, KIND)
    eventually(lambda: len(space.rule_set()["status"]["details"]) == 2)
    eventually(lambda: not sandbox.trigger(NAME, space.key()).changed)
    assert annotations(space.rule_set())[LEDGER_ANNOTATION] == ledger
    for name, text in verdicts.items():
        assert annotations(space.get("Pod", name))[detail_annotation("db")] == text
    assert space.check("s-2").expires_at.seconds == now + 3600
    assert space.release() == ["db"]
    space.wait_passed("s-0")
