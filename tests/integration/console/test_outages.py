"""Every page in a browser, while what it depends on goes away and comes back."""

import asyncio
import contextlib
import signal

import pytest
from playwright.async_api import expect

from oarlock_cli.console.browser import leading_to
from tests.support.cli.user import User
from tests.support.console.browser import open_page
from tests.support.console.pages import every_page
from tests.support.console.process import Console

pytestmark = pytest.mark.slow

NEVER_UPDATED = {"/plan", "/drains/plan"}
NEED_NO_GATEWAY = {"/search"}
SHOW_A_PART = {"/object", "/trace", "/drains", "/releases", "/releases/service"}
"""Without the gateway, these show what the API server or the sandbox knows."""


@pytest.fixture(scope="module")
def sandbox(module_sandbox_factory):
    return module_sandbox_factory(examples=True)


@contextlib.asynccontextmanager
async def stopped(sandbox, name):
    """Off the event loop, which must go on serving the browser."""
    await asyncio.to_thread(sandbox.stop, name, how=signal.SIGKILL)
    try:
        yield
    finally:
        await asyncio.to_thread(sandbox.start, name)


async def test_every_page_names_a_lost_gateway_and_recovers(sandbox, page):
    tabs = {}
    for path, address in every_page(sandbox).items():
        tabs[path] = tab = await page.context.new_page()
        assert (await tab.goto(address)).ok, path
    live = {path: tabs[path] for path in tabs.keys() - NEVER_UPDATED - NEED_NO_GATEWAY}
    cause = "cannot reach the gateway"

    async with stopped(sandbox, "gateway"):
        for path, tab in live.items():
            place = tab.locator("main" if path in SHOW_A_PART else "#stale")
            await expect(place, path).to_be_visible()
            await expect(place, path).to_contain_text(cause, ignore_case=True)
            await expect(tab.locator("#problem"), path).to_have_count(0)
        await tabs["/drains/plan"].reload()
        await expect(tabs["/drains/plan"].locator("main")).to_contain_text(cause, ignore_case=True)
        assert (await tabs["/search"].reload()).ok

    for path, tab in live.items():
        await expect(tab.locator("#stale"), path).to_be_hidden()
        await expect(tab.locator("main"), path).not_to_contain_text(cause, ignore_case=True)
        await expect(tab.locator("#problem"), path).to_have_count(0)


async def test_a_page_that_began_as_an_error_becomes_the_real_one(sandbox, page, faults):
    faults.allow("status of 503")
    async with stopped(sandbox, "observer"):
        await page.goto("/")
        await expect(page.locator("main")).to_contain_text("observer is not running")
        await expect(page.locator("h1")).to_have_text("Overview")
        await page.goto(every_page(sandbox)["/history"])
        await expect(page.locator("h1")).to_have_text("observer is not running")
    await expect(page.locator("h1")).to_have_text("web")


async def test_a_tab_outlives_the_console_and_recovers_with_the_next(sandbox, browser, faults):
    faults.allow("net::ERR_")  # Chromium logs each fetch that gets no answer
    with Console(User.of(sandbox)) as first:
        async with open_page(browser, first, faults) as page:
            await page.goto("/")
            assert first.stop() == 0
            await expect(page.locator("#stale")).to_contain_text("oarlock ui is still running")
            await expect(page.locator("h1")).to_have_text("Overview")

            with Console(User.of(sandbox), "--port", str(first.port)) as second:
                await expect(page.locator("#stale")).to_contain_text("Open the address")
                await page.context.request.get(second.address)
                await expect(page.locator("#stale")).to_be_hidden()


async def test_a_browser_is_let_in_only_by_the_secret(console, browser, faults, tmp_path):
    faults.allow("status of 401")
    async with open_page(browser, console, faults) as page:
        await page.context.clear_cookies()
        await page.goto("/releases")
        await expect(page.locator("h1")).to_have_text("Open the address from your terminal")

        # By way of a file, as `oarlock ui` opens it, so that the request is from another site.
        (tmp_path / "open.html").write_text(leading_to(console.address))
        faults.origins.append(tmp_path.as_uri())
        await page.goto((tmp_path / "open.html").as_uri(), wait_until="commit")
        await expect(page.locator("h1")).to_have_text("Overview")
        assert page.url == console.url("/")
        assert await page.evaluate("document.cookie") == ""


async def test_a_lost_api_server_marks_a_page_stale_until_it_is_back(sandbox, page):
    await page.goto("/releases")
    async with stopped(sandbox, "kube-apiserver"):
        await expect(page.locator("#stale")).to_contain_text("Cannot reach the API server")
        await expect(page.locator("#stale code")).to_contain_text("oarlock up")
        await expect(page.locator("main")).to_contain_text("hello")
    await expect(page.locator("#stale")).to_be_hidden()
