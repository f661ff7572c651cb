"""What controllers report as needing attention, seen through the harness."""

from datetime import datetime, timedelta
from pathlib import Path

import pytest

from oarlock import CONFIG_MAP, POD, Attention, Controller, Key, Retry, Root, Terminal, limits
from oarlock.errors import InvalidInput
from oarlock.objects import labels
from oarlock.testing import Harness
from oarlock_cpu_boost.controller import CpuBoostController
from oarlock_cpu_boost.model.cpu import Amounts
from oarlock_cpu_boost.model.marks import MARK, Marks
from oarlock_revision.controller import RevisionController
from oarlock_transition_rule.controller import TransitionRuleController
from tests.support.harness.objects import config_map, pod
from tests.support.revision.builders import STATE, revision
from tests.support.transition_rule import builders as rules

COMPONENTS = Path(__file__).parents[4] / "deploy/chart/components"
KEY = Key("default", CONFIG_MAP, "a")
PAUSED = {"metadata": {"annotations": {"oarlock.dev/paused": "true"}}}


class Reporter(Controller):
    """Does what its ConfigMap says."""

    name = "reporter"
    main_kind = CONFIG_MAP
    roots = (Root(CONFIG_MAP),)
    trouble = ()

    async def reconcile(self, ctx):
        data = (await ctx.object() or {}).get("data", {})
        if data.get("end") == "early":
            raise Retry("cannot look")
        grace = timedelta(minutes=int(data.get("grace", 0)))
        ctx.report(*(Attention(word, grace=grace) for word in data.get("wrong", "").split()))
        if data.get("end") == "terminal":
            raise Terminal("give up")
        if data.get("end") == "retry":
            raise Retry("something else failed")

    async def needs_attention(self):
        return self.trouble


def problems(h):
    return [item.problem for item in h.attention]


def set_data(h, **data):
    h.patch("ConfigMap", "a", "default", {"data": data})
    h.converge(failing_ok=True)


@pytest.fixture
def h():
    with Harness(Reporter, objects=[config_map("a", {"wrong": "expired"})]) as harness:
        harness.converge()
        yield harness


def test_an_item_gets_the_key_a_time_and_a_command_and_keeps_that_time(h):
    began = h.now
    assert h.runs[0].attention == [Attention("expired")]
    h.advance("1h")
    set_data(h, wrong="revoked")
    assert h.attention == [Attention("revoked", KEY, began, ("oarlock", "why", str(KEY)))]


@pytest.mark.parametrize(
    ("data", "shown"),
    [
        pytest.param({"wrong": ""}, [], id="mended"),
        pytest.param({"wrong": "", "end": "early"}, ["expired"], id="a retry could not look"),
        pytest.param({"wrong": "", "end": "retry"}, [], id="a retry looked, and it is mended"),
        pytest.param({"wrong": "worse", "end": "terminal"}, ["worse"], id="a failure reports"),
        pytest.param({"wrong": "", "end": "terminal"}, [], id="a failure has nothing to report"),
    ],
)
def test_the_next_reconcile_decides_what_is_shown(h, data, shown):
    set_data(h, **data)
    assert problems(h) == shown


def test_it_comes_back_after_a_restart_and_goes_with_its_object(h):
    h.restart()
    h.converge()
    assert problems(h) == ["expired"]
    h.delete("ConfigMap", "a")
    h.converge()
    assert h.attention == []


def test_a_preview_changes_nothing_and_a_paused_run_reports(h):
    h.patch("ConfigMap", "a", "default", {"data": {"wrong": "revoked"}, **PAUSED})
    assert h.reconcile(KEY, dry_run=True).attention == [Attention("revoked")]
    assert problems(h) == ["expired"]
    assert h.converge()[0].dry_run
    assert problems(h) == ["revoked"]


@pytest.mark.parametrize("number", [1, 1000])
def test_a_grace_ends_with_no_further_run_and_a_flood_is_counted(h, number):
    set_data(h, wrong="x " * number, grace="5")
    assert h.advance("299s") == []
    assert h.attention == []
    assert h.advance("1s") == []
    counted = ["x"] * (limits.ATTENTION_ITEMS - 1) + ["951 more things are reported"]
    assert problems(h) == (["x"] if number == 1 else counted)


def test_the_services_own_items_come_last(h):
    h.controller.trouble = [Attention("it is full", "the disk")]
    assert h.attention[1:] == [Attention("it is full", "the disk", None, ("oarlock", "doctor"))]


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"command": "kubectl get pods"}, "list of words"),
        ({"command": ["oarlock", "why", KEY]}, "list of words"),
        ({"since": datetime.fromisoformat("2026-01-01")}, "time zone"),
    ],
)
def test_an_authors_slip_is_named(fields, words):
    with pytest.raises(InvalidInput, match=words):
        Attention("x", **fields)


# Revisions


def revisions(**annotations):
    objects = [COMPONENTS / "revision/crd.yaml", revision(annotations=annotations)]
    h = Harness(RevisionController, objects=objects, settings={"digest-resolution": "none"})
    h.converge()
    return h


def add_waiting_pod(h, reason, **status):
    template = h.list("Deployment")[0]["spec"]["template"]
    waiting = pod("web-1", labels(template), ready=False)
    state = {"name": "app", "ready": False, "state": {"waiting": {"reason": reason}}}
    waiting["status"]["containerStatuses"] = [state | status]
    h.apply(waiting)
    h.converge()


CRASHED = {"lastState": {"terminated": {"exitCode": 137, "reason": "OOMKilled"}}}


@pytest.mark.parametrize(
    ("reason", "status", "seconds", "words"),
    [
        ("CrashLoopBackOff", CRASHED, 0, "keeps exiting with code 137: OOMKilled"),
        ("ImagePullBackOff", {}, 30, "ImagePullBackOff"),
        ("ContainerCreating", {}, 600, "ContainerCreating"),
    ],
)
def test_the_worse_a_revisions_sign_the_sooner_it_is_shown(reason, status, seconds, words):
    with revisions() as h:
        add_waiting_pod(h, reason, **status)
        if seconds:
            h.advance(f"{seconds - 1}s")
            assert h.attention == []
            h.advance("1s")
        [item] = h.attention
        assert (item.about.name, item.since) == ("web", h.now - timedelta(seconds=seconds))
        assert item.problem.startswith("not Ready: ")
        assert words in item.problem

        h.patch("Revision", "web", "default", {"metadata": {"annotations": {STATE: "Retired"}}})
        h.converge()
        assert h.attention == []


def test_time_in_reserve_is_no_trouble_and_does_not_count_against_the_rollout():
    with revisions(**{STATE: "Reserve"}) as h:
        h.advance("1h")
        assert h.attention == []
        h.patch("Revision", "web", "default", {"metadata": {"annotations": {STATE: "Active"}}})
        h.advance("1m")
        assert h.attention == []


def test_a_paused_revision_is_reported_as_it_is_and_not_as_its_status_says():
    with revisions() as h:
        h.patch("Revision", "web", "default", PAUSED)
        add_waiting_pod(h, "CrashLoopBackOff", **CRASHED)
        assert "keeps exiting" in problems(h)[0]
        assert "keeps exiting" not in str(h.get("Revision", "web")["status"])


# Boosts


def boosts():
    return Harness(CpuBoostController, objects=[COMPONENTS / "cpu-boost/crd.yaml"])


def test_a_boost_whose_marks_are_unreadable():
    with boosts() as h:
        h.apply(pod("web", {MARK: "gone"}, {MARK: "{oops"}))
        h.converge()
        [item] = h.attention
        assert item.about == Key("default", POD, "web")
        assert item.problem.startswith("its CPU boost cannot be reverted: the annotation")


def test_a_revert_that_the_node_does_not_apply_is_shown_until_it_does():
    def running_with(cpu):
        resources = {"requests": {"cpu": cpu}}
        return [{"name": "app", "state": {"running": {}}, "resources": resources}]

    with boosts() as h:
        boosted = pod(
            "web", {MARK: "gone"}, {MARK: Marks(h.now, {"app": Amounts(100, None)}).encode()}
        )
        boosted["spec"]["containers"][0]["resources"] = {"requests": {"cpu": "200m"}}
        boosted["status"]["containerStatuses"] = running_with("200m")
        h.apply(boosted)
        h.advance("1s")
        assert MARK not in labels(h.get("Pod", "web"))
        assert h.attention == []

        h.advance("30s")
        assert "its node has not applied its CPU" in problems(h)[0]
        assert len(h.advance("3h")) <= 3
        assert len(problems(h)) == 1
        assert [event.reason for event in h.events].count("BoostRevertNotApplied") == 1

        h.patch("Pod", "web", "default", {"status": {"containerStatuses": running_with("100m")}})
        h.converge()
        assert h.attention == []
        h.advance("1h")
        assert h.advance("1d") == []


# Transition rules


@pytest.mark.parametrize("observe_only", [False, True])
def test_pods_that_wait_long_are_one_item_and_the_slot_that_they_wait_for_another(observe_only):
    staged = [pod(name, rules.SELECTED | {rules.PRE: "1"}) for name in "abc"]
    objects = [COMPONENTS / "transition-rule/crd.yaml", rules.rule_set(rules.budget(1)), *staged]
    settings = {"observe-only": observe_only}
    with Harness(TransitionRuleController, objects=objects, settings=settings) as h:
        h.advance("599s")
        assert h.attention == []
        h.advance("1s")
        if observe_only:
            assert h.attention == []
            return
        waiting, holding = h.attention
        assert (waiting.about.name, holding.about.name) == ("b", "a")
        assert "held by the PodTransitionRule db, rule budget, with 1 more pod" in waiting.problem
        assert waiting.problem.endswith("a holds a slot")
        assert holding.problem.startswith("it keeps a slot of the PodTransitionRule db")

        h.patch("Pod", "a", "default", {"metadata": {"labels": {rules.PRE: None}}})
        h.converge()
        assert [item.about.name for item in h.attention] == ["c"]
