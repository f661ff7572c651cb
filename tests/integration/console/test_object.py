"""Search, the Object page with its actions, and a run's trace."""

import asyncio
import base64
import json
import re

import pytest
from playwright.async_api import expect

from oarlock.pause import ANNOTATION
from oarlock.testing import eventually
from oarlock_cli.console.addresses import object_url, url
from tests.support.cli.user import User, pod
from tests.support.console.browser import MARKUP, open_page
from tests.support.console.process import Console
from tests.support.console.scenes import objects as scene
from tests.support.console.scenes.objects import DEPLOYMENT, NAMESPACE, REVISION, SERVICE
from tests.support.transition_rule.builders import policy, workload
from tests.support.transition_rule.gates import approval
from tests.support.transition_rule.space import POLICY, Space

pytestmark = pytest.mark.slow

KNATIVE_SERVICE_PAGE = object_url("Service.serving.knative.dev", NAMESPACE, SERVICE)
REVISION_PAGE = object_url("Revision.serving.knative.dev", NAMESPACE, REVISION)
DEPLOYMENT_PAGE = object_url("Deployment.apps", NAMESPACE, DEPLOYMENT)
REVISION_KEY = f"{NAMESPACE}/Revision.serving.knative.dev/{REVISION}"


@pytest.fixture(scope="module")
def sandbox(module_sandbox_factory):
    sandbox = module_sandbox_factory()
    asyncio.run(scene.fill(sandbox))
    return sandbox


def neighbour(page, sentence):
    return page.locator(".graph").get_by_role("link", name=sentence)


async def first_match(page, text):
    await page.goto(url("/search", q=text))
    return await page.locator("#results tbody a").first.get_attribute("href")


async def test_search_takes_what_people_type(page):
    wanted = {
        SERVICE: KNATIVE_SERVICE_PAGE,
        f"  {SERVICE[2:].upper()} ": KNATIVE_SERVICE_PAGE,
        f"ksvc/{SERVICE}": KNATIVE_SERVICE_PAGE,
        f"{NAMESPACE} / {SERVICE}": KNATIVE_SERVICE_PAGE,
        f"deploy {SERVICE} -n {NAMESPACE}": DEPLOYMENT_PAGE,
        REVISION_KEY: REVISION_PAGE,
        "node-1": object_url("Node", "", "node-1"),
    }
    assert {text: await first_match(page, text) for text in wanted} == wanted


async def test_from_the_search_box_through_the_graph_by_keyboard(page):
    await page.goto("/search")
    await page.get_by_label("Name, kind or namespace").fill(SERVICE)
    await page.keyboard.press("Enter")
    await page.locator("#kinds").get_by_role("link", name="Revisions").click()
    await expect(page.locator("#results tbody tr")).to_have_count(1)
    await page.get_by_role("link", name=REVISION).click()

    await expect(page.locator("#page-header .badge")).to_have_text("Ready")
    await expect(page.locator("#state")).to_contain_text(f"{REVISION} is Ready")
    await expect(neighbour(page, "Controller revision reconciles, writes it")).to_be_visible()
    await expect(neighbour(page, f"Configuration {SERVICE} owns, writes, reads it")).to_be_visible()
    await neighbour(page, f"It owns, writes, reads Deployment {DEPLOYMENT}").press("Enter")
    await expect(page.locator("h1")).to_have_text(DEPLOYMENT)
    await expect(page.locator("#page-header .badge")).to_have_text("2 of 2 ready")
    await expect(page.locator("#state")).to_contain_text(f"StartupCPUBoost {SERVICE} selects its")


def test_the_command_names_a_workloads_boost_too(sandbox):
    def why():
        return User.of(sandbox).sees("why", f"deploy/{DEPLOYMENT}", "-n", NAMESPACE)

    eventually(lambda: f"CPU boost: StartupCPUBoost {SERVICE} selects its pods Pods " in why())


async def test_a_run_shows_what_it_changed_and_leads_to_its_trace(page, sandbox):
    await page.goto(DEPLOYMENT_PAGE)
    await expect(page.locator("#past-writes del")).to_contain_text([scene.EDITED_IMAGE])

    # A fresh repair, by a key that stays quiet afterwards, since the gateway keeps few runs.
    autoscaler = ("HorizontalPodAutoscaler", f"{REVISION}-autoscaler", NAMESPACE)
    await page.goto(object_url("HorizontalPodAutoscaler.autoscaling", NAMESPACE, autoscaler[1]))
    await page.get_by_role("link", name="Wrote or failed").click()
    sandbox.api.patch(*autoscaler, {"spec": {"maxReplicas": 77}})
    run = page.locator(".run", has=page.locator("del", has_text="spec.maxReplicas: 77"))
    await run.locator("summary").first.click()
    await expect(run.locator("ins").first).to_have_text("+ spec.maxReplicas: 5")
    await expect(run).to_contain_text(f"HorizontalPodAutoscaler/{autoscaler[1]} was changed")

    await expect(page.locator("#runs")).not_to_contain_text("no writes")
    await run.locator("a[href^='/trace']").click()
    await expect(page.locator("h1")).to_have_text(f"revision reconciled Revision/{REVISION}")
    spans = ["watch event", "queue wait", "dispatch", "reconcile", "write"]
    await expect(page.locator(".waterfall strong")).to_contain_text(spans)
    await expect(page.locator("#writes")).to_contain_text("maxReplicas: 5")


async def test_outside_the_sandbox_a_trace_is_the_gateways_outline(browser, sandbox, tmp_path):
    trace_id = sandbox.trigger("revision", REVISION_KEY).trace_id
    user = User(**User.of(sandbox).environment | {"OARLOCK_SANDBOX": tmp_path})
    with Console(user) as console:
        async with open_page(browser, console) as page:
            await page.goto(url("/trace", id=trace_id, controller="revision", key=REVISION_KEY))
            await expect(page.locator("#outline")).to_contain_text("your tracing backend")
            spans = ["woken", "queue wait", "dispatch"]
            await expect(page.locator(".waterfall strong")).to_have_text(spans)


async def test_a_preview_shows_the_diff_of_what_a_pause_holds_back(page, sandbox):
    dialog = page.locator("dialog")
    await page.goto(REVISION_PAGE)
    await page.get_by_role("button", name="Pause", exact=True).click()
    await dialog.get_by_label("Reason").fill(MARKUP)
    await dialog.get_by_role("button", name="Pause").click()
    await dialog.get_by_role("button", name="Close").click()
    await expect(page.locator("#paused")).to_contain_text(MARKUP)
    paused = sandbox.api.get("Revision", REVISION, NAMESPACE)
    assert paused["metadata"]["annotations"][ANNOTATION] == MARKUP

    eventually(lambda: sandbox.inspect("revision", REVISION_KEY).paused)
    scene.set_image(sandbox, "registry.example/by-hand:3")
    eventually(lambda: sandbox.trigger("revision", REVISION_KEY, dry_run=True).actions)
    await page.get_by_role("button", name=f"Preview Revision/{REVISION}").click()
    await expect(dialog.locator("del")).to_contain_text(["registry.example/by-hand:3"])
    await expect(dialog.locator("ins")).to_contain_text([scene.IMAGE])
    await expect(dialog).to_contain_text(f"oarlock reconcile revision {REVISION_KEY} --dry-run")
    assert scene.image(sandbox) == "registry.example/by-hand:3"
    await page.keyboard.press("Escape")

    await page.get_by_role("button", name="Resume", exact=True).click()
    await dialog.get_by_role("button", name="Resume").click()
    await expect(page.locator("#paused")).to_have_count(0)
    eventually(lambda: scene.image(sandbox) == scene.IMAGE)


async def test_a_pause_says_beforehand_who_may_still_write_and_keeps_the_reason(page, sandbox):
    dialog = page.get_by_role("dialog")
    await page.goto(DEPLOYMENT_PAGE)
    await page.get_by_role("button", name="Pause", exact=True).click()
    await expect(dialog).to_contain_text("revision may still write it")
    await dialog.get_by_label("Reason").fill("an audit")
    further = dialog.locator(".notice code").first
    await expect(further).to_contain_text("--reason 'an audit'")
    await dialog.get_by_role("button", name="Pause").click()
    await expect(dialog.get_by_role("heading")).to_contain_text("Paused")
    await expect(further).to_contain_text("--reason 'an audit'")
    User.of(sandbox).sees("resume", f"deployment/{DEPLOYMENT}", "-n", NAMESPACE)


async def test_reconcile_runs_only_once_it_is_confirmed(page, sandbox):
    key, dialog = f"{NAMESPACE}/Deployment.apps/{DEPLOYMENT}", page.locator("dialog")

    def traces():
        return {run.result.trace_id for run in sandbox.inspect("hpa-marker", key).runs}

    await page.goto(DEPLOYMENT_PAGE)
    before = traces()
    await page.get_by_role("button", name=re.compile("Reconcile .* with hpa-marker")).click()
    await expect(dialog.locator(".command code")).to_have_text(
        f"oarlock reconcile hpa-marker {key}"
    )
    await dialog.get_by_role("button", name="Preview it first").click()
    await expect(dialog).to_contain_text("Nothing to change.")
    assert traces() == before
    await page.keyboard.press("Escape")

    await page.get_by_role("button", name=re.compile("Reconcile .* with hpa-marker")).click()
    await dialog.get_by_role("button", name="Reconcile").click()
    await expect(dialog.locator("h2")).to_contain_text("Reconciled Deployment")
    assert traces() - before == {await dialog.locator("a[href^='/trace']").inner_text()}


async def test_a_held_pod_says_why_and_can_be_approved(page, sandbox, namespace):
    space = Space(sandbox, namespace, POLICY)
    space.create(workload("StatefulSet", "db", 5))
    eventually(lambda: len(space.available()) == 5)
    space.add_rules(policy(approval("1h"), name="db", selector={"matchLabels": {"app": "db"}}))
    space.request("db-0", "upgrade")
    node = sandbox.api.get("Pod", "db-0", namespace)["spec"]["nodeName"]

    await page.goto(object_url("StatefulSet.apps", namespace, "db"))
    await neighbour(page, "It owns 5 Pods").click()
    await page.locator("#neighbour-list").get_by_role("link", name="db-0").click()
    await expect(page.locator("#holds")).to_contain_text("needs approval")
    await expect(page.locator("#state .boost")).to_contain_text("None")
    await neighbour(page, f"Node {node} runs it").click()
    await expect(page.locator("#page-header")).to_contain_text("cluster-scoped")
    await page.locator("#holds").get_by_role("button", name="Approve for db").click()
    await page.locator("dialog").get_by_role("button", name="Approve").click()
    await expect(page.locator("#holds")).to_contain_text(f"{namespace}/db-0 has passed")


async def test_an_object_that_is_deleted_keeps_its_past(page, sandbox, namespace):
    sandbox.api.create(scene.example("Service"), namespace)
    eventually(lambda: sandbox.api.find("Deployment", DEPLOYMENT, namespace))
    sandbox.api.delete("Service.serving.knative.dev", SERVICE, namespace)
    eventually(lambda: not sandbox.api.find("Deployment", DEPLOYMENT, namespace))
    await page.goto(object_url("Deployment.apps", namespace, DEPLOYMENT))
    await expect(page.locator("#page-header .badge")).to_have_text("Does not exist")
    await expect(page.locator("#past-writes")).to_contain_text("revision created it")

    await page.goto(url("/search", q="pod/never-there", namespace=namespace))
    await expect(page.locator("#no-results")).to_contain_text("Try a shorter part of the name")
    await page.get_by_role("link", name=f"Open Pod {namespace}/never-there").click()
    await expect(page.locator("#unknown")).to_contain_text("No controller remembers it")


async def test_what_needs_attention_comes_first_and_a_failed_run_says_why(page, sandbox, namespace):
    service = scene.example("Service")
    service["spec"]["template"]["spec"]["containers"][0]["env"] = [{"name": "PORT", "value": "1"}]
    sandbox.api.create(service, namespace)
    await page.goto(object_url("Service.serving.knative.dev", namespace, SERVICE))
    await expect(page.locator("#page-header + .notice")).to_contain_text("PORT is reserved")
    await expect(page.locator("#page-header .badge")).to_have_text("Not ready")
    await expect(page.locator(".run summary").first).to_contain_text("Failed for good")


async def test_markup_in_a_name_and_in_a_condition_stays_text(page, sandbox, namespace):
    name = "<img src=x onerror=alert(1)>&amp; \"'"
    role = {"apiVersion": "rbac.authorization.k8s.io/v1", "kind": "ClusterRole"}
    sandbox.api.create(role | {"metadata": {"name": name}})
    await page.goto(url("/search", q="clusterrole/<IMG"))
    await page.get_by_role("link", name=name).click()
    await expect(page.locator("h1")).to_have_text(name)
    await expect(page.locator("#graph")).to_contain_text("It stands alone")
    await expect(page.locator("#controllers")).to_contain_text("No controller reconciles it")

    sandbox.api.create(pod("odd", manual="true"), namespace)
    status = {"conditions": [{"type": "Ready", "status": "False", "message": MARKUP}]}
    sandbox.api.patch("Pod", "odd", namespace, {"status": status}, subresource="status")
    await page.goto(object_url("Pod", namespace, "odd"))
    await expect(page.locator("#conditions")).to_contain_text(MARKUP)
    await page.goto(url("/search", q=MARKUP))
    await expect(page.locator("#no-results")).to_contain_text(MARKUP)


async def test_an_owner_that_is_cluster_scoped_has_a_page(page, sandbox, namespace):
    uid = sandbox.api.get("Node", "node-1")["metadata"]["uid"]
    owner = {"apiVersion": "v1", "kind": "Node", "name": "node-1", "uid": uid}
    metadata = {"name": "owned", "ownerReferences": [owner]}
    sandbox.api.create({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata}, namespace)
    await page.goto(object_url("ConfigMap", namespace, "owned"))
    link = neighbour(page, "Node node-1 owns it")
    await expect(link).to_have_attribute("href", object_url("Node", "", "node-1"))


async def test_a_secrets_data_is_not_shown(page, sandbox, namespace):
    secret = {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "login"}}
    manifest = json.dumps(secret | {"stringData": {"password": "planted"}})
    sandbox.kubectl("apply", "-n", namespace, "-f-", input=manifest)  # an annotation has a copy
    await page.goto(await first_match(page, f"{namespace}/secret/login"))
    await expect(page.locator("#page-header .badge")).to_have_text("Exists")
    assert not re.search(f"planted|{base64.b64encode(b'planted').decode()}", await page.content())


async def test_a_user_finds_only_what_they_may_list(browser, sandbox):
    rule = {"apiGroups": ["apps"], "resources": ["deployments"], "verbs": ["get", "list"]}
    token = sandbox.token("reader", NAMESPACE, rules=[rule], only_in=NAMESPACE)
    user = User(**User.of(sandbox).environment | {"KUBECONFIG": sandbox.kubeconfig_for(token)})
    sandbox.kubectl(
        *("config", "set-context", "--current", "--namespace", NAMESPACE),
        *("--kubeconfig", user.environment["KUBECONFIG"]),
    )
    with Console(user) as console:
        async with open_page(browser, console) as page:
            await page.goto(url("/search", q=SERVICE))
            await expect(page.locator("#results tbody a")).to_have_text([DEPLOYMENT])
            said = [f"Deployments in all namespaces, so they were searched in {NAMESPACE}", "Pods"]
            await expect(page.locator("main .notice")).to_contain_text(said)
            await page.get_by_role("link", name=DEPLOYMENT).click()
            await expect(page.locator("#graph")).to_contain_text("Its ReplicaSets are not shown")
            await page.goto(REVISION_PAGE)
            await expect(page.locator("#object-problem")).to_contain_text("forbidden")


async def test_a_wrong_address_is_named(page, faults):
    faults.allow("status of 40")
    said = {
        object_url("Deploymnet.apps", NAMESPACE, "web"): "does not serve Deploymnet.apps",
        object_url("Pod", "", "web"): "The kind Pod needs a",
        object_url("Node", NAMESPACE, "node-1"): "The kind Node is cluster-scoped",
        url("/trace", id="nonsense"): "is not a trace id",
        url("/search", q="x" * 601): "over the limit of 600",
        url("/actions/preview", controller="revison", key=REVISION_KEY): "revison",
    }
    for address, words in said.items():
        await page.goto(address)
        await expect(page.locator("#problem")).to_contain_text(words)


async def test_without_the_gateway_the_state_shows_and_the_rest_comes_back(page, sandbox):
    with sandbox.stopped("gateway"):
        await page.goto(DEPLOYMENT_PAGE)
        await expect(page.locator("#why-problem")).to_contain_text("the gateway")
        await expect(page.locator("#state")).to_contain_text("Available")
        await expect(neighbour(page, f"Revision {REVISION} owns")).to_be_visible()
    await expect(page.locator("#controllers")).to_contain_text("hpa-marker reconciles it")
