"""Defaulting and validation of rule sets."""

from tests.support.transition_rule.builders import INVALID_SELECTOR, budget, rule_set, webhook
from tests.support.transition_rule.space import KIND, refusal


def test_defaults_are_stored_and_no_url_is_dialled(space, server):
    url = server.serve({})
    ignoring = webhook(url, name="ignoring", poll={"intervalSeconds": 9})
    ignoring["webhook"]["failurePolicy"] = "Ignore"
    first, second = space.create(rule_set(webhook(url), ignoring))["spec"]["rules"]
    assert first["webhook"] == {"clientConfig": {"url": url}, "failurePolicy": "Fail"}
    assert second["webhook"]["failurePolicy"] == "Ignore"
    poll = {"url": f"{url}/poll", "intervalSeconds": 9, "timeoutSeconds": 60}
    assert second["webhook"]["clientConfig"]["poll"] == poll
    assert not server.calls()


def test_a_refusal_names_every_faulty_field(space):
    rules = budget(), budget(1), webhook("ftp://127.0.0.1")
    error = refusal(space.create, rule_set(*rules, name="n" * 64, selector=INVALID_SELECTOR))
    assert error.code == 422
    for field in (
        "metadata.name",
        "spec.selector",
        "spec.rules[0].availablePolicy",
        "spec.rules[1].name",
        "spec.rules[2].webhook.clientConfig.url",
    ):
        assert f"{field}: " in error.message


def test_updates_are_validated_too(space):
    space.add_rules(rule_set(budget(1)))
    no_selector = refusal(space.patch, KIND, "db", {"spec": {"selector": None}})
    assert "spec.selector: is required" in no_selector.message
    misspelt = refusal(space.annotate, "db", {"oarlock.dev/guard": "evict"}, KIND)
    assert "must be `eviction`, `delete` or `eviction,delete`, not 'evict'" in misspelt.message


def test_a_rule_that_protects_nothing_draws_a_warning_and_an_event(space):
    space.create(rule_set(budget(1, stage="Precheck")))
    (warning,) = space.api.warnings
    assert warning.startswith("spec.rules[0].stage: 'Precheck' is no stage")
    event = space.wait_event("IneffectiveRule")
    assert (event["type"], event["message"]) == ("Warning", warning)
