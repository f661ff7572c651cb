"""The History page, after a bad minute in a shop."""

import asyncio
import re
from urllib.parse import parse_qs, urlsplit

import pytest
from playwright.async_api import expect

from oarlock import times
from oarlock_cli.console.addresses import url
from oarlock_cli.console.pages.history.page import LANES_PER_PAGE
from tests.support.cli.user import User
from tests.support.console.browser import MARKUP
from tests.support.console.scenes import history
from tests.support.observer.observers import Observer, event, pod

pytestmark = pytest.mark.slow

_TYPE_AS_THE_ANSWER_ARRIVES = """() => addEventListener("reset", (event) => {
  const input = document.getElementById("filter-name");
  if (event.target !== input.form || input.value !== "postgres") return;
  input.value += "-1";
  input.dispatchEvent(new Event("input", { bubbles: true }));
}, true)"""


@pytest.fixture(scope="module")
def sandbox(module_sandbox_factory):
    return module_sandbox_factory(services=["observer"])


@pytest.fixture(scope="module")
def scene(sandbox):
    return asyncio.run(history.fill(sandbox))


def lane(page, name):
    return page.locator(f"[data-pod='{name}']")


def group(page, name):
    return page.get_by_role("group", name=name, exact=True)


def window(page):
    """The seconds that the address names."""
    query = parse_qs(urlsplit(page.url).query)
    return [times.parse_time(query[name][0]).timestamp() for name in ("from", "to")]


def without_days(sentence):
    """Midnight can pass between two tellings of it."""
    return re.sub("(yesterday|today) ", "", sentence)


async def moved(page, action):
    """The window that an action leads to, once it is drawn."""
    before = page.url
    await action
    await page.wait_for_url(lambda address: address != before, wait_until="commit")
    start, end = window(page)
    await expect(page.locator("#lanes")).to_have_attribute("data-from", str(start))
    await expect(page.locator("#lanes")).to_have_attribute("data-to", str(end))
    return start, end


async def drag(page, track, start, end):
    box = await track.bounding_box()
    await page.mouse.move(box["x"] + box["width"] * start, box["y"] + 5)
    await page.mouse.down()
    await page.mouse.move(box["x"] + box["width"] * end, box["y"] + 5, steps=3)
    await page.mouse.up()


async def test_a_namespace_shows_each_pods_life_and_what_befell_it(scene, page):
    await page.set_viewport_size({"width": 1024, "height": 900})
    await page.goto(url("/history", scene.query))
    checkout, search = group(page, "checkout"), group(page, "search")
    await expect(checkout.locator(".pod")).to_have_count(6)
    await expect(checkout.locator(".pod.deleted:has(.bar.terminating)")).to_have_count(3)
    await expect(checkout.locator(".mark.rollout")).to_have_count(1)
    await expect(search.locator(".pod:has(.bar.failed):has(.mark.restart)")).to_have_count(1)
    await expect(group(page, "invoices").locator(".bar.succeeded")).to_have_count(1)
    await expect(page.locator("#missing .band.gap").first).to_be_visible()
    await lane(page, "postgres-0").locator(".mark.oom").hover()
    await expect(page.locator(".lane-tip")).to_contain_text("exited with code 137 (OOMKilled)")
    findings = page.locator("#findings")
    await expect(findings).to_contain_text("pod/postgres-0 OOMKilled at 1Gi")
    await expect(findings).to_contain_text("deployment/checkout image")
    await expect(findings).to_contain_text("may be missing")
    assert await page.evaluate("document.documentElement.scrollWidth") <= 1024


async def test_a_workload_is_told_as_the_command_tells_it(scene, page, sandbox):
    await page.goto(url("/history", scene.query))
    await page.get_by_role("link", name="Show only search").click()
    await expect(page.get_by_role("heading", level=1)).to_have_text("search")
    await expect(page.locator(".lane-group")).to_have_count(1)
    _, *words = (await page.locator("#equivalent code").inner_text()).split()
    summary = User.of(sandbox).json(*words)["summary"]
    assert any("rolled back" in sentence for sentence in summary)
    shown = await page.locator("#findings li > span:nth-child(2)").all_text_contents()
    assert list(map(without_days, shown)) == list(map(without_days, summary))
    await expect(page.locator("#entries")).to_contain_text("exited with code 1: no such index")


async def test_a_later_window_has_the_quiet_pods_and_not_those_that_are_gone(scene, page):
    await page.wait_for_function(f"() => Date.now() / 1000 > {scene.end.timestamp() + 6}")
    await page.goto(url("/history", scene.query, **{"from": scene.query["to"], "to": None}))
    lanes = group(page, "checkout").locator(".pod .track")
    await expect(lanes).to_have_count(3)
    for track in await lanes.all():
        await expect(track).to_have_attribute("aria-label", "Ready")
        await expect(track.locator(".bar")).to_have_attribute("width", "100.0%")


async def test_the_window_is_moved_by_dragging_buttons_and_keys_and_is_in_the_address(scene, page):
    await page.goto(url("/history", scene.query))
    start, end = window(page)
    length = end - start
    zoomed = await moved(page, drag(page, lane(page, "postgres-1").locator(".track"), 0.25, 0.75))
    assert zoomed == pytest.approx((start + length / 4, end - length / 4), abs=1.5)
    width = zoomed[1] - zoomed[0]
    panned = await moved(page, drag(page, page.locator("#axis .track"), 0.25, 0.5))
    assert panned == pytest.approx([each - width / 4 for each in zoomed], abs=1.5)
    earlier = await moved(page, page.keyboard.press("ArrowLeft"))
    assert earlier == pytest.approx([each - width / 2 for each in panned], abs=1)
    wide = await moved(page, page.get_by_role("link", name="Zoom out").click())
    assert wide[1] - wide[0] == 2 * width
    narrow = await moved(page, page.keyboard.press("+"))
    assert narrow[1] - narrow[0] == width
    assert await moved(page, page.go_back()) == wide


async def test_following_shows_a_new_pod_and_a_fixed_window_stays(scene, page, sandbox):
    namespace = sandbox.create_namespace()
    await page.goto(url("/history", namespace=namespace))
    await expect(page.locator("#no-lanes")).to_contain_text("No pod lived in this period")
    await page.get_by_role("link", name="5m", exact=True).click()
    sandbox.api.create(pod("early"), namespace)
    await expect(lane(page, "early").locator(".bar.ready")).to_be_visible()
    held = await moved(page, page.keyboard.press("f"))
    await page.wait_for_function(f"() => Date.now() / 1000 > {held[1] + 1}")
    sandbox.api.create(pod("late"), namespace)
    Observer(sandbox, "observer", namespace).wait_for("late", "ready")
    await page.reload()
    await expect(page.locator(".pod")).to_have_count(1)
    await page.get_by_role("link", name="Follow").click()
    await expect(lane(page, "late")).to_be_visible()
    assert parse_qs(urlsplit(page.url).query) == {"namespace": [namespace], "from": ["5m"]}


async def test_filters_narrow_the_lanes_and_the_entries(scene, page):
    await page.goto(url("/history", scene.query))
    await page.get_by_label("Name contains").fill("postgres")
    await expect(page.locator(".pod")).to_have_count(2)
    await expect(page.get_by_label("Name contains")).to_be_focused()
    await page.get_by_label("Warnings only").check()
    await expect(page.locator(".pod")).to_have_count(1)
    await expect(page.locator("#entries li.plain")).to_have_count(0)
    await page.get_by_label("Kind of entry").select_option("change")
    await expect(page.locator("#no-lanes")).to_contain_text("No pod matches the filter")
    query = parse_qs(urlsplit(page.url).query)
    assert [query[name] for name in ("q", "warnings", "source")] == [
        ["postgres"],
        ["1"],
        ["change"],
    ]
    await page.get_by_role("link", name="Clear the filter").click()
    await expect(group(page, "checkout")).to_be_visible()


async def test_typing_survives_the_answer_to_an_earlier_filter(scene, page):
    await page.goto(url("/history", scene.query))
    await page.evaluate(_TYPE_AS_THE_ANSWER_ARRIVES)
    await page.get_by_label("Name contains").fill("postgres")
    await expect(page.locator(".pod")).to_have_text(["postgres-1"])
    await expect(page.get_by_label("Name contains")).to_have_value("postgres-1")


async def test_many_pods_are_paged(scene, page, sandbox):
    namespace = sandbox.create_namespace()
    for number in range(LANES_PER_PAGE + 1):
        waiting = pod(f"batch-{number:02}")
        waiting["spec"]["schedulingGates"] = [{"name": "example.com/queue"}]
        sandbox.api.create(waiting, namespace)
    await page.goto(url("/history", namespace=namespace))
    await expect(page.locator(".pod")).to_have_count(LANES_PER_PAGE)
    await page.locator("#lane-pages").get_by_role("link", name="Next").click()
    await expect(page.locator(".pod")).to_have_text([f"batch-{LANES_PER_PAGE}"])
    await page.goto(url("/history", namespace=namespace, page=99))
    await expect(page.locator(".pod:has(.bar.pending)")).to_have_text([f"batch-{LANES_PER_PAGE}"])


async def test_the_start_leads_to_trouble_and_markup_stays_text(scene, page, sandbox):
    namespace = sandbox.create_namespace()
    uid = sandbox.api.create(pod("web"), namespace)["metadata"]["uid"]
    warning = event("about-the-pod", namespace, "web", "Pod", type="Warning", message=MARKUP)
    warning["involvedObject"]["uid"] = uid
    sandbox.api.create(warning)
    sandbox.api.create(event("about-a-widget", namespace, MARKUP, type="Warning"))
    await page.goto("/history")
    await expect(page.locator("#namespaces")).to_contain_text(history.NAMESPACE)
    await page.locator("#trouble").get_by_role("link", name=namespace).click()
    await expect(page.locator("#entries")).to_contain_text(f"Event Noted: {MARKUP}")
    await expect(
        page.locator("#entries").get_by_role("link", name=f"widget/{MARKUP}")
    ).to_be_visible()
    await lane(page, "web").locator(".mark.warning").hover()
    await expect(page.locator(".lane-tip")).to_contain_text(MARKUP)


async def test_a_node_and_a_pod_have_a_history(scene, page, sandbox):
    node = sandbox.api.get("Pod", "postgres-0", history.NAMESPACE)["spec"]["nodeName"]
    for subject in (
        {"namespace": "", "kind": "Node", "name": node},
        {"kind": "Pod", "name": "postgres-0"},
    ):
        await page.goto(url("/history", scene.query, **subject))
        await expect(lane(page, "postgres-0").locator(".mark.oom")).to_be_visible()
        await expect(page.locator("#findings")).to_contain_text("OOMKilled at 1Gi")


async def test_a_typo_is_named(scene, page, faults):
    await page.goto(url("/history", scene.query, kind="Deployment.apps", name="chekout"))
    await expect(page.locator("#no-words")).to_contain_text(
        re.compile("has no Deployment.*checkout")
    )
    faults.allow("status of 400")
    await page.goto(url("/history", {"namespace": history.NAMESPACE, "from": "soon"}))
    await expect(page.locator("#problem")).to_contain_text("'soon' is not a time")
