"""The replica guard, with the real kubectl and helm."""

import json
import subprocess

import pytest

from oarlock.sandbox import tools
from oarlock.sandbox.processes import environment
from oarlock.testing import eventually
from tests.support.hpa_marker.builders import LABEL, hpa, label_of, reference, workload
from tests.support.hpa_marker.targets import NAME

WARNING = "spec.replicas stays at 3, not 1"


def manifest(replicas=1, release="1"):
    wanted = workload(replicas=replicas)
    wanted["metadata"] = {"name": "web", "annotations": {"example.test/release": release}}
    return json.dumps(wanted)


def kubectl(targets, *arguments, **options):
    return targets.sandbox.kubectl("-n", targets.namespace, *arguments, **options)


def update(targets, command, text):
    """Retried, since a replace loses to any status write between kubectl's read and its write."""
    return eventually(lambda: kubectl(targets, *command.split(), "-f-", input=text))


def state(targets):
    found = targets.get()
    return found["spec"]["replicas"], found["metadata"]["annotations"]["example.test/release"]


def guard(targets):
    targets.create(hpa())
    targets.guard("web", 3)


@pytest.fixture
def guarded(targets):
    kubectl(targets, "apply", "-f-", input=manifest())
    guard(targets)
    return targets


@pytest.mark.parametrize(
    ("command", "replicas"),
    [("apply", 1), ("apply", None), ("replace", 1), ("apply --server-side --force-conflicts", 1)],
)
def test_an_update_lands_but_keeps_the_live_count_and_warns(guarded, command, replicas):
    result = update(guarded, command, manifest(replicas, "2"))
    assert f"Warning: {WARNING}" in result.stderr
    assert state(guarded) == (3, "2")
    guarded.wait_label("true")


def test_scale_works_patch_does_not_and_diff_shows_nothing(guarded):
    assert kubectl(guarded, "diff", "-f-", input=manifest()).stdout == ""
    patch = '{"spec": {"replicas": 1}}'
    assert WARNING in kubectl(guarded, "patch", "deployment/web", "-p", patch).stderr
    assert kubectl(guarded, "scale", "deployment/web", "--replicas=2").stderr == ""
    assert state(guarded) == (2, "1")


def test_a_workload_at_zero_may_be_raised(guarded):
    guarded.scale(0)
    assert guarded.set_replicas(2) == 2
    assert guarded.set_replicas(0) == 2


def test_the_guard_ends_with_the_autoscaler_at_once(guarded):
    guarded.delete()
    assert guarded.set_replicas(1) == 1
    guarded.wait_label(None)


def test_a_label_with_no_autoscaler_behind_it_guards_nothing(guarded):
    guarded.create(workload("by-hand", labels={LABEL: "true"}, replicas=2))
    guarded.create(hpa("namesake", reference("by-hand", "StatefulSet")))
    assert guarded.set_replicas(1, "by-hand") == 1
    assert guarded.api.warnings == []


def test_a_label_in_the_pod_template_does_not_freeze_the_replica_sets(guarded):
    patch = {"spec": {"template": {"metadata": {"labels": {LABEL: "true"}}}}}
    guarded.api.patch("Deployment", "web", guarded.namespace, patch)

    def counts():
        found = guarded.api.list("ReplicaSet", guarded.namespace)
        return {label_of(each): each["spec"]["replicas"] for each in found}

    eventually(lambda: counts() == {None: 0, "true": 3})


def test_nothing_is_guarded_in_other_namespaces(targets):
    targets.autoscaled(replicas=2)
    assert targets.set_replicas(1) == 1


@pytest.mark.slow
def test_it_fails_open(sandbox, guarded):
    with sandbox.stopped(NAME):
        assert guarded.set_replicas(1) == 1


def test_what_admission_cannot_reach(guarded):
    refused = kubectl(guarded, "apply", "--server-side", "-f-", input=manifest(), check=False)
    assert refused.returncode
    assert ".spec.replicas" in refused.stderr

    paused = {"metadata": {"annotations": {"oarlock.dev/paused": "to see the label go"}}}
    guarded.api.patch("Namespace", guarded.namespace, "", paused)
    eventually(lambda: guarded.sandbox.trigger(NAME, guarded.key()).paused)
    update(guarded, "replace", manifest(3))
    assert label_of(guarded.get()) is None


def test_a_forced_replace_starts_again_from_the_manifest(guarded):
    kubectl(guarded, "replace", "--force", "-f-", input=manifest(1, "2"))
    assert state(guarded) == (1, "2")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("flags", "passes"),
    [([], False), (["--force-conflicts"], True), (["--server-side=false"], True)],
    ids=["server-side", "forced", "client-side"],
)
def test_helm_upgrade(targets, tmp_path, flags, passes):
    (tmp_path / "Chart.yaml").write_text("{apiVersion: v2, name: web, version: 1.0.0}")
    (tmp_path / "templates").mkdir()
    variables = {f"HELM_{name}_HOME": str(tmp_path / name) for name in ("CACHE", "CONFIG", "DATA")}

    def helm(verb, release, *more):
        (tmp_path / "templates" / "web.yaml").write_text(manifest(1, release))
        program = tools.ensure("helm", "kubernetes-helm")
        return subprocess.run(
            [program, verb, "web", tmp_path, "-n", targets.namespace, *more],
            env=environment(variables | {"KUBECONFIG": str(targets.sandbox.kubeconfig)}),
            capture_output=True,
            text=True,
        )

    assert helm("install", "1").returncode == 0
    guard(targets)
    upgrade = helm("upgrade", "2", *flags)
    assert (upgrade.returncode == 0) == passes, upgrade.stderr
    assert (WARNING if passes else "conflict") in upgrade.stderr
    assert state(targets) == (3, "2" if passes else "1")
