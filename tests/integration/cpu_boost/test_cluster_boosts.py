"""ClusterStartupCPUBoost, in one installation."""

import contextlib

import pytest

from oarlock.objects import condition
from oarlock.testing import ApiError, eventually
from oarlock_cpu_boost.decide.choice import OPT_OUT
from tests.support import release
from tests.support.cli.user import User
from tests.support.cpu_boost.builders import (
    BAD_SELECTOR,
    boost,
    cluster_boost,
    container,
    cpu_of,
    limit_range,
    marks_of,
    owner_of,
    percent,
    pod,
    quota,
)
from tests.support.cpu_boost.cluster import CLUSTER_KIND, ClusterBoost
from tests.support.cpu_boost.namespace import (
    BOOSTED,
    KIND,
    NAME,
    ORIGINAL,
    deployment,
    in_parallel,
    starting,
)
from tests.support.deploy.cleanup import cleanup
from tests.support.faults.admission_neighbours import limit_policy

pytestmark = pytest.mark.slow

DOUBLED = "1/2"
SYSTEM = "oarlock-system"
PLURAL = "clusterstartupcpuboosts"


@pytest.fixture(scope="module")
def sandbox(module_sandbox_factory):
    return module_sandbox_factory(services=[NAME], tracing=False)


@pytest.fixture
def wide(sandbox):
    with ClusterBoost(sandbox) as made:
        yield made


def would_get(ns, **more):
    return cpu_of(ns.create(pod(name="probe", **more), dry_run=True))


@contextlib.contextmanager
def roles_without_the_kind(sandbox):
    roles = sandbox.api.list("ClusterRole")
    rules = {role["metadata"]["name"]: role.get("rules") or [] for role in roles}
    rules = {name: full for name, full in rules.items() if PLURAL in str(full)}
    try:
        for name, full in rules.items():
            fewer = [rule for rule in full if PLURAL not in str(rule)]
            sandbox.api.patch("ClusterRole", name, "", {"rules": fewer})
        yield
    finally:
        for name, full in rules.items():
            sandbox.api.patch("ClusterRole", name, "", {"rules": full})


def may_list(sandbox, component):
    what = {"verb": "list", "group": "oarlock.dev", "resource": PLURAL}
    spec = {"user": f"system:serviceaccount:{SYSTEM}:oarlock-{component}"}
    review = {"apiVersion": "authorization.k8s.io/v1", "kind": "SubjectAccessReview"}
    review |= {"metadata": {}, "spec": spec | {"resourceAttributes": what}}
    return sandbox.api.create(review)["status"]["allowed"]


def test_one_object_boosts_ten_namespaces_and_yields_to_a_local_boost(sandbox, ns):
    with ClusterBoost(sandbox) as wide:
        wide.delete()
        ten = in_parallel(lambda _: wide.namespace(), range(9))
        team = wide.namespace()
        team.add_boost(boost(percent(100), name=wide.name))
        wide.create()
        ten.append(wide.namespace())

        for each in reversed(ten):
            admitted = each.create(starting())
            assert (cpu_of(admitted), owner_of(admitted)) == (BOOSTED, wide.label)
        overridden = team.create(starting())
        assert (cpu_of(overridden), owner_of(overridden)) == (DOUBLED, wide.name)
        assert cpu_of(ns.create(starting())) == ORIGINAL
        assert would_get(ten[0], annotations={OPT_OUT: "false"}) == ORIGINAL
        wide.wait_counts(10, 10)
        team.wait_counts(1, 1, wide.name)

        def exported():
            metrics = sandbox.metrics(NAME)
            assert metrics.value("cluster_boost_containers_active", boost=wide.name) == 10
            assert metrics.value("boost_containers_active", boost=wide.name) == 1

        eventually(exported)

        ready, leaving, *rest = ten
        ready.make_ready()
        wide.select(leaving, False)
        ready.wait_reverted()
        leaving.wait_reverted()
        assert "no longer selects its namespace" in leaving.wait_event("BoostReverted")["message"]
        wide.wait_counts(8, 10)
        assert all(each.is_boosted() for each in rest)

        wide.delete()
        for each in rest:
            each.wait_reverted()
        assert team.is_boosted(cpu=DOUBLED)


def test_a_faulty_one_is_refused_with_all_its_faults(sandbox):
    faulty = cluster_boost(name="a" * 56) | {"namespaceSelector": BAD_SELECTOR}
    with pytest.raises(ApiError, match=r"at most 55 characters.*namespaceSelector: .*'Like'"):
        sandbox.api.create(faulty, dry_run=True)


def test_a_namespace_that_no_feed_has_told_of_is_boosted_within_its_own_rules(sandbox, wide):
    with sandbox.frozen("gateway"):
        plain, ranged, team = in_parallel(lambda _: wide.namespace(), range(3))
        ranged.create(limit_range(max="1200m"))
        team.create(boost(percent(100)))
        assert in_parallel(lambda _: would_get(plain), range(8)) == [BOOSTED] * 8
        eventually(lambda: (would_get(ranged), would_get(team)) == ("750m/1200m", DOUBLED), 10)


def test_a_gateway_that_hangs_hides_no_change_of_labels(sandbox, wide):
    ns = wide.namespace()
    ns.create(pod())
    ns.wait_reverted()
    with sandbox.frozen("gateway"):
        wide.select(ns, False)
        eventually(lambda: would_get(ns) == ORIGINAL)
        for selected in (True, False) * 3:
            wide.select(ns, selected)
            assert would_get(ns) == (BOOSTED if selected else ORIGINAL)


def test_without_the_gateway_each_pod_meets_its_namespace_as_it_is(sandbox, wide):
    ns = wide.namespace()
    with sandbox.stopped("gateway"):
        wide.select(ns, False)
        eventually(lambda: would_get(ns) == ORIGINAL)
        for selected in (True, False) * 3:
            wide.select(ns, selected)
            assert would_get(ns) == (BOOSTED if selected else ORIGINAL)

        ns.api.delete("Namespace", ns.name)
        eventually(lambda: not ns.api.find("Namespace", ns.name))
        assert cpu_of(wide.namespace(ns.name).create(pod())) == BOOSTED
        ns.wait_for_condition("Ready")
        eventually(lambda: sandbox.reconcile(NAME, wide.key) and not marks_of(ns.pod()))
        ns.wait_reverted()


def test_it_gives_up_its_room_in_a_quota(sandbox):
    def is_admitted(obj):
        with contextlib.suppress(ApiError):
            return ns.create(obj)
        return None

    with ClusterBoost(sandbox, percent(300)) as wide:
        ns = wide.namespace()
        ns.add_constraint(quota({"requests.cpu": "3"}))
        assert cpu_of(ns.create(starting(container("400m/none")))) == "1600m/none"
        ns.wait_running()
        eventually(lambda: is_admitted(pod(container("2/none"), name="other", labels={})))
        ns.wait_reverted(cpu="400m/none")


def test_pods_that_a_policy_refuses_run_unboosted_and_are_reported(sandbox, wide):
    ns = wide.namespace()
    with limit_policy(sandbox, ns.name, 1):
        ns.create(deployment("web", container("800m/800m"), 2))
        assert ns.wait_replicas("web", 2) == ["800m/800m"] * 2
        message = eventually(lambda: condition(wide.get(), "PodsRefused"))["message"]
    assert f" in {ns.name} with app from 800m/800m" in message
    assert message in sandbox.trigger(NAME, wide.key).summary


def test_the_commands_take_its_key(sandbox, wide, tmp_path):
    user, ns, named = User.of(sandbox), wide.namespace(), f"{CLUSTER_KIND.lower()}/{wide.name}"
    ns.create(starting())
    wide.wait_counts(1, 1)
    assert "containers boosted: 1 now" in user.sees("why", named)
    for key in (named, wide.key):
        assert f"{ns.name}/web boosted: will" in user.sees("reconcile", NAME, key, "--dry-run")
    like_a_kind = user.json("reconcile", NAME, "clusterroles/web", "--dry-run")
    assert like_a_kind["key"].startswith(f"clusterroles/{KIND}")
    for key in (wide.key, ns.key()):
        user.json("reconcile", NAME, key, "--record", tmp_path / "run.json")
        assert user.run("replay", tmp_path / "run.json").returncode == 0
    eventually(lambda: {each["level"] for each in user.json("doctor")["findings"]} == {"ok"})

    assert f"oarlock resume {CLUSTER_KIND.lower()}" in user.sees("pause", named)
    eventually(lambda: would_get(ns) == ORIGINAL)
    eventually(lambda: wide.name in user.sees("status"))
    ns.make_ready()
    ns.wait_reverted()
    user.sees("resume", named)
    eventually(lambda: would_get(ns) == BOOSTED)


def test_a_restart_is_boosted_again_and_leaving_takes_the_marks_too(sandbox, wide):
    def wait_for(state, cpu):
        eventually(lambda: (marks_of(found := ns.pod())["state"], cpu_of(found)) == (state, cpu))

    ns = wide.namespace()
    with sandbox.changed(NAME, {"boost-on-restart": True}):
        ns.create(pod())
        wait_for("Reverted", ORIGINAL)
        ns.tell_node(crash="1", ready_after="never", back_off="1s")
        wait_for("Active", BOOSTED)
        wide.select(ns, False)
        ns.wait_reverted()


def test_the_release_reverts_its_pods_and_no_namesake_claims_them(sandbox, wide):
    ns = wide.namespace()
    ns.add_boost(boost(name=wide.name, selector={"matchLabels": {"app": "local"}}))
    ns.create(starting())
    ns.create(starting(name="local", labels={"app": "local"}))
    with sandbox.changed(NAME, env=release.environment()):
        assert release.is_run_by(sandbox, NAME)
        ns.wait_reverted()
        assert ns.is_boosted("local")


def test_a_pod_that_cannot_be_decoded_hides_no_edit_from_the_status(sandbox, wide):
    ns = wide.namespace()
    ns.create(starting())
    ns.wait_running()
    wide.wait_counts(1, 1)
    entry = '"manager":"x","operation":"Update","apiVersion":"v1","fieldsType":"FieldsV1"'
    deep = '{"f:a":' * 600 + "{}" + "}" * 600
    patch = f'{{"metadata":{{"managedFields":[{{{entry},"fieldsV1":{deep}}}]}}}}'
    sandbox.kubectl("patch", "pod", "web", "-n", ns.name, "--type=merge", "-p", patch)
    try:
        eventually(lambda: "cannot be decoded" in sandbox.trigger(NAME, wide.key).summary)
        wide.patch({"selector": {"matchLabels": {"app": "other"}}})
        eventually(lambda: condition(wide.get(), "Active")["observedGeneration"] == 2)
        wide.wait_counts(1, 1)
    finally:
        sandbox.kubectl("delete", "pod", "web", "-n", ns.name, "--force")
    wide.wait_counts(0, 1)


def test_roles_that_lack_the_kind_leave_local_boosts_working(sandbox, wide, ns):
    def problems():
        return " ".join(item.problem for item in sandbox.status(NAME).attention)

    selected = wide.namespace()
    with roles_without_the_kind(sandbox):
        eventually(lambda: not may_list(sandbox, NAME))
        eventually(lambda: not may_list(sandbox, "gateway"))
        sandbox.restart("gateway")
        sandbox.restart(NAME)
        assert "none of them applies" in problems()
        assert would_get(selected) == ORIGINAL
        ns.add_boost(boost())
        assert cpu_of(ns.create(pod())) == BOOSTED
        ns.wait_reverted()

        ns.create(starting(name="left"))
        groups = ["", "autoscaling.x-k8s.io", "admissionregistration.k8s.io"]
        rules = [{"apiGroups": groups, "resources": ["*"], "verbs": ["*"]}]
        account = sandbox.kubeconfig_for(sandbox.token("cleaner", rules=rules))
        result = cleanup(account, NAME, "--dry-run", f"--namespaces={ns.name}")
        assert f"would patch {ns.name}/Pod/left" in result.stdout
        assert (result.returncode, PLURAL in result.stderr) == (1, True)
    eventually(lambda: would_get(selected) == BOOSTED and not problems())


def test_its_crd_can_go_and_come_while_all_runs(sandbox, ns):
    wide = ClusterBoost(sandbox)
    selected = wide.namespace()
    selected.create(starting())
    sandbox.api.delete("CustomResourceDefinition", "clusterstartupcpuboosts.oarlock.dev")
    try:
        selected.wait_reverted()
        eventually(lambda: would_get(selected) == ORIGINAL)
        sandbox.restart(NAME)
        ns.add_boost(boost())
        assert cpu_of(ns.create(pod())) == BOOSTED
        ns.wait_reverted()
        ns.api.delete(KIND, "web", ns.name)
        assert not User.of(sandbox).json("status")["problems"]
    finally:
        sandbox.install_optional_crds(NAME)
    with ClusterBoost(sandbox) as again:
        assert would_get(again.namespace()) == BOOSTED
