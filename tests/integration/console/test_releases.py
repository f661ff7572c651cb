"""The Releases page and the page of one Service, in a browser."""

import asyncio
import json
import shlex

import pytest
from playwright.async_api import expect

from oarlock import pause
from oarlock.testing import eventually
from oarlock_cli.console.addresses import url
from tests.support.console.browser import MARKUP
from tests.support.console.limited import page_of_account, unreadable
from tests.support.console.scenes import releases as scene
from tests.support.revision.routes import KSVC, latest, to
from tests.support.revision.services import service

pytestmark = pytest.mark.slow

IN_SCENE = url("/releases", namespace=scene.NAMESPACE)


@pytest.fixture(scope="module")
def sandbox(module_sandbox_factory):
    return module_sandbox_factory(services=["revision"], tracing=False, **scene.SANDBOX_OPTIONS)


@pytest.fixture(scope="module")
def shop(sandbox):
    asyncio.run(scene.fill(sandbox))


def row_of(page, revision):
    return page.get_by_role("row").filter(has=page.get_by_role("link", name=revision, exact=True))


async def test_failed_services_come_first_and_the_list_can_be_narrowed(page, shop):
    await page.set_viewport_size({"width": 1024, "height": 800})
    await page.goto(IN_SCENE)
    names = page.locator(".service h2")
    in_order = ("checkout", "catalog", "images", "recommendations")
    await expect(names).to_have_text([f"storefront/{name}" for name in in_order])
    failed = page.locator(".service").first
    await expect(failed).to_contain_text("keeps exiting with code 1: PAYMENTS_URL is not set")
    await expect(failed).to_contain_text("Traffic now 100% to checkout-00001")
    await expect(failed).to_contain_text("Wanted, but stuck 100% to checkout-00002")
    await expect(failed).to_contain_text("http://checkout.storefront.svc.cluster.local")
    await expect(page.locator('a[href^="http"]')).to_have_count(0)
    await expect(row_of(page, "checkout-00001")).to_contain_text(":4.1.0 Active 100% 3 of 3")
    await expect(row_of(page, "checkout-00002")).to_contain_text(":4.2.0 Failed 0% 0")
    assert await page.evaluate("document.documentElement.scrollWidth") == 1024

    await page.get_by_role("link", name="Ready 2").click()
    await expect(names).to_have_text(["storefront/images", "storefront/recommendations"])
    await page.get_by_label("Find a Service").fill("RECOMM")
    await page.keyboard.press("Enter")
    await expect(names).to_have_text(["storefront/recommendations"])
    await page.get_by_role("link", name="Show all 3 Revisions").click()
    await expect(row_of(page, "recommendations-00001")).to_contain_text("Parked")
    await expect(page.locator("#tags")).to_contain_text("http://next-recommendations.storefront")


async def test_a_release_is_followed_as_it_moves(page, sandbox, namespace):
    scene.release(sandbox.api, namespace, "web", "1", pods=1)
    await page.goto(url("/releases/service", namespace=namespace, name="web"))
    traffic = page.locator("#traffic")
    await expect(traffic).to_contain_text("Traffic 100% to web-00001")

    scene.release(sandbox.api, namespace, "web", "2", pods=1, ready_after="never")
    await expect(traffic).to_contain_text("now 100% to web-00001 Moving to 100% to web-00002")
    await expect(row_of(page, "web-00002")).to_contain_text("Starting 0% 0 of 1")
    selector = "serving.knative.dev/revision=web-00002"
    (pod,) = eventually(lambda: sandbox.api.list("Pod", namespace, labels=selector))
    ready = {"metadata": {"annotations": {"sandbox.oarlock.dev/ready-after": "0s"}}}
    sandbox.api.patch("Pod", pod["metadata"]["name"], namespace, ready)
    await expect(traffic).to_contain_text("Traffic 100% to web-00002")
    await expect(row_of(page, "web-00001")).to_contain_text("Parked")

    # With no Gateway, the split that is asked for never happens.
    split = {"spec": {"traffic": [to("web-00001", 10), latest(90)]}}
    sandbox.api.patch(KSVC, "web", namespace, split)
    await expect(traffic).to_contain_text("stuck 10% to web-00001 90% to web-00002")
    await expect(traffic.locator("svg.share-bar").last.locator("rect").first).to_have_attribute(
        "width", "10.0%"
    )


async def test_the_rollback_command_passes_over_a_revision_that_crashed(page, sandbox, namespace):
    releases = [("1", {}, "True"), ("2", {"crash_loop": "1"}, "False"), ("3", {}, "True")]
    for version, node, status in releases:
        scene.release(sandbox.api, namespace, "web", version, pods=1, **node)
        scene.wait_until(sandbox.api, namespace, "web", status)
    await page.goto(url("/releases/service", namespace=namespace, name="web"))
    await expect(row_of(page, "web-00001")).to_contain_text("Parked")
    await expect(row_of(page, "web-00002")).to_contain_text("Never ready")
    _, *words = shlex.split(await page.locator("#roll-back .command code").inner_text())
    sandbox.kubectl(*words)
    await expect(page.locator("#traffic")).to_contain_text("Traffic 100% to web-00001")


async def test_a_revision_that_serves_is_called_lost_only_once_it_is_gone(page, sandbox, namespace):
    api = sandbox.api
    for name in ("old", "web"):
        scene.release(api, namespace, name, "1", pods=1)
        scene.wait_until(api, namespace, name, "True")
    # While it is paused, its status stays as this test writes it.
    api.patch(KSVC, "web", namespace, {"metadata": {"annotations": {pause.ANNOTATION: "test"}}})
    status = {"status": {"traffic": [to("old-00001", 50), to("gone-00001", 50)]}}
    patch = ("--subresource=status", "--type=merge", "-p", json.dumps(status))
    await page.goto(url("/releases/service", namespace=namespace, name="web"))
    await expect(page.locator("#page-header")).to_contain_text("Paused")
    sandbox.kubectl("patch", "ksvc", "web", "-n", namespace, *patch)
    await expect(page.locator("#traffic .notice")).to_have_text(
        ["gone-00001 no longer exists, so its share of the requests fails."]
    )


async def test_markup_in_a_failure_stays_text(page, sandbox, namespace):
    scene.release(sandbox.api, namespace, "web", "1", crash_loop="1", termination_message=MARKUP)
    await page.goto(url("/releases", namespace=namespace))
    await expect(page.locator(".service")).to_contain_text(MARKUP)
    await expect(page.locator(".service")).to_contain_text("No Revision serves yet")


async def test_a_long_list_is_paged_and_a_malformed_service_is_named(page, sandbox, namespace):
    for index in range(12):
        sandbox.api.create(service(None, latest(50), name=f"web-{index:02}"), namespace)
    with unreadable(sandbox, "ksvc", "web-00", namespace):
        await page.goto(url("/releases", namespace=namespace))
        await expect(page.locator("#malformed")).to_contain_text("web-00: it is nested")
        await expect(page.get_by_role("link", name="Failed 11")).to_be_visible()
        await expect(page.locator(".service").first).to_contain_text("must add up to 100")
        await page.get_by_role("link", name="Next").click()
        await expect(page.locator(".service h2")).to_have_text([f"{namespace}/web-11"])


async def test_a_user_of_one_namespace_sees_it_and_is_told_what_is_left_out(browser, sandbox, shop):
    rules = [{"apiGroups": ["serving.knative.dev"], "resources": ["services"], "verbs": ["list"]}]
    async with page_of_account(browser, sandbox, scene.NAMESPACE, "ana", rules) as page:
        await page.goto("/releases")
        await expect(page.locator("#confined")).to_contain_text("Only the namespace storefront")
        await expect(page.locator("#refused-Revision")).to_contain_text("may not list Revisions")
        await expect(page.locator(".service")).to_have_count(4)
        await expect(page.locator("main")).not_to_contain_text("no longer exists")
        await page.goto(url("/releases", namespace="default"))
        await expect(page.locator("#no-services")).to_contain_text("No Service that you may see")


async def test_an_empty_namespace_and_bad_addresses_say_what_to_do(page, faults, namespace):
    faults.allow("status of 40")
    await page.goto(url("/releases", namespace=namespace))
    await expect(page.locator("#no-services")).to_contain_text("Apply a Service")
    await page.goto(url("/releases", state="broken"))
    await expect(page.locator("#problem")).to_contain_text("one of failed, releasing, ready")
    await page.goto(url("/releases/service", namespace=namespace, name="absent"))
    await expect(page.locator("#problem")).to_contain_text("There is no Service")
