"""Finding what was deleted, and what was spelt otherwise than in a key."""

import pytest
from playwright.async_api import expect

from oarlock.testing import eventually
from oarlock_cli.console.addresses import object_url, url
from tests.support.cli.user import User, pod

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def sandbox(module_sandbox_factory):
    return module_sandbox_factory(services=["observer"], tracing=False)


async def test_a_deleted_pod_is_found_in_its_namespace_and_leads_to_its_history(
    page, sandbox, namespace
):
    sandbox.api.create(pod("short-lived"), namespace)
    eventually(lambda: "short-lived" in User.of(sandbox).sees("events", "-n", namespace))
    sandbox.api.delete("Pod", "short-lived", namespace)
    eventually(lambda: not sandbox.api.find("Pod", "short-lived", namespace))
    for text in ("short-lived", "pod/short-lived"):
        await page.goto(url("/search", q=text))
        await expect(page.locator("#remembered a")).to_have_text([f"Pod {namespace}/short-lived"])
    await expect(page.locator("main")).not_to_contain_text("default/short-lived")
    await page.locator("#remembered a").click()
    await page.get_by_role("link", name="See how it ended").click()
    await expect(page.locator("#entries")).to_contain_text("deleted", ignore_case=True)


async def test_a_kind_is_spelt_as_for_kubectl_and_an_unknown_one_is_named(page, sandbox):
    await page.goto(object_url("no", "", "node-1"))
    await expect(page.locator("#page-header")).to_contain_text("Node · cluster-scoped")
    await expect(page.locator(".command code").last).to_have_text("oarlock why node/node-1")
    assert "node-1" in User.of(sandbox).sees("why", "node/node-1")
    await page.goto(url("/search", q="deplyo/web"))
    await expect(page.locator("#unknown-kind")).to_contain_text("has no kind 'deplyo'")
