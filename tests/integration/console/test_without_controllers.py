"""Drains and Releases on a large cluster that has a gateway, and none of the controllers."""

from concurrent.futures import ThreadPoolExecutor

import pytest
import yaml
from playwright.async_api import expect

from oarlock_transition_rule.model.names import GUARD_LABEL
from tests.support.cli.user import ROOT
from tests.support.revision.services import service
from tests.support.transition_rule.builders import budget, policy

pytestmark = pytest.mark.slow

COMPONENTS = ROOT / "deploy/chart/components"
ZONE = "topology.kubernetes.io/zone"


@pytest.fixture(scope="module")
def sandbox(module_sandbox_factory):
    return module_sandbox_factory(services=[], tracing=False)


def install_crd(sandbox, path):
    sandbox.cluster.install_crds([yaml.safe_load((COMPONENTS / path).read_text())])


def node(index):
    """One in a hundred is cordoned, and one in 250 is not ready."""
    ready = {"type": "Ready", "status": str(index % 250 != 7)}
    version = "v1.34.3" if index < 300 else "v1.33.4"
    return {
        "apiVersion": "v1",
        "kind": "Node",
        "metadata": {"name": f"pool-{index:03}", "labels": {ZONE: f"west-{index % 4}"}},
        "spec": {"unschedulable": index % 100 == 1},
        "status": {"conditions": [ready], "nodeInfo": {"kubeletVersion": version}},
    }


async def test_drains_names_the_missing_crds_and_then_the_missing_controller(page, sandbox):
    await page.goto("/drains")
    await expect(page.locator("#no-crds")).to_contain_text("only PodDisruptionBudgets hold drains")
    await expect(page.locator("#budgets")).to_contain_text("Nothing limits a drain")
    install_crd(sandbox, "transition-rule/optional-crds/disruptionpolicy.yaml")
    sandbox.api.create(policy(budget(1)), "default")
    await expect(page.locator("#doubt")).to_contain_text("transition-rule is not installed")
    card = page.locator(".budget")
    await expect(card).to_contain_text("It holds no drain: its namespace lacks the label")
    guarded = {"metadata": {"labels": {GUARD_LABEL: "enabled"}}}
    sandbox.api.patch("Namespace", "default", "", guarded)
    await expect(card).to_contain_text("It holds no drain: transition-rule is not installed")
    await expect(card.locator(".badge")).to_have_text("Not enforced")
    await page.goto("/drains/plan?node=node-1")
    await expect(page.locator("#verdict")).to_contain_text("Install it from the chart")


async def test_releases_names_the_missing_crd_and_then_the_missing_controller(page, sandbox):
    await page.goto("/releases")
    await expect(page.locator("#no-services")).to_contain_text("no CRD for Knative Services")
    install_crd(sandbox, "revision/optional-crds/service.yaml")
    sandbox.api.create(service(), "default")
    await expect(page.locator("#doubt")).to_contain_text("revision is not installed")
    await expect(page.locator(".service")).to_contain_text("has not been acted on yet")


async def test_a_thousand_nodes_are_summed_up_by_zone(page, sandbox):
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(sandbox.api.create, map(node, range(1000))))
    await page.goto("/drains")
    await expect(page.locator("#total-cordoned")).to_contain_text("10 of 1,003 nodes")
    west = page.locator("#zone-west-1")
    await expect(west).to_contain_text("238 in service 10 cordoned 2 not ready")
    await expect(west).to_contain_text("175 on v1.33.4, 75 on v1.34.3")
    rows = page.locator("#node-table tbody tr")
    await expect(rows).to_have_count(10)
    await expect(rows.filter(has_text="Drained")).to_have_count(10)

    await page.locator("#nodes").get_by_role("link", name="Next").click()
    await expect(rows.first).to_contain_text("pool-007 west-3 Not ready")
    await page.get_by_role("link", name="west-2").click()
    await expect(page.locator("#nodes .pager")).to_contain_text("1 to 10 of 250")
    await page.get_by_label("Find a node").fill("pool-998")
    await page.keyboard.press("Enter")
    await expect(rows).to_have_text(["pool-998 west-2 In service v1.33.4 \N{EN DASH} Plan drain"])
