"""From a kubeconfig alone, as in a real cluster: port-forwards, TLS, tokens and RBAC."""

import re
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import yaml
from playwright.async_api import expect

from oarlock.sandbox.manifests import grant
from oarlock.testing import eventually
from tests.support.cli.forwarded_cluster import PEOPLE, READ, SYSTEM, Cluster
from tests.support.cli.user import User
from tests.support.console.browser import open_page
from tests.support.console.pages import text_of
from tests.support.console.process import Console

pytestmark = pytest.mark.slow

WEB = "/object?kind=Deployment.apps&namespace=default&name=web"
RECONCILE = "/actions/reconcile?controller=hpa-marker&key=default/Deployment.apps/web"


@pytest.fixture(scope="module")
def cluster(module_sandbox_factory, tmp_path_factory):
    return Cluster(module_sandbox_factory, tmp_path_factory.mktemp("pki"))


def shows_the_runs(console):
    """They come from the leader, and the state from hpa-marker itself."""
    text = text_of(console.get(WEB))
    assert "According to hpa-marker labelled" in text, text
    assert "Last run" in text, text
    # After a failover its runs fail with "cannot read", since hpa-marker knows only one gateway.
    assert not re.search("[Cc]annot (reach|port-forward)", text), text
    return True


def open_files(console):
    return len(list(Path(f"/proc/{console.process.pid}/fd").iterdir()))


def test_many_requests_share_one_port_forward_to_each_pod(cluster):
    def forwards():
        requests = cluster.sandbox.audit.requests(began, subresource="portforward")
        return sorted(request.name for request in requests)

    began = time.time()
    with Console(cluster.user("oarlock-viewer")) as console:
        eventually(lambda: shows_the_runs(console))
        with ThreadPoolExecutor(4) as threads:
            list(threads.map(console.get, ["/", WEB, "/?namespace=default"] * 10))
        assert "observer is not running" in console.get("/history?namespace=default", 503)
    eventually(lambda: forwards() == ["leader", "marker", "standby"])


def test_a_viewer_is_told_why_an_action_is_refused(cluster):
    with Console(cluster.user("oarlock-viewer")) as console:
        answer = console.post(RECONCILE, 403)
    assert "may not trigger the controller hpa-marker in the namespace default" in text_of(answer)
    assert '<form class="action"' in answer


async def test_rights_in_one_namespace_give_a_named_refusal_and_a_way_on(cluster, browser, faults):
    rules = [*PEOPLE["viewer"]["rules"], READ]
    cluster.sandbox.token("tenant", SYSTEM, rules=rules, only_in="default")
    cluster.allow("tenant", PEOPLE["viewer"]["namespaceRules"])
    faults.allow("status of 403")
    with Console(cluster.user("tenant")) as console:
        async with open_page(browser, console, faults) as page:
            await page.goto("/")
            await expect(page.locator("h1")).to_have_text("Permission refused")
            await expect(page.locator("main")).to_contain_text("tenant may not inspect")
            await page.get_by_label("If your rights are in one namespace").fill("default")
            await page.keyboard.press("Enter")
            await page.get_by_role("link", name="See the objects in default").click()
            await page.locator(f'a[href="{WEB}"]').first.click()
            await expect(page.locator("main")).to_contain_text("According to hpa-marker")


def test_a_borrowed_token_that_is_no_longer_good_is_replaced(cluster):
    may_borrow = {"apiGroups": [""], "resources": ["serviceaccounts/token"], "verbs": ["create"]}
    rules = [*PEOPLE["operator"]["namespaceRules"], may_borrow]
    role, binding = grant("holder", rules, "", SYSTEM, SYSTEM)
    binding["subjects"] = [{"kind": "User", "name": "holder"}]
    cluster.sandbox.cluster.apply_all([role, binding])
    plane = cluster.sandbox.cluster.control_plane
    holder = User(KUBECONFIG=plane.write_kubeconfig(cluster.directory / "config", cluster.holder))

    # With the gateway alone to ask, its refusal is the first.
    with cluster.sandbox.stopped("marker"), Console(holder) as console:
        eventually(lambda: console.get("/"))
        # A token is good only for the very account that it was made for.
        cluster.api.delete("ServiceAccount", "oarlock-viewer", SYSTEM)
        cluster.sandbox.token("oarlock-viewer", SYSTEM)
        eventually(lambda: "refused your token" in console.get("/", 403))
        eventually(lambda: console.get("/"))


def test_it_stays_in_its_context_and_explains_a_cluster_without_oarlock(cluster):
    user = cluster.user("oarlock-viewer")
    path = Path(user.environment["KUBECONFIG"])
    with Console(user) as console:
        config = yaml.safe_load(path.read_text())
        path.write_text(yaml.safe_dump(config | {"current-context": "another"}))
        eventually(lambda: shows_the_runs(console))

    administrator = User(KUBECONFIG=cluster.sandbox.kubeconfig)
    with Console(administrator, "--system-namespace", "default") as console:
        assert "There is no gateway in the namespace default" in console.get("/", 503)


def test_it_follows_a_service_to_its_new_pod_and_leaks_nothing_meanwhile(cluster):
    with Console(cluster.user("oarlock-viewer")) as console:
        eventually(lambda: shows_the_runs(console))
        before = open_files(console)
        with cluster.sandbox.stopped("marker"):
            for _ in range(20):
                console.get(WEB)
            eventually(lambda: open_files(console) <= before + 5)
            cluster.api.delete("Pod", "marker", SYSTEM)
            cluster.ports["new-marker"] = cluster.ports["marker"]
            labels = {"oarlock.dev/controller": "hpa-marker"}
            cluster.publish("oarlock-hpa-marker", ["new-marker"], labels)

        def reaches_the_new_pod():
            shows_the_runs(console)
            assert cluster.sandbox.audit.requests(subresource="portforward", name="new-marker")

        eventually(reaches_the_new_pod)


def test_it_follows_a_failover(cluster):
    with Console(cluster.user("oarlock-viewer")) as console:
        eventually(lambda: shows_the_runs(console))
        with cluster.sandbox.stopped("leader"):
            eventually(lambda: shows_the_runs(console))
