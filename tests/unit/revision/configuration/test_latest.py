"""A Configuration's Revisions and status, over whole reconciles."""

import pytest

from oarlock import ApiError
from oarlock.objects import annotations, controller_of, labels
from oarlock_revision.decide.configuration.record import ConfigurationRecord
from oarlock_revision.model.names import CONFIGURATION, KNATIVE_SERVICE, REVISION
from tests.support.revision.builders import revision
from tests.support.revision.configurations import (
    KEY,
    Bench,
    OnlyConfigurations,
    configuration,
    route,
    template,
)

S = "serving.knative.dev/"
R1, R2, R3, R4 = (f"web-0000{number}" for number in range(1, 5))


@pytest.fixture
def bench():
    return Bench(route())


def test_a_revision_has_the_template_and_says_where_it_came_from(bench):
    given = template(labels={"team": "a"}, annotations={"note": "b"})
    of_service = {S + "service": "web", S + "serviceUID": "u"}
    bench.apply(configuration(given, labels=of_service | {"not": "inherited"}))
    made, uid = bench.get(R1), bench.get()["metadata"]["uid"]
    assert made["spec"] == given["spec"]
    assert controller_of(made)["uid"] == uid
    assert labels(made) == of_service | {
        "team": "a",
        S + "configuration": "web",
        S + "configurationUID": uid,
        S + "configurationGeneration": "1",
        S + "routingState": "active",
    }
    wanted = {"note": "b", S + "routes": "web", S + "routingStateModified": "2026-01-01T00:00:00Z"}
    assert annotations(made).items() >= wanted.items()
    assert (bench.latest(), bench.ready()) == ((R1, None), "Unknown/Deploying")

    bench.report(R1, "True")
    assert (bench.latest(), bench.ready()) == ((R1, R1), "True")
    assert bench.events() == ["Created", "ConfigurationReady", "LatestReadyUpdate"]
    bench.h.check()


def test_a_failed_release_is_quoted_and_leaves_the_latest_ready(bench):
    bench.release(1)
    bench.edit(2)
    bench.report(R2, "False", "ExitCode1", "it crashed")
    bench.report(R2, "False", "ExitCode1", "it crashed again")
    assert (bench.latest(), bench.ready()) == ((R2, R1), "False/RevisionFailed")
    assert bench.message() == f"the Revision {R2} has failed: it crashed again (ExitCode1)"
    assert bench.events()[3:] == ["Created", "LatestCreatedFailed"]
    assert bench.active() == [R1, R2], "the failure must stay visible"


def test_the_latest_ready_does_not_fall_back_when_it_falters(bench):
    bench.release(1)
    bench.release(2)
    bench.report(R2, "Unknown", "Updating")
    assert (bench.latest(), bench.ready()) == ((R2, R2), "True")
    bench.report(R2, "False", "ExitCode1")
    assert (bench.latest(), bench.ready()) == ((R2, R2), "False/RevisionFailed")
    assert bench.events()[-1] == "LatestReadyFailed"
    bench.edit(3)
    bench.delete(REVISION, R2)
    assert bench.latest() == (R3, R2)


def test_a_slow_good_template_wins_though_a_bad_one_follows(bench):
    bench.release(1)
    bench.edit(2)
    bench.edit(3)
    bench.report(R3, "False", "ExitCode1")
    assert bench.active() == [R1, R2, R3]
    bench.report(R2, "True")
    assert (bench.latest(), bench.active()) == ((R3, R2), [R2, R3])
    bench.h.check()


def test_the_latest_is_made_again_and_proves_itself_again():
    bench = Bench()
    bench.release(1)
    bench.delete(REVISION, R1)
    assert (bench.active(), bench.ready()) == ([R1], "Unknown/Deploying")


def test_a_refused_template_makes_no_revision_and_undoing_it_needs_none(bench):
    bench.release(1)
    bench.edit(2, timeoutSeconds=9999)
    assert (bench.latest(), bench.ready()) == ((R1, R1), "False/InvalidSpec")
    assert bench.message().startswith("spec.template.spec.timeoutSeconds: must be from 0 to 600")
    assert bench.get()["status"]["observedGeneration"] == 2
    assert [item.problem for item in bench.h.attention] == [
        f"not Ready: {bench.message()} (InvalidSpec)"
    ]
    assert bench.events()[-1] == "CreationFailed"

    bench.edit(1, timeoutSeconds=300)
    assert (bench.states(), bench.ready()) == ({R1: "active"}, "True")
    assert not bench.h.attention


class UnderAQuota(OnlyConfigurations):
    is_full = True

    async def reconcile(self, ctx):
        async def refuse(*_, **__):
            raise ApiError(403, {"message": "exceeded quota"})

        if self.is_full:
            ctx.create = refuse
        return await super().reconcile(ctx)


def test_a_refused_revision_is_made_soon_after_its_quota_is_raised():
    bench = Bench(controller=UnderAQuota)
    bench.h.apply(configuration())
    bench.h.advance("25m", failing_ok=True)
    assert (bench.ready(), bench.events()) == ("False/RevisionFailed", ["CreationFailed"])
    assert "exceeded quota" in bench.h.attention[0].problem
    bench.h.controller.is_full = False
    bench.h.advance("30s", failing_ok=True)
    assert bench.active() == [R1]


def test_it_reports_a_failed_revision_once_its_service_is_gone(bench):
    bench.apply(configuration(labels={S + "service": "web", S + "serviceUID": "u"}))
    bench.give_to_a_service()
    bench.report(R1, "False", "ExitCode1", "it crashed")
    assert not bench.h.attention
    bench.delete(KNATIVE_SERVICE, "web", propagation="Orphan")
    problems = [item.problem for item in bench.h.attention]
    assert problems == [f"{R1} is not Ready: it crashed (ExitCode1)"]


def test_an_own_name_must_change_with_its_template(bench):
    bench.release(1, name="web-blue")
    bench.edit(1, name="web-blue", timeoutSeconds=300)
    assert bench.ready() == "True"
    for change in ({"version": 2}, {"labels": {"team": "a"}}):
        bench.edit(name="web-blue", **change)
        assert (bench.latest(), bench.ready()) == (("web-blue",) * 2, "False/RevisionFailed")
        assert bench.message().endswith("change spec.template.metadata.name too")
        assert ConfigurationRecord.of(bench.get()).name_taken
    bench.edit(1, name="web-blue")
    assert bench.ready() == "True"
    assert not ConfigurationRecord.of(bench.get()).name_taken


def test_an_earlier_name_with_an_equal_spec_rolls_back_and_stays_rolled_back(bench):
    bench.release(1)
    bench.release(2)
    bench.edit(3, name=R1)
    assert (bench.latest(), bench.ready()) == ((R2, R2), "False/RevisionFailed")
    bench.edit(1, name=R1, timeoutSeconds=300, annotations={"stamp": "later"})
    assert (bench.latest(), bench.ready(), bench.active()) == ((R1, R1), "True", [R1])

    bench.edit(5)
    assert bench.latest() == ("web-00005", R1), "the Revision that was rolled back came back"


def test_a_rollback_by_name_stops_a_release_that_is_under_way(bench):
    bench.release(1)
    bench.edit(2)
    bench.edit(1, name=R1)
    assert bench.active() == [R1]
    bench.edit(4)
    bench.report(R2, "True")
    assert bench.latest() == (R4, R1)


def test_a_revision_that_knative_made_is_compared_by_its_defaulted_spec(bench):
    bench.release(1)
    bench.release(2)
    as_knatives = {
        "metadata": {"annotations": {"oarlock.dev/template-spec-hash": None}},
        "spec": {"timeoutSeconds": 300, "containerConcurrency": 0},
    }
    bench.patch(REVISION, R1, as_knatives)
    bench.patch(CONFIGURATION, "web", {"status": {"annotations": None}})
    bench.edit(1, name=R1)
    assert (bench.latest(), bench.ready()) == ((R1, R1), "True")


@pytest.mark.parametrize("name", [None, "web-blue"], ids=["generated", "own"])
def test_a_name_that_another_has_is_a_conflict_until_it_is_free(bench, name):
    bench.release(1)
    bench.apply(revision(name or R2))
    theirs = bench.get(name or R2)
    bench.edit(2, name=name)
    assert (bench.latest(), bench.ready()) == ((R1, R1), "False/RevisionFailed")
    assert bench.get(name or R2) == theirs

    bench.delete(REVISION, name or R2)
    bench.edit(3)
    assert bench.active() == sorted([R1, R3, name or R2])


def test_an_own_name_that_a_later_generation_would_get_is_a_conflict_then(bench):
    bench.release(1, name=R2)
    bench.edit(2)
    assert (bench.latest(), bench.ready()) == ((R2, R2), "False/RevisionFailed")


def test_a_namesake_waits_for_the_revisions_of_the_deleted_configuration(bench):
    bench.release(1)
    bench.patch(REVISION, R1, {"metadata": {"finalizers": ["example.com/hold"]}})
    bench.delete(CONFIGURATION, "web")
    bench.edit(2)
    assert (bench.latest(), bench.ready()) == ((None, None), "Unknown/Deploying")
    bench.patch(REVISION, R1, {"metadata": {"finalizers": None}})
    assert bench.get(R1)["spec"] == template(2)["spec"]


def test_a_preview_and_a_pause_write_nothing(bench):
    bench.h.apply(configuration())
    preview = bench.h.reconcile(KEY, dry_run=True)
    assert [write.verb for write in preview.writes] == ["create", "patch"]
    bench.patch(CONFIGURATION, "web", {"metadata": {"annotations": {"oarlock.dev/paused": "x"}}})
    assert (bench.states(), bench.get().get("status")) == ({}, None)
