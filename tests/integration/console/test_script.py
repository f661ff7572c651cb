"""What the script promises on every page: the reader's place, honest freshness and the theme."""

import asyncio

import pytest
from playwright.async_api import expect

from oarlock_cli.console.addresses import url
from tests.support.console.pages import every_page
from tests.support.console.scenes.overview import invalid_service
from tests.support.revision.routes import KSVC

pytestmark = pytest.mark.slow

_COUNT_REQUESTS = """() => {
  const real = window.fetch;
  window.requests = [];
  window.fetch = (address, options) => {
    requests.push(options.method ?? "GET");
    return real(address, options);
  };
}"""
_SET_HIDDEN = """hidden => {
  Object.defineProperty(document, "hidden", { value: hidden, configurable: true });
  document.dispatchEvent(new Event("visibilitychange"));
}"""
# It waits for the answer, since no other request is made while one is under way.
_START_UPDATES = """() => new Promise((resolve) => {
  document.addEventListener("oarlock:updated", () => resolve());
  document.getElementById("toggle-updates").click();
})"""

_LATE_SCRIPTS = """() => [...document.scripts].map((script) => script.src).filter(
  (address) => performance.getEntriesByName(address)[0].renderBlockingStatus !== "blocking")"""


@pytest.fixture(scope="module")
def sandbox(module_sandbox_factory):
    return module_sandbox_factory(examples=True)


async def with_stopped_clock(page):
    """Opens the Overview. Its timers then run only when the test lets time pass."""
    await page.clock.install(time=0)
    await page.clock.pause_at(1)
    await page.goto("/")
    await page.evaluate(_COUNT_REQUESTS)


async def requests_in_a_minute(page):
    await page.clock.run_for(60_000)
    return await page.evaluate("requests.splice(0)")


async def test_no_page_shows_before_its_buttons_work(page, sandbox):
    for address in every_page(sandbox).values():
        await page.goto(address)
        assert await page.evaluate(_LATE_SCRIPTS) == [], address


async def test_an_update_keeps_the_readers_place(page, sandbox, namespace):
    for number in range(7):
        sandbox.api.create(invalid_service(f"web-{number}"), namespace)
    await page.goto(url("/", namespace=namespace))
    items, more = page.locator("#attention li"), page.locator("#more-concerns")
    await expect(items).to_have_count(7)
    await more.locator("summary").click()
    await page.locator("#search").fill("half a wo")
    button, name = page.locator("#controller-revision .button"), "#controller-revision th"
    await button.focus()
    await page.evaluate(f"""() => {{
      getSelection().selectAllChildren(document.querySelector("{name}"));
      document.getElementById("controllers").scrollIntoView();
      scrollBy(0, 80);
    }}""")
    await expect(button).to_be_focused()
    before = await button.bounding_box()

    sandbox.api.create(invalid_service("web-7"), namespace)
    await expect(items).to_have_count(8)
    await expect(more).to_have_attribute("open", "")
    await expect(button).to_be_focused()
    await expect(page.locator("#search")).to_have_value("half a wo")
    assert await page.evaluate("getSelection().toString()") == "revision"
    assert (await button.bounding_box())["y"] == pytest.approx(before["y"], abs=1)

    await button.click()
    await page.get_by_label("Reason").fill("half a sen")
    sandbox.api.delete(KSVC, "web-0", namespace)
    await expect(items).to_have_count(7)
    await expect(page.get_by_label("Reason")).to_be_focused()
    await expect(page.get_by_label("Reason")).to_have_value("half a sen")


@pytest.mark.parametrize("order", ["abc", "cba", "bca", "cab", "xbya", "b"])
async def test_rows_change_places_around_the_one_in_use(page, order):
    await page.goto("/plan")
    seen = await page.evaluate(
        """async (order) => {
          const { patch } = await import("/static/script/patch.js");
          const list = (ids) => Object.assign(document.createElement("div"), {
            innerHTML: [...ids].map((id) => `<p id="${id}"><input value="${order}"></p>`).join(""),
          });
          const current = document.body.appendChild(list("abc"));
          const input = current.querySelector("#b input");
          input.focus();
          input.value = "typed";
          patch(current, list(order));
          const ids = [...current.children].map((row) => row.id);
          return [ids.join(""), document.activeElement.value];
        }""",
        order,
    )
    assert seen == [order, "typed"]


async def test_it_asks_nothing_while_stopped_or_hidden(page):
    await with_stopped_clock(page)
    await page.get_by_role("button", name="Stop updates").click()
    await expect(page.locator("#freshness")).to_have_attribute("data-state", "stopped")
    assert await requests_in_a_minute(page) == []

    await page.evaluate(_SET_HIDDEN, True)
    await page.evaluate(_START_UPDATES)
    assert await requests_in_a_minute(page) == ["GET"]

    await page.evaluate(_SET_HIDDEN, False)
    assert await requests_in_a_minute(page) != []


async def test_a_slow_answer_is_waited_for_and_marks_the_page_stale_until_it_comes(page, sandbox):
    await with_stopped_clock(page)
    with sandbox.frozen("gateway"):
        assert await requests_in_a_minute(page) == ["GET"]
        await expect(page.locator("#stale")).to_contain_text("has not answered")
        await expect(page.locator("#stale-since")).not_to_be_empty()
        await expect(page.locator("#controller-revision")).to_be_visible()
    await page.clock.resume()
    await expect(page.locator("#stale")).to_be_hidden()
    await expect(page.locator("#freshness")).to_have_attribute("data-state", "live")


async def test_an_action_is_sent_once_however_often_it_is_confirmed(page):
    await page.goto("/")
    await page.get_by_role("button", name="Pause hpa-marker").click()
    await page.get_by_label("Reason").fill("a test")
    await page.evaluate(_COUNT_REQUESTS)
    release = asyncio.Event()

    async def hold(route):
        await release.wait()
        await route.continue_()

    await page.route("**/actions/**", hold)
    for key in ("Enter", "Enter", "Escape", "Enter"):
        await page.keyboard.press(key)
    release.set()
    await expect(page.get_by_role("dialog")).to_contain_text("Paused the controller hpa-marker")
    assert (await page.evaluate("requests")).count("POST") == 1


async def test_the_focus_stays_in_the_content_when_its_element_goes(page):
    await page.goto("/")
    await page.evaluate("""() => {
      document.querySelector("main").appendChild(document.createElement("button")).focus();
    }""")
    await expect(page.locator("main")).to_be_focused()


async def test_an_enter_that_is_held_down_confirms_nothing(page):
    await page.goto("/")
    await page.get_by_role("button", name="Pause cpu-boost").focus()
    await page.keyboard.down("Enter")
    await page.get_by_label("Reason").fill("a test")
    await page.evaluate(_COUNT_REQUESTS)
    await page.keyboard.down("Enter")  # it is down already, so this is a repeat
    assert "POST" not in await page.evaluate("requests")


async def test_the_keys_reach_the_content_and_the_search_and_copy_a_command(page):
    await page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    await page.goto("/")
    await page.keyboard.press("Tab")
    await expect(page.get_by_role("link", name="Skip to the content")).to_be_in_viewport()
    await page.keyboard.press("Enter")
    await expect(page.locator("main")).to_be_focused()
    await page.keyboard.type("/deploy/web")
    await expect(page.locator("#search")).to_have_value("deploy/web")

    await page.get_by_role("button", name="Pause revision").click()
    await page.get_by_role("dialog").get_by_role("button", name="Copy the command").press("Enter")
    await expect(page.locator("dialog .copied")).to_be_visible()
    assert await page.evaluate("navigator.clipboard.readText()") == "oarlock pause revision"


async def test_the_theme_follows_the_system_until_one_is_chosen(page):
    light, dark, body = "rgb(246, 247, 249)", "rgb(14, 17, 22)", page.locator("body")
    await page.goto("/plan")
    await expect(body).to_have_css("background-color", light)
    await page.emulate_media(color_scheme="dark")
    await expect(body).to_have_css("background-color", dark)

    await page.get_by_label("Theme").select_option("light")
    await page.add_init_script("""
      new MutationObserver(() => {
        if (document.body) window.firstTheme ??= document.documentElement.dataset.theme ?? "none";
      }).observe(document, { childList: true, subtree: true });
    """)
    await page.reload()
    assert await page.evaluate("firstTheme") == "light"
    await expect(body).to_have_css("background-color", light)

    await page.get_by_label("Theme").select_option("system")
    await expect(body).to_have_css("background-color", dark)


async def test_no_page_scrolls_sideways_at_1024_pixels(page, sandbox):
    namespace, name = "n" * 63, "a" * 45
    sandbox.cluster.create_namespace(namespace)
    sandbox.api.create(invalid_service(name), namespace)
    await page.set_viewport_size({"width": 1024, "height": 768})
    await page.goto(url("/", namespace=namespace))
    await expect(page.locator("#attention")).to_contain_text(name)
    one = {"namespace": namespace, "name": name}
    addresses = [
        *every_page(sandbox).values(),
        *(url(path, namespace=namespace) for path in ("/", "/search", "/history", "/releases")),
        url("/object", kind=KSVC, **one),
        url("/releases/service", **one),
    ]
    too_wide = {}
    for address in addresses:
        assert (await page.goto(address)).ok, await page.locator("main").inner_text()
        if extra := await page.evaluate("""Math.max(
          ...[...document.querySelectorAll("html, .table-frame")].map(
            (each) => each.scrollWidth - each.clientWidth))"""):
            too_wide[address] = extra
    assert too_wide == {}
