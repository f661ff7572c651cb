"""What a plan must not do, with the real command and every controller."""

import json
import time

import pytest
import yaml

from oarlock.keys import Key
from oarlock.testing import eventually
from oarlock.v1 import gateway_pb2 as pb
from oarlock.v1.boosts_pb2 import ListBoostsRequest
from oarlock.v1.boosts_pb2_grpc import BoostServiceStub
from tests.support.cli.user import User
from tests.support.cpu_boost.builders import boost, container, seconds
from tests.support.forecast import rpc
from tests.support.forecast.cluster import DEPLOYMENT, Cluster, of_kind, options, save_reloader
from tests.support.forecast.manifests import RELOAD_ON
from tests.support.forecast.stripper import CHECKSUM, WANTED
from tests.support.hpa_marker.builders import hpa, workload
from tests.support.puppet.widgets import PUPPET, Widgets, read
from tests.support.revision.builders import revision, scale
from tests.support.revision.registry import Registry, pull_secret
from tests.support.revision.services import service
from tests.support.transition_rule import builders as rules
from tests.support.transition_rule.approval_server import ApprovalServer, refuse

pytestmark = [pytest.mark.slow, pytest.mark.timeout(600)]

EVERYTHING = [{"apiGroups": ["*"], "resources": ["*"], "verbs": ["*"]}]


@pytest.fixture(scope="module")
def registry(tmp_path_factory):
    with Registry(tmp_path_factory.mktemp("registry")) as registry:
        yield registry


@pytest.fixture(scope="module")
def cluster(module_sandbox_factory, registry, tmp_path_factory):
    directory = tmp_path_factory.mktemp("controllers")
    save_reloader(directory)
    given = options(registry) | {"manifests": PUPPET["manifests"]}
    given["controllers"] |= PUPPET["controllers"]
    given["controllers"]["stripper"] = "tests.support.forecast.stripper:Stripper"
    given["settings"]["puppet"] = {"journal": directory / "journal"}
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(directory)
        return Cluster(module_sandbox_factory(**given))


@pytest.fixture
def sandbox(cluster):
    return cluster.sandbox


@pytest.fixture
def widgets(sandbox):
    return Widgets(sandbox)


@pytest.fixture
def save(tmp_path):
    def saved(*objects):
        path = tmp_path / f"manifests-{len(list(tmp_path.iterdir()))}.yaml"
        path.write_text(yaml.safe_dump_all(objects))
        return path

    return saved


def config_map(name, value):
    metadata = {"name": name}
    return {"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": {"value": value}}


def following(name="web", source="settings"):
    made = workload(name)
    made["metadata"]["annotations"] = {RELOAD_ON: source}
    return made


def widget(name, **spec):
    kind = {"apiVersion": "test.oarlock.dev/v1", "kind": "Widget"}
    return kind | {"metadata": {"name": name}, "spec": spec}


def knative_service(name="hello", image="registry.example/hello:1", **spec):
    pod = {"containers": [container() | {"image": image}], **spec}
    return service({"metadata": {"annotations": scale(max_scale=3)}, "spec": pod}, name=name)


def start_ups_stored(sandbox, namespace):
    """cpu-boost writes its figures in the background."""
    request = ListBoostsRequest(namespace=namespace)
    [report] = sandbox.stub("cpu-boost", BoostServiceStub).ListBoosts(request).boosts
    return sum(each.boosted_ready.samples for each in report.workloads)


def test_a_plan_writes_nothing_and_has_nobody_called(cluster, sandbox, namespace, registry, save):
    registry.push("basic/private:1")
    secret = pull_secret("login", registry.host)
    staged = rules.workload("Deployment", "db", 2, {rules.PRE: "true"})
    staged["spec"]["template"]["spec"]["containers"] = [container()]
    lasting = boost(duration=seconds(3600), selector={})
    existing = [lasting, rules.rule_set(rules.budget(1)), secret, following(), hpa()]
    existing += [config_map("settings", "old"), knative_service("old")]
    with cluster.workloads_held():
        for obj in (*existing, staged):
            sandbox.api.create(obj, namespace)
        cluster.settled(namespace, workloads=False)
    before = cluster.settled(namespace, workloads=True)

    user = User.of(sandbox)
    token = sandbox.token("author", namespace, rules=EVERYTHING)
    user.environment["KUBECONFIG"] = str(sandbox.kubeconfig_for(token))
    private = f"{registry.host}/basic/private:1"
    with ApprovalServer() as approvals:
        changes = save(
            knative_service(image=private, imagePullSecrets=[{"name": "login"}]),
            revision("public", containers=[{"image": f"{registry.host}/public:1"}]),
            rules.rule_set(rules.budget(2), rules.webhook(approvals.serve(refuse()))),
            boost(name="second"),
            config_map("settings", "new"),
            secret,
        )
        # An Event is sent after its reconcile, so those of the set-up may still be on their way.
        eventually(lambda: sandbox.api.list("Event", namespace, fields="reason=TrafficMoved"))
        eventually(lambda: start_ups_stored(sandbox, namespace) == len(of_kind(before, "Pod")))
        since = time.time()
        forms = (["-f", changes], ["-f", save(*existing), "--delete"], ["--all"])
        results = [user.plans(*form, "-n", namespace, "-o", "json") for form in forms]

        assert [each.returncode for each in results] == [0, 0, 0], results
        assert "hello-00001-deployment" in results[0].stdout
        assert "approval server" in results[0].stdout
        assert "resize" in results[1].stdout
        assert not any(secret["data"][".dockerconfigjson"] in each.stdout for each in results)
        assert cluster.settled(namespace, workloads=False, writing=False) == before
        writes = [each for each in sandbox.audit.writes(since) if each.resource != "leases"]
        assert {(each.account, "dryRun=All" in each.uri) for each in writes} == {("author", True)}
        by_services = [
            each
            for each in sandbox.audit.requests(since)
            if each.account not in ("author", "oarlock-gateway")
            and (namespace in each.uri or each.resource == "secrets")
        ]
        assert by_services == []
        assert sandbox.audit.requests(since, account="oarlock-gateway", resource="secrets") == []
        assert (registry.requests, approvals.calls()) == ([], [])

        # The same manifests, applied, do all that the plan left undone.
        sandbox.kubectl("apply", "-n", namespace, "-f", str(changes))
        eventually(approvals.calls)
        eventually(lambda: any(registry.logins_sent("basic/private")))
        eventually(lambda: sandbox.audit.requests(since, account="oarlock-revision", name="login"))
        eventually(lambda: sandbox.audit.writes(since, resource="events", namespace=namespace))
        sandbox.api.delete("PodTransitionRule", "db", namespace)
        cluster.settled(namespace, workloads=True, writing=False)


def test_dependencies_timers_and_back_off_stay_as_they_were(sandbox, widgets):
    widgets.put_source("one", "1")
    widgets.put("reader", source="one")
    widgets.put("timed", idle=True, again=3600)
    widgets.put("failing", fail="retry")
    widgets.reaches("reader", "1")

    def backs_off_for_minutes():
        widgets.trigger("failing")
        return widgets.inspect("failing").next_run_time.seconds > time.time() + 300

    def states():
        """The time of the next run is apart, since it is worked out anew for each answer."""
        found = [widgets.inspect(name) for name in ("reader", "timed", "failing", "new")]
        due = [state.next_run_time.seconds for state in found]
        for state in found:
            state.ClearField("next_run_time")
        return found, due

    eventually(backs_off_for_minutes)
    widgets.trigger("reader")
    widgets.at_rest("reader")
    eventually(lambda: widgets.inspect("timed").state == pb.KEY_STATE_SCHEDULED)
    before, due = states()

    planned = rpc.plan(
        sandbox,
        widgets.namespace,
        widget("reader", source="two"),
        widget("timed", again=0.01, fail="terminal"),
        widget("failing", fail=None, value="mended"),
        widget("new", source="one", again=0.01),
    )
    assert planned.written[widgets.key("reader")]["status"] == {"value": "absent"}
    assert planned.written[widgets.key("failing")]["status"] == {"value": "mended"}
    assert {step.key for step in planned.steps} == {state.key for state in before}
    assert states() == (before, pytest.approx(due, abs=30))


def test_real_work_and_other_plans_go_on_during_a_plan_and_never_see_it(sandbox, widgets):
    namespace = widgets.namespace
    widgets.put_source("shared", "real")
    widgets.put("reader", source="shared")
    widgets.reaches("reader", "real")
    # Each of these takes 20 s, so the plan holds whatever it is given until it is cancelled.
    slow = [widget(f"slow-{n}", source="shared", work=20) for n in range(500)]
    inputs = [config_map("shared", "planned"), widget("first", source="shared"), *slow]
    journal = sandbox.process("puppet").settings["journal"]
    large = sandbox.gateway().Plan(rpc.request(namespace, *inputs))
    try:
        eventually(lambda: f"begin {widgets.key('slow-')}" in journal.read_text())

        widgets.put("late", source="shared")
        widgets.reaches("late", "real")
        assert not widgets.trigger("reader").changed
        assert not widgets.trigger("reader", dry_run=True).changed
        [answer] = read(sandbox, pb.Query(kind="ConfigMap", namespace=namespace, name="shared"))
        assert json.loads(answer.objects[0])["data"] == {"value": "real"}
        counter = widget("counter", count="Widget.test.oarlock.dev")
        other = rpc.plan(sandbox, namespace, widget("other", source="shared"), counter)
        values = {Key.parse(key).name: obj["status"]["value"] for key, obj in other.written.items()}
        assert values == {"other": "real", "counter": "4"}
        assert large.is_active()
    finally:
        large.cancel()
    assert widgets.values() == {"reader": "real", "late": "real"}


def test_two_controllers_that_would_fight_are_a_loop(sandbox, namespace, save):
    contested = following("contested")
    contested["metadata"]["annotations"][WANTED] = "true"
    objects = (config_map("settings", "one"), contested, following("calm"))

    planned = rpc.plan(sandbox, namespace, *objects)
    [loop] = planned.end.loops
    assert loop.object == f"{namespace}/{DEPLOYMENT}/contested"
    assert loop.controllers == ["reloader", "stripper"]
    assert not planned.end.limit
    calm = planned.written[f"{namespace}/{DEPLOYMENT}/calm"]
    assert CHECKSUM in calm["spec"]["template"]["metadata"]["annotations"]

    result = User.of(sandbox).plans("-f", save(*objects), "-n", namespace)
    assert result.returncode == 1
    assert all(word in result.stdout for word in ("loop", "reloader", "stripper", CHECKSUM))


def test_a_controller_that_is_down_fails_the_check_until_it_is_back(sandbox, namespace, save):
    arguments = ("-f", save(workload(), hpa()), "-n", namespace)
    with sandbox.stopped("hpa-marker"):
        result = User.of(sandbox).run("plan", *arguments)
    assert result.returncode == 3
    assert "hpa-marker is down" in " ".join((result.stdout + result.stderr).split())
    result = User.of(sandbox).plans(*arguments)
    assert result.returncode == 0
    assert "retain-replicas" in result.stdout


def test_grpcurl_plans_with_the_manuals_reloader(sandbox, namespace):
    sandbox.api.create(following(), namespace)
    eventually(lambda: sandbox.inspect("reloader", f"{namespace}/web").runs)
    settings = config_map("settings", "one")
    data = {"namespace": namespace, "inputs": [{"object": json.dumps(settings)}]}
    text = sandbox.grpcurl("gateway", "oarlock.v1.GatewayService/Plan", data=data).stdout
    messages = json.loads("[" + text.replace("}\n{", "},{") + "]")

    assert "end" in messages[-1]
    [write] = [w for each in messages for w in each.get("step", {}).get("writes", ())]
    assert write["action"]["reason"] == "settings changed"
    planned = json.loads(write["after"])["spec"]
    sandbox.api.create(settings, namespace)
    eventually(lambda: sandbox.api.get(DEPLOYMENT, "web", namespace)["spec"] == planned)


def test_ten_times_the_objects_take_ten_times_the_runs_and_reads(sandbox, namespace):
    def cost(count):
        reads.clear()
        objects = [knative_service(f"hello-{n}") for n in range(count)]
        planned = rpc.plan(sandbox, namespace, *objects)
        assert sum(f"/{DEPLOYMENT}/" in key for key in planned.written) == count
        return {"runs": planned.end.runs, "steps": len(planned.steps), **reads}

    with rpc.counted_reads(sandbox, "revision") as reads:
        small, large = cost(20), cost(200)
    assert small.keys() == {"runs", "steps", "queries", "objects"}
    assert {name: large[name] for name in small if large[name] > 12 * small[name]} == {}, small
