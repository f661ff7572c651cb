"""When the label comes and goes, on a plain cluster."""

import pytest

from oarlock.keys import HPA
from oarlock.objects import condition, merge
from oarlock.testing import eventually
from oarlock.v1.controller_pb2 import OUTCOME_TERMINAL
from oarlock_hpa_marker.decide.label import MANAGER, UPSTREAM_MANAGER, owners
from tests.support.hpa_marker.builders import LABEL, hpa, label_of, reference, workload
from tests.support.hpa_marker.targets import ACCOUNT, DEPLOYMENT, NAME

BY_HAND = "labelled by someone else"


def test_the_label_comes_and_goes_with_the_hpa_and_nothing_else_changes(targets):
    targets.create(workload(labels={"team": "shop"}, replicas=2), workload("bystander"))
    before = targets.get()
    targets.create(hpa())
    targets.wait_label("true")
    targets.wait_summary("HorizontalPodAutoscaler web scales it")
    assert owners(targets.get(), LABEL) == {MANAGER}
    assert targets.get()["spec"] == before["spec"]

    targets.delete()
    targets.wait_label(None)
    targets.wait_summary("not labelled")
    after = targets.get()
    assert (after["metadata"]["labels"], after["spec"]) == ({"team": "shop"}, before["spec"])
    assert MANAGER not in [entry["manager"] for entry in after["metadata"]["managedFields"]]
    eventually(lambda: targets.patched() == ["web", "web"])


def test_marking_costs_the_api_server_one_write_and_no_read(targets):
    names = [f"web-{index:02}" for index in range(20)]
    targets.create(*map(workload, names), *map(hpa, names))
    for name in names:
        targets.wait_label("true", name)
        targets.wait_summary("scales it", name)
    eventually(lambda: sorted(request.name for request in targets.requests()) == names)
    assert {request.verb for request in targets.requests()} == {"patch"}


@pytest.mark.parametrize("kind", ["StatefulSet.apps", "ReplicaSet.apps", "ReplicationController"])
def test_every_built_in_scalable_kind(targets, kind):
    target = workload(kind=kind.removesuffix(".apps"))
    targets.create(workload(), target)
    targets.create(hpa(target=reference("web", target["kind"], target["apiVersion"])))
    targets.wait_label("true", kind=kind)
    assert label_of(targets.get()) is None
    targets.delete()
    targets.wait_label(None, kind=kind)


@pytest.mark.parametrize("value", ["false", "", "True"])
def test_another_value_is_overwritten(targets, value):
    targets.autoscaled(labels={LABEL: value})
    targets.delete()
    targets.wait_label(None)


def test_the_label_follows_the_reference(targets):
    targets.autoscaled()
    targets.create(workload("next"))
    targets.retarget(reference("next"))
    targets.wait_label("true", "next")
    targets.wait_label(None)


def test_the_version_in_a_reference_plays_no_part(sandbox, targets):
    targets.create(workload(), hpa(target=reference(api_version="apps/v1beta2")))
    targets.wait_label("true")
    for api_version in ("apps/v1", "apps/"):
        targets.retarget(reference(api_version=api_version))
        assert not sandbox.reconcile(NAME, f"{targets.namespace}/web").changed
    targets.autoscaled("later")  # so the gateway has seen the edits
    targets.wait_summary("scales it")
    eventually(lambda: targets.patched() == ["web", "later"])


def test_a_late_or_recreated_target_and_a_stripped_label_are_repaired(targets):
    targets.create(hpa())
    targets.wait_summary("does not exist")
    targets.create(workload())
    targets.wait_label("true")

    targets.delete(kind=DEPLOYMENT)
    targets.create(workload())
    targets.wait_label("true")

    for value in (None, "false"):
        targets.set_labels({LABEL: value})
        targets.wait_label("true")


def test_the_label_stays_until_the_last_of_two_hpas_goes(targets):
    targets.autoscaled()
    targets.create(hpa("second", reference()))
    targets.wait_summary("and 1 more scale it")
    targets.delete()
    targets.wait_summary("HorizontalPodAutoscaler second scales it")
    eventually(lambda: targets.patched() == ["web"])
    targets.delete("second")
    targets.wait_label(None)


def test_a_label_set_by_hand_is_never_written_and_outlives_an_hpa(targets):
    targets.create(workload(labels={LABEL: "true"}))
    targets.wait_summary(BY_HAND)
    targets.create(hpa())
    targets.wait_summary("scales it")
    targets.delete()
    targets.wait_summary(BY_HAND)
    assert (label_of(targets.get()), targets.patched()) == ("true", [])


def test_a_label_that_a_user_applied_after_ours_stays_too(targets):
    targets.autoscaled()
    targets.api.apply(workload(labels={LABEL: "true"}), targets.namespace, manager="gitops")
    targets.delete()
    targets.wait_summary(BY_HAND)
    assert owners(targets.get(), LABEL) == {"gitops"}


def test_a_label_from_the_first_release_is_kept_guarded_and_released(targets):
    targets.create(hpa())
    # The key and the manager are spelled out, since clusters hold them.
    labels = {"resourcetemplate.karmada.io/retain-replicas": "true"}
    paused = {"metadata": {"annotations": {"oarlock.dev/paused": "restoring"}}}
    targets.create(merge(workload(), paused))
    claim = {"apiVersion": "apps/v1", "kind": "Deployment"}
    claim["metadata"] = {"name": "web", "labels": labels}
    targets.api.apply(claim, targets.namespace, manager="oarlock-hpa-marker")
    resumed = {"metadata": {"annotations": {"oarlock.dev/paused": None}}}
    targets.api.patch("Deployment", "web", targets.namespace, resumed)

    targets.wait_summary("labelled: HorizontalPodAutoscaler web scales it")
    targets.guard("web", 2)
    assert targets.patched() == []
    targets.delete()
    targets.wait_label(None)


def test_upstreams_label_counts_as_ours_unless_a_user_shares_it(targets):
    for name in ("web", "shared"):
        targets.create(hpa(name))
        targets.api.apply(
            workload(name, labels={LABEL: "true"}), targets.namespace, manager=UPSTREAM_MANAGER
        )
    targets.api.apply(workload("shared", labels={LABEL: "true"}), targets.namespace)
    for name in ("web", "shared"):
        targets.wait_summary("scales it", name)
        assert targets.patched() == []
    targets.delete()
    targets.delete("shared")
    targets.wait_label(None)
    targets.wait_summary(BY_HAND, "shared")


@pytest.mark.parametrize(
    ("kind", "api_version", "words"),
    [
        ("Rollout", "missing.example.test/v1", "does not serve Rollout.missing.example.test"),
        ("Deployment", "extensions/v1beta1", "does not serve Deployment.extensions"),
        ("DaemonSet", "apps/v1", "DaemonSet.apps is not a namespaced kind with a scale"),
    ],
)
def test_a_kind_that_cannot_be_scaled_is_reported_and_retried_slowly(
    sandbox, targets, kind, api_version, words
):
    targets.create(hpa(target=reference("web", kind, api_version)))
    event = targets.wait_not_marked_event(words)
    assert (event["type"], event["source"]["component"]) == ("Warning", "hpa-scale-target-marker")
    key = f"{targets.namespace}/web"
    assert sandbox.trigger(NAME, key).requeue_after.seconds == 300
    assert words in sandbox.status(NAME, key).key_status


@pytest.mark.slow
def test_a_kind_is_read_as_the_real_hpa_reads_it(targets):
    kind = "StatefulSet.apps"
    for name, spelling in (("db", "statefulset"), ("odd", "statefulSet")):
        autoscaler = hpa(name, reference(name, spelling))
        autoscaler["spec"]["minReplicas"] = 2
        targets.create(workload(name, "StatefulSet", replicas=1), autoscaler)
    eventually(lambda: targets.get("db", kind)["spec"]["replicas"] == 2)
    targets.wait_label("true", "db", kind)
    eventually(lambda: condition(targets.get("odd", HPA), "AbleToScale"))
    assert condition(targets.get("odd", HPA), "AbleToScale")["status"] == "False"
    targets.wait_not_marked_event("does not serve statefulSet.apps", "odd")
    assert label_of(targets.get("odd", kind)) is None


def test_a_kind_in_lower_case_is_marked_guarded_and_released(sandbox, targets):
    kind = "StatefulSet.apps"
    targets.create(workload("db", "StatefulSet"), hpa("db", reference("db", "statefulset")))
    targets.wait_label("true", "db", kind)
    targets.wait_summary("HorizontalPodAutoscaler db scales it", "db", kind)
    assert "scales it" in sandbox.reconcile(NAME, f"{targets.namespace}/db").summary
    targets.guard("db", 3, kind)
    targets.delete("db", kind)
    targets.create(workload("db", "StatefulSet"))
    targets.wait_label("true", "db", kind)
    targets.delete("db")
    targets.wait_label(None, "db", kind)


@pytest.mark.slow
def test_an_operator_that_keeps_removing_the_label_is_not_raced(targets):
    targets.autoscaled()

    def removed_until_the_marker_complains():
        for _ in range(20):
            targets.set_labels({LABEL: None})
            if "keeps removing" in targets.sandbox.trigger(NAME, targets.key()).summary:
                return True
        return False

    eventually(removed_until_the_marker_complains)
    targets.wait_not_marked_event("something keeps removing the label")
    targets.wait_label("true")


def test_a_reference_with_no_api_version_means_the_core_group(targets):
    targets.create(workload(kind="ReplicationController"))
    targets.create(hpa(target={"kind": "ReplicationController", "name": "web"}))
    targets.wait_label("true", kind="ReplicationController")


def test_a_reference_that_names_nothing_stops_no_other(sandbox, targets):
    targets.create(hpa("odd", reference(kind="no kind")))
    run = sandbox.reconcile(NAME, f"{targets.namespace}/odd")
    assert run.outcome == OUTCOME_TERMINAL
    assert "scaleTargetRef" in run.summary
    targets.autoscaled()


def test_a_paused_target_is_previewed_and_not_written(sandbox, targets):
    paused = workload()
    paused["metadata"]["annotations"] = {"oarlock.dev/paused": "audit"}
    targets.create(paused, hpa())
    key = f"{targets.namespace}/web"
    for call in (sandbox.trigger, sandbox.reconcile):
        eventually(lambda call=call: call(NAME, key).changed)
        run = call(NAME, key)
        assert (run.key, run.paused) == (targets.key(), "the object is paused: audit")
        assert run.summary == "would write: set the label: HorizontalPodAutoscaler web scales it"
    assert label_of(targets.get()) is None

    resume = {"metadata": {"annotations": None}}
    targets.api.patch(DEPLOYMENT, "web", targets.namespace, resume)
    targets.wait_label("true")


def test_status_shows_the_mode_and_the_kinds(sandbox):
    details = sandbox.status(NAME).details
    assert details["mode"] == "all"
    assert "StatefulSet.apps" in details["target kinds"]


@pytest.mark.parametrize("account", [ACCOUNT, "oarlock-cpu-boost"])
@pytest.mark.parametrize(
    ("verb", "group", "resource"),
    [
        ("get", "", "secrets"),
        ("list", "", "secrets"),
        ("patch", "", "secrets"),
        ("create", "apps", "deployments"),
    ],
)
def test_what_the_service_may_not_do(sandbox, account, verb, group, resource):
    attributes = {"verb": verb, "group": group, "resource": resource}
    spec = {
        "user": f"system:serviceaccount:oarlock-system:{account}",
        "resourceAttributes": attributes | {"namespace": "oarlock-system"},
    }
    path = "/apis/authorization.k8s.io/v1/subjectaccessreviews"
    assert not sandbox.api.request("POST", path, {"spec": spec})["status"]["allowed"]
