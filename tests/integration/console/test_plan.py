"""The Plan page, in a browser."""

import asyncio
import base64
import json
import re
import shlex

import pytest
from playwright.async_api import expect

from oarlock_cli.console.pages.plan.draft import MOST_BYTES
from oarlock_cli.console.wording import plain_kinds
from tests.support.cli.user import User
from tests.support.console.browser import MARKUP
from tests.support.console.scenes.plan import CHANGE, NAMESPACE, RUNNING, fill, submit

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def sandbox(module_sandbox_factory):
    sandbox = module_sandbox_factory(services=["revision", "hpa-marker"], tracing=False)
    asyncio.run(fill(sandbox))
    User.of(sandbox).plans("--all")
    return sandbox


def config_map(name, **data):
    metadata = {"name": name}
    return json.dumps({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": data})


async def test_each_example_works(page):
    for example, effect in [
        ("A Knative Service", "revision creates Revision example-00001"),
        ("A Deployment with an autoscaler", "hpa-marker changes Deployment example"),
    ]:
        await page.goto("/plan")
        await page.get_by_role("button", name=example).click()
        await expect(page.locator("#verdict")).to_contain_text("The plan passes.")
        await expect(page.locator("#effects")).to_contain_text(effect)
        await expect(page.locator("#manifest")).to_have_value(re.compile("name: example"))


async def test_it_says_what_its_command_says_and_changes_nothing(page, sandbox, tmp_path):
    await submit(page, "\ufeff" + CHANGE.replace("\n", "\r\n"))
    shown = await page.locator("#effects").locator("summary, li > p, .diff > *").all_inner_texts()
    shown += await page.locator(".plan-notes p, #verdict h2").all_inner_texts()
    assert "revision creates Revision catalog-00002" in shown
    await expect(page.locator(".same-change")).to_have_count(1)

    file = tmp_path / "manifest.yaml"
    file.write_text(CHANGE)
    command = await page.locator("#verdict .command code").inner_text()
    user = User.of(sandbox)
    user.environment["COLUMNS"] = "500"
    result = user.run(*(file if each == file.name else each for each in shlex.split(command)[1:]))
    printed = " ".join(re.sub("[│├└─`]", "", result.stdout).replace(f"{tmp_path}/", "").split())
    printed = plain_kinds(printed)
    assert [line for line in shown if " ".join(line.split()) not in printed] == []
    assert len(sandbox.api.list("Revision.serving.knative.dev", NAMESPACE)) == 1


async def test_the_tree_folds_and_leads_to_the_objects_that_exist(page):
    await submit(page)
    effects, deep = page.locator("#effects"), page.get_by_text("retain-replicas")
    await effects.locator("summary", has_text="creates Revision").press("Enter")
    await expect(deep).to_be_hidden()
    await page.get_by_role("button", name="Collapse all").click()
    await expect(effects.get_by_text("Configuration catalog")).to_be_hidden()
    await page.get_by_role("button", name="Expand all").click()
    await expect(deep).to_be_visible()

    await expect(effects.get_by_role("link", name="Revision catalog-00002")).to_have_count(0)
    await effects.get_by_role("link", name="Configuration catalog").click()
    await expect(page.get_by_role("heading", level=1)).to_contain_text("catalog")


async def test_a_result_survives_a_reload_and_going_back_and_is_not_planned_again(page, sandbox):
    text = f"{RUNNING}---\n{config_map('later')}"
    await submit(page, text, operation="Delete")
    address, verdict = page.url, page.locator("#verdict")
    assert "catalog" not in address
    await expect(page.locator("#effects")).to_contain_text("Kubernetes deletes Configuration")
    made = await verdict.locator("time").get_attribute("datetime")
    sandbox.api.create(json.loads(config_map("later")), NAMESPACE)

    await page.locator("#manifest").fill("typed meanwhile")
    await page.get_by_role("link", name="Full", exact=True).click()
    await expect(verdict).to_contain_text(f"-n {NAMESPACE} --delete --full")
    await expect(page.locator("#manifest")).to_have_value("typed meanwhile")
    await page.go_back()
    await expect(verdict).not_to_contain_text("--full")
    await page.reload()
    await page.goto("/plan")
    await page.go_back()
    await expect(verdict.locator("time")).to_have_attribute("datetime", made)
    await expect(page.locator("#manifest")).to_have_value(text)
    await expect(verdict).to_contain_text("1 to delete, 1 already gone")
    assert page.url == address
    assert sandbox.api.get("Service.serving.knative.dev", "catalog", NAMESPACE)

    await page.goto("/plan?id=0123")
    await expect(page.locator("#forgotten")).to_contain_text("There is no such plan.")


async def test_a_verdict_is_marked_while_the_form_is_not_what_was_planned(page):
    await submit(page)
    editor, edited = page.locator("#manifest"), page.locator("#edited")
    await expect(page.locator("#verdict")).to_contain_text("By controllers")
    await expect(edited).to_be_hidden()
    await editor.fill("a: [")
    await expect(edited).to_be_visible()
    await editor.press("Control+Enter")
    await expect(page.locator("#plan-problem")).to_be_visible()
    await page.go_back()
    await expect(editor).to_have_value("a: [")
    await expect(edited).to_be_visible()
    await editor.fill(CHANGE)
    await expect(edited).to_be_hidden()
    await page.get_by_label("Operation").select_option("delete")
    await expect(edited).to_be_visible()


async def test_a_slow_plan_shows_its_progress_and_keeps_what_is_typed(page, sandbox):
    await page.goto(f"/plan?namespace={NAMESPACE}")
    editor = page.locator("#manifest")
    await editor.fill(CHANGE)
    with sandbox.frozen("gateway"):
        await editor.press("Control+Enter")
        await expect(page.get_by_role("progressbar")).to_be_visible()
        await editor.fill("the next idea")
    await expect(page.locator("#verdict")).to_contain_text("1 to change")
    await expect(editor).to_have_value("the next idea")
    await expect(editor).to_be_focused()
    await expect(page.locator("#freshness")).to_be_hidden()


async def test_bad_yaml_names_its_line_and_keeps_the_text(page):
    text = "\n" + CHANGE.replace("    spec:", "\tspec:") + f"# </textarea>{MARKUP}"
    await submit(page, text)
    editor = page.locator("#manifest")
    await expect(page.locator("#plan-problem")).to_contain_text(re.compile("line 12: .* not tabs"))
    await expect(editor).to_have_value(text)
    selected = "(area) => area.value.slice(area.selectionStart, area.selectionEnd)"
    assert await editor.evaluate(selected) == "\tspec:"

    await editor.fill(CHANGE)
    await editor.press("Control+Enter")
    await expect(page.locator("#verdict")).to_be_visible()
    await page.go_back()
    await expect(editor).to_be_visible()


async def test_refusals_notes_and_markup_are_shown_and_a_secret_is_not(page):
    documents = [
        CHANGE.replace('"5"', '"many"'),
        "apiVersion: v1\nkind: Secret\nmetadata: {name: db}\nstringData: {password: hunter2}",
        config_map("<img src=x onerror=alert(1)>"),
        config_map("banner", text=MARKUP),
        f"apiVersion: v1\nkind: Namespace\nmetadata: {{name: {NAMESPACE}-new}}",
        f"apiVersion: v1\nkind: ConfigMap\nmetadata: {{name: a, namespace: {NAMESPACE}-new}}",
    ]
    await submit(page, "\n---\n".join(documents), namespace="")
    await expect(page.locator("#verdict")).to_contain_text("The plan fails, with 2 refusals.")
    await expect(page.locator("#notes-refused")).to_contain_text("'many' is not a count")
    await expect(page.locator("#notes-refused")).to_contain_text("<img src=x onerror=alert(1)>")
    await expect(page.locator("#notes-not-checked")).to_contain_text("which is in this input")
    await expect(page.locator("#effects")).to_contain_text("Create Secret default/db")
    await page.get_by_role("link", name="Full", exact=True).click()
    await expect(page.locator("#effects")).to_contain_text("<script>alert(2)</script>")

    await expect(page.locator("#secrets-left-out")).to_be_visible()
    html = await (await page.request.get(page.url)).text()
    assert "hunter2" not in html
    assert base64.b64encode(b"hunter2").decode() not in html


async def test_many_manifests_are_paged_and_too_much_text_is_refused(page, console):
    await submit(page, "\n".join(config_map(f"map-{number}") for number in range(30)))
    await expect(page.locator(".effects > li")).to_have_count(25)
    await page.get_by_role("link", name="Next").click()
    await expect(page.locator(".effects > li")).to_have_count(5)

    text = "#" * (MOST_BYTES + 1)
    await page.locator("#manifest").evaluate("(area, text) => area.value = text", text)
    await page.get_by_role("button", name="Plan", exact=True).click()
    await expect(page.locator("#too-large")).to_be_visible()
    headers = {"Origin": console.origin}
    answer = await page.request.post("/plan", form={"text": text}, headers=headers)
    assert "the text is over 1 MiB" in (await answer.text()).partition('id="plan-problem"')[2]


async def test_with_no_gateway_the_plan_is_incomplete(page, sandbox):
    with sandbox.stopped("gateway"):
        await submit(page)
    await expect(page.locator("#verdict")).to_contain_text("incomplete: cannot reach the gateway")
    await expect(page.locator("#effects")).to_contain_text("registry.example/catalog:1.5")
    User.of(sandbox).plans("--all")
