"""The Boosts page, in a browser."""

import asyncio
import shlex

import pytest
from playwright.async_api import expect

from tests.support.cli.user import User
from tests.support.console.browser import open_page
from tests.support.console.process import Console
from tests.support.console.scenes.boosts import PAYMENTS, REPORTING, fill
from tests.support.cpu_boost.builders import boost, pod
from tests.support.cpu_boost.cluster import ClusterBoost
from tests.support.cpu_boost.namespace import NAME, BoostNamespace, starting
from tests.support.cpu_boost.recorded import owned_by

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def sandbox(module_sandbox_factory):
    sandbox = module_sandbox_factory(services=[NAME], tracing=False)
    asyncio.run(fill(sandbox))
    return sandbox


def row(page, name):
    return page.locator(".workload", has=page.get_by_role("link", name=name))


async def test_the_chart_and_the_words_are_those_of_the_commands_figures(page, sandbox):
    (report,) = User.of(sandbox).json("boosts", "-n", PAYMENTS)["boosts"]
    (figures,) = [each for each in report["workloads"] if each["name"] == "checkout"]
    boosted, control = (figures[each]["medianSeconds"] for each in ("boostedReady", "controlReady"))

    await page.goto(f"/boosts?namespace={PAYMENTS}")
    checkout = row(page, "checkout")
    await expect(checkout.locator(".badge")).to_have_text("Faster")
    await expect(checkout).to_contain_text(figures["gain"]["message"])
    await expect(checkout).to_contain_text(f"{figures['extraCoreSeconds']:.0f} extra core-seconds")
    await expect(checkout.get_by_text("10 pods)")).to_have_count(2)
    short, long = [await bar.bounding_box() for bar in await checkout.locator(".bar").all()]
    assert short["x"] == long["x"]
    assert short["width"] / long["width"] == pytest.approx(boosted / control, abs=0.01)

    await expect(row(page, "fraud-check").locator(".badge")).to_have_text("Too few to say")
    await expect(row(page, "fraud-check").locator(".estimate")).to_have_count(0)
    await expect(row(page, "receipts")).to_contain_text("It is always skipped: 2 for NoCPU")
    await expect(row(page, "receipts")).to_contain_text("NoCPU: the containers have no CPU")
    await checkout.get_by_role("link").click()
    await expect(page.get_by_role("heading", level=1)).to_contain_text("checkout")


async def test_its_advice_gives_a_control_group_and_it_follows_the_boosted_pods(page, sandbox):
    await page.goto(f"/boosts?namespace={REPORTING}")
    await expect(page.locator("main")).to_contain_text("It has matched no pod")
    await expect(page.locator(".boosted-now")).to_contain_text("2 pods boosted now: warehouse-")
    await expect(row(page, "exporter").locator(".badge")).to_have_text("No control group")

    sandbox.kubectl(*shlex.split(await page.locator(".boost .command code").inner_text())[1:])
    ns = BoostNamespace(sandbox, REPORTING)
    ns.make_ready(ns.replicas("warehouse")[0]["metadata"]["name"])
    await expect(page.locator("main")).to_contain_text("with a control group of 20%")
    await expect(page.locator(".boost .command")).to_have_count(0)
    await expect(page.locator("#boosted-now .stat-value")).to_have_text("1")


async def test_a_cluster_boosts_workloads_are_paged_and_their_names_stay_text(page, sandbox):
    markup = "<img src=x onerror=alert(1)>"
    with ClusterBoost(sandbox) as wide:
        ns = wide.namespace()
        ns.create(starting(name="starting"))
        for number in range(21):
            # The garbage collector leaves alone what an owner of an unknown kind has.
            ns.create(owned_by(pod(name=f"web-{number}"), "Widget", f"{markup} {number}"))
        address = f"/boosts?name={wide.name}"
        await page.goto(address)
        await expect(page.locator("main")).to_contain_text("20 of its 22 workloads")
        await expect(page.locator("main")).to_contain_text(markup)
        await expect(page.locator(".boosted-now")).to_contain_text("starting")
        await page.get_by_role("link", name="Next").click()
        await expect(page.locator(".workload")).to_have_count(2)


async def test_an_empty_namespace_and_a_misspelt_one(page):
    await page.goto("/boosts?namespace=kube-public")
    await expect(page.locator("#no-boosts")).to_contain_text("No boost applies in kube-public")
    await page.goto("/boosts?namespace=paymnets")
    await expect(page.locator("#no-namespace")).to_contain_text("There is no namespace paymnets")


async def test_a_paused_boost_says_so(page, sandbox, namespace):
    sandbox.api.create(boost(paused="until the audit"), namespace)
    await page.goto(f"/boosts?namespace={namespace}")
    await expect(page.locator(".boost .badge")).to_have_text("Inactive")
    await expect(page.locator(".boost")).to_contain_text("it is paused")


async def test_the_figures_stay_when_the_pods_cannot_be_listed(browser, sandbox):
    nobody = sandbox.kubeconfig_for(sandbox.token("nobody"))
    user = User(KUBECONFIG=nobody, OARLOCK_GATEWAY=sandbox.address("gateway"))
    with Console(user) as console:
        async with open_page(browser, console) as page:
            await page.goto("/boosts")
            await expect(page.locator("#boosted-now")).to_contain_text("Unknown")
            await expect(page.locator("main")).to_contain_text('cannot list resource "pods"')
            await expect(row(page, "checkout")).to_be_visible()
