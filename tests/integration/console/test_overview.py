"""The Overview, and its actions: pause, resume and replay."""

import asyncio
import shlex

import pytest
from playwright.async_api import expect

from oarlock.fields import dig
from oarlock.pause import ANNOTATION_PATH, CONFIG_MAP_NAME
from oarlock.testing import eventually
from oarlock_cli.console.addresses import object_url, url
from tests.support.cli.user import User
from tests.support.console.browser import MARKUP, open_page
from tests.support.console.process import Console
from tests.support.console.scenes import overview as scene
from tests.support.observer.endpoint import Endpoint
from tests.support.revision.routes import KSVC

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def endpoint():
    with Endpoint() as running:
        yield running


@pytest.fixture(scope="module")
def sandbox(module_sandbox_factory, endpoint):
    sandbox = module_sandbox_factory(services=["revision", "observer"])
    asyncio.run(scene.fill(sandbox, endpoint))
    return sandbox


def pause_of_revision(sandbox):
    return dig(sandbox.api.find("ConfigMap", CONFIG_MAP_NAME, "oarlock-system"), "data", "revision")


async def confirm(page, button, outcome):
    dialog = page.get_by_role("dialog")
    await dialog.get_by_role("button", name=button, exact=True).click()
    await expect(dialog.get_by_role("heading")).to_have_text(outcome)
    await dialog.get_by_role("button", name="Close").click()


async def test_it_leads_with_what_needs_attention_and_names_each_thing_once(page, sandbox):
    await page.goto("/")
    item = page.locator("#attention li", has_text="billing/invoices")
    await expect(item).to_have_count(1)
    await expect(item).to_contain_text("PORT is reserved")
    address = object_url(KSVC, "billing", "invoices")
    await expect(item.get_by_role("link")).to_have_attribute("href", address)
    _, *words = shlex.split(await item.locator(".command code").inner_text())
    assert "PORT is reserved" in User.of(sandbox).sees(*words)
    assert User.of(sandbox).sees("status").count("PORT is reserved") == 1

    await expect(page.locator("main h2").first).to_contain_text("Needs attention")
    await expect(page.locator("#controller-revision .badge")).to_have_text("Failing")
    await expect(page.locator("#controller-observer .button")).to_have_count(0)
    await expect(page.locator("#writes")).to_contain_text("Created Deployment billing/statements")
    await expect(page.locator("#watches li", has_text="Deployment")).to_contain_text("1")
    await expect(page.locator("#receiver-pager .badge")).to_have_text("Has refused records")
    await expect(page.locator("#receiver-archive .badge")).to_have_text("OK")

    await page.get_by_role("link", name="Receiver pager").click()
    await expect(page.locator("#dead-letters [aria-current]")).to_have_text("pager")


async def test_every_page_says_that_a_namespace_does_not_exist(page):
    notice = page.locator("#no-namespace")
    for path in ("/", "/search", "/history", "/drains", "/releases", "/plan"):
        await page.goto(f"{path}?namespace=biling")
        await expect(notice, path).to_contain_text("There is no namespace biling.")
    await page.goto("/?namespace=billing")
    await expect(page.locator("#attention")).to_be_visible()
    await expect(notice).to_have_count(0)


async def test_an_objects_namespace_does_not_become_the_filter(page):
    overview = page.get_by_role("navigation", name="Pages").get_by_role("link", name="Overview")
    one = {"kind": KSVC, "namespace": "billing", "name": "statements"}
    for path in ("/object", "/releases/service", "/history"):
        await page.goto(url(path, one))
        await expect(overview, path).to_have_attribute("href", "/")
        await expect(page.locator("#namespace"), path).to_have_value("")
    await page.goto("/history?namespace=billing")
    await expect(overview).to_have_attribute("href", "/?namespace=billing")


async def test_a_namespace_narrows_it_and_can_be_paused(page, sandbox, namespace):
    def reason():
        return dig(sandbox.api.get("Namespace", namespace), *ANNOTATION_PATH)

    sandbox.api.create(scene.invalid_service("own"), namespace)
    await page.goto("/")
    await page.get_by_role("textbox", name="Namespace").fill(namespace)
    await page.keyboard.press("Enter")
    await expect(page.get_by_role("heading", level=1)).to_have_text(f"Overview of {namespace}")
    await expect(page.locator("#attention")).to_contain_text(f"{namespace}/own")
    await expect(page.locator("#attention")).not_to_contain_text("billing/invoices")

    await page.get_by_role("button", name="Pause this namespace").click()
    await page.get_by_label("Reason").fill("a freeze")
    await confirm(page, "Pause", f"Paused Namespace {namespace}")
    assert reason() == "a freeze"

    await page.get_by_role("button", name=f"Resume Namespace {namespace}").click()
    await confirm(page, "Resume", f"Resumed Namespace {namespace}")
    assert reason() is None


async def test_a_controller_is_paused_by_keyboard_alone_and_its_command_does_the_same(
    page, sandbox
):
    await page.goto("/")
    opener, dialog = page.locator("#controller-revision .button"), page.get_by_role("dialog")
    for _ in range(60):
        await page.keyboard.press("Tab")
        if await opener.evaluate("button => button === document.activeElement"):
            break
    await page.keyboard.press("Space")
    await expect(dialog.get_by_label("Reason")).to_be_focused()
    await page.keyboard.press("Escape")
    await expect(dialog).to_be_hidden()
    await expect(opener).to_be_focused()
    assert pause_of_revision(sandbox) is None

    reason = f"$HOME is {MARKUP}"
    words = ["oarlock", "pause", "revision", "--reason", reason]
    await page.keyboard.press("Enter")
    await expect(dialog.get_by_label("Reason")).to_be_focused()
    await page.keyboard.type(reason)
    await expect(dialog.locator(".command code")).to_have_text(shlex.join(words))
    await page.keyboard.press("Enter")
    await expect(dialog.get_by_role("heading")).to_have_text("Paused the controller revision")
    assert pause_of_revision(sandbox) == reason
    assert not User.of(sandbox).json(*words[1:])["changed"]
    await page.keyboard.press("Enter")
    await expect(page.locator("#pause-revision")).to_contain_text(reason)
    await expect(page.locator("#controller-revision .badge")).to_have_text("Paused")
    await expect(opener).to_be_focused()

    await page.keyboard.press("Enter")
    await expect(dialog).to_contain_text(reason)
    await expect(dialog.get_by_role("button", name="Cancel")).to_be_focused()
    await page.keyboard.press("Tab")
    await page.keyboard.press("Enter")
    await expect(dialog.get_by_role("heading")).to_have_text("Resumed the controller revision")
    assert pause_of_revision(sandbox) is None


async def test_an_object_is_resumed_from_the_list_of_pauses(page, sandbox):
    await page.goto("/")
    row = page.locator("#pauses tr", has_text=scene.PAUSE_REASON)
    await row.get_by_role("button", name="Resume").click()
    command = "oarlock resume service.serving.knative.dev/statements -n billing"
    await expect(page.locator("#action-command code")).to_have_text(command)
    await confirm(page, "Resume", "Resumed Knative Service billing/statements")
    assert dig(sandbox.api.get(KSVC, "statements", "billing"), *ANNOTATION_PATH) is None
    await expect(row).to_have_count(0)


async def test_a_refusal_is_shown_in_the_dialog_with_the_reason_still_there(browser, sandbox):
    reading = [{"apiGroups": ["*"], "resources": ["*"], "verbs": ["get", "list"]}]
    kubeconfig = sandbox.kubeconfig_for(sandbox.token("reader", rules=reading))
    with Console(
        User(KUBECONFIG=kubeconfig, OARLOCK_GATEWAY=sandbox.address("gateway"))
    ) as console:
        async with open_page(browser, console) as page:
            await page.goto("/")
            await page.get_by_role("button", name="Pause revision").click()
            await page.get_by_label("Reason").fill("an incident")
            await page.keyboard.press("Enter")
            await expect(page.get_by_role("dialog").get_by_role("alert")).to_contain_text("patch")
            await expect(page.get_by_label("Reason")).to_have_value("an incident")
    assert pause_of_revision(sandbox) is None


async def test_one_dead_letter_is_replayed_and_then_the_rest(page, sandbox, endpoint):
    scene.refuse(sandbox, "markup", MARKUP)
    await page.goto("/")
    letters = page.locator("#dead-letters tbody tr")
    await expect(letters).to_have_count(3)
    endpoint.answer = lambda request: 200

    await letters.filter(has_text=MARKUP).get_by_role("button", name="Replay").click()
    await confirm(page, "Replay", "Trying 1 dead letter again")
    eventually(lambda: sandbox.status("observer").details["receiver.pager.delivered"] == "1")
    paged = [each for each in endpoint.requests if each.path == "/pager"]
    assert paged[-1].json["message"] == MARKUP
    await expect(letters).to_have_count(2)

    await letters.first.get_by_role("button", name="Replay").click()
    _, *words = shlex.split(await page.locator("#action-command code").inner_text())
    assert User.of(sandbox).json(*words) == {"replayed": "1"}
    assert "needs --replay" in User.of(sandbox).is_told(2, "receivers", *words[-2:])
    assert "--id is empty" in User.of(sandbox).is_told(2, "receivers", "--replay", "--id", "")
    await confirm(page, "Replay", "There was nothing to replay")

    await page.get_by_role("button", name="Replay all of pager").click()
    await confirm(page, "Replay", "Trying 1 dead letter again")
    await expect(page.locator("#dead-letters")).to_have_count(0)
    assert scene.dead_letters(sandbox) == 0


async def test_without_the_observer_the_rest_still_shows(page, sandbox):
    with sandbox.stopped("observer"):
        await page.goto("/")
        await expect(page.locator("#controller-observer .badge")).to_have_text("Down")
        await expect(page.locator("#attention li").first).to_contain_text("observer is down")
        await expect(page.locator("#writes")).to_contain_text("observer is not running")
        await expect(page.locator("#attention")).to_contain_text("billing/invoices")
