"""The Drains page and the action approve, in a browser."""

import asyncio
import re
import shlex
import time

import pytest
from playwright.async_api import expect

from oarlock import pause
from oarlock.testing import eventually
from oarlock_cli.console.addresses import url
from tests.support.cli.user import User
from tests.support.console.browser import MARKUP
from tests.support.console.limited import page_of_account, unreadable
from tests.support.console.scenes import drains as scene
from tests.support.transition_rule.builders import (
    budget,
    label_check,
    pod_budget,
    policy,
    rule_set,
    workload,
)
from tests.support.transition_rule.gates import approval, approver_rules, between, freeze
from tests.support.transition_rule.space import NAME, POLICY, Space, refusal

pytestmark = pytest.mark.slow

APPROVAL = "DisruptionApproval"
IN_SCENE = url("/drains", namespace=scene.NAMESPACE)


@pytest.fixture(scope="module")
def sandbox(module_sandbox_factory):
    return module_sandbox_factory(services=[NAME], tracing=False, **scene.SANDBOX_OPTIONS)


@pytest.fixture(scope="module")
def upgrade(sandbox):
    return asyncio.run(scene.fill(sandbox))


@pytest.fixture
def space(sandbox, namespace):
    """The pod db-0 is on node-3, and may be evicted only with an approval."""
    space = Space(sandbox, namespace, POLICY)
    space.create(scene.on_node(workload("StatefulSet", "db", 1, {"test": namespace}), "node-3"))
    eventually(space.available)
    space.add_rules(policy(approval("8h", name=MARKUP)))
    space.opt_in()
    return space


def budget_of(page, kind, name):
    return page.locator(f'[id="budget-{kind}-{scene.NAMESPACE}.{name}"]')


async def open_approval(page, space):
    await page.goto(url("/drains", namespace=space.name))
    await page.get_by_role("button", name=f"Approve {space.name}/db-0").click()
    dialog = page.get_by_role("dialog")
    await expect(dialog).to_contain_text(space.uid("db-0"))
    return dialog


async def test_a_held_drain_goes_on_once_its_approver_approves(browser, sandbox, space, tmp_path):
    uid = space.uid("db-0")
    async with page_of_account(browser, sandbox, space.name, "ana", approver_rules()) as page:
        with space.draining("node-3", tmp_path / "drain.log") as drain:
            dialog = await open_approval(page, space)
            await expect(page.locator("#approvals")).to_contain_text(f"rule {MARKUP}")
            await expect(page.locator("#approvals")).to_contain_text("node-3")
            await dialog.get_by_label("Reason").fill(MARKUP)
            flags = ["-n", space.name, "--policy", "db", "--uid", uid, "--reason", MARKUP]
            command = shlex.join(["oarlock", "approve", "db-0", *flags])
            await expect(dialog.locator("#action-command code")).to_have_text(command)
            assert (drain.poll(), space.api.list(APPROVAL, space.name)) == (None, [])

            await dialog.get_by_role("button", name="Approve").click()
            await expect(dialog).to_contain_text(f"Approved {space.name}/db-0")
            await expect(dialog).to_contain_text(MARKUP)
            assert await asyncio.to_thread(drain.wait, 60) == 0
        await dialog.get_by_role("button", name="Close").click()
        await expect(page.locator("#approvals")).to_have_count(0)
        await expect(page.locator("main")).to_be_focused()
    (stored,) = space.api.list(APPROVAL, space.name)
    approver = f"system:serviceaccount:{space.name}:ana"
    names = {"policy": "db", "podName": "db-0", "podUID": uid}
    assert stored["spec"] == names | {"approver": approver, "reason": MARKUP}


async def test_a_namesake_of_the_pod_that_was_shown_is_not_approved(page, space):
    assert refusal(space.evict, "db-0")
    dialog, shown = await open_approval(page, space), space.uid("db-0")
    space.delete("db-0")
    eventually(lambda: space.uid("db-0") != shown)
    await dialog.get_by_role("button", name="Approve").click()
    await expect(dialog).to_contain_text("may have been replaced")
    assert space.api.list(APPROVAL, space.name) == []


async def test_one_who_may_only_look_is_told_which_role_approves(browser, sandbox, space):
    assert refusal(space.evict, "db-0")
    rules = [rule | {"verbs": ["get", "list"]} for rule in approver_rules()]
    async with page_of_account(browser, sandbox, space.name, "viewer", rules) as page:
        await page.goto("/drains")
        await expect(page.locator("#confined")).to_contain_text(f"Only the namespace {space.name}")
        await expect(page.locator("#refused-Node")).to_contain_text("You may not list Nodes")
        await expect(page.locator("#nodes, #total-cordoned")).to_have_count(0)
        dialog = await open_approval(page, space)
        await expect(page.locator("#no-namespace")).to_have_count(0)
        await dialog.get_by_role("button", name="Approve").click()
        await expect(dialog.get_by_role("alert")).to_contain_text("the role oarlock-approver")
    assert space.api.list(APPROVAL, space.name) == []


@pytest.mark.parametrize(
    ("address", "words"),
    [
        ("/actions/approve?namespace=orders&pod=ledger-0", "uid is missing"),
        ("/drains?nodes=two", "nodes must be a whole number"),
        ("/drains/plan", "say which nodes to drain"),
    ],
)
async def test_a_bad_address_is_explained(page, faults, address, words):
    faults.allow("status of 400")
    await page.goto(address)
    await expect(page.locator("#problem")).to_contain_text(words)


async def test_it_shows_who_waits_where_and_who_has_the_slots(page, upgrade):
    await page.set_viewport_size({"width": 1024, "height": 800})
    await page.goto(IN_SCENE)
    await expect(page.locator("#total-approvals .stat-value")).to_have_text("2")
    await expect(page.locator("#total-waiting .stat-value")).to_have_text("5")
    frozen = page.locator("#waits tr", has_text="reports-0")
    await expect(frozen).to_contain_text("The end of a freeze Another 6h5")
    await expect(page.locator("#waits tr", has_text="search-1")).to_contain_text(
        "Both slots are taken search-0 holds a slot 1 pod is down or missing"
    )
    await expect(page.locator("#zone-zone-2")).to_contain_text("1 cordoned 7 pods held")
    await expect(page.locator("#zone-zone-2")).to_contain_text("Open for orders/kafka")
    await expect(page.locator("#node-table tbody tr").first).to_contain_text(
        "16 pods left in this namespace 7 held by rules "
        "2 under the PodDisruptionBudget orders/redis"
    )
    search = budget_of(page, "PodTransitionRule", "search")
    await expect(search).to_contain_text("1 granted 1 down 2 of 5 pods may be away at once")
    await expect(search).to_contain_text("search-0 holds a slot, and may go")
    await expect(search.locator(".slot")).to_have_count(2)
    await expect(budget_of(page, POLICY, "kafka")).to_contain_text("Only zone-2 is open")
    await expect(budget_of(page, POLICY, "cart")).to_contain_text("replaced by the Deployment cart")
    await expect(budget_of(page, "PodDisruptionBudget", "kafka")).to_contain_text("2 free slots")
    assert await page.evaluate("document.documentElement.scrollWidth") == 1024

    await page.goto(f"{IN_SCENE}&node=node-1")
    await expect(page.locator("#nobody-waits")).to_contain_text("No rule holds a pod on this node")


async def test_a_drain_is_planned_as_the_command_plans_it_and_only_on_request(
    page, sandbox, upgrade
):
    await page.goto(IN_SCENE)
    await page.get_by_role("link", name="Plan drain of node-2").click()
    verdict = page.locator("#verdict")
    await expect(verdict).to_contain_text("the drain of node-2 would never end")
    command = await page.locator(".command code").last.inner_text()
    printed = User.of(sandbox).run(*shlex.split(command)[1:]).stdout
    assert " ".join(printed.split()).startswith(await verdict.locator("p").inner_text())
    await expect(page.locator("#section-1")).to_contain_text("Held by PodDisruptionBudget redis")
    await expect(page.locator("#section-2")).to_contain_text(re.compile(r"cart-\S+ may only be"))
    await expect(page.locator("main")).to_have_attribute("data-refresh-seconds", "0")

    await page.get_by_label("Assume that a new node").check()
    await page.get_by_role("button", name="Plan again").click()
    await expect(page.locator(".command code").last).to_have_text(f"{command} --new-nodes")
    await page.goto(url("/drains/plan", node="node-9"))
    await expect(verdict).to_contain_text("node-9")
    await expect(page.locator("main")).to_have_attribute("data-refresh-seconds", "0")


async def test_a_refresh_writes_nothing_and_lists_pods_only_by_node(browser, sandbox, upgrade):
    rules = [{"apiGroups": [""], "resources": ["pods", "nodes"], "verbs": ["get", "list"]}]
    rules += [rule | {"verbs": ["get", "list"]} for rule in approver_rules()]
    began = time.time()
    async with page_of_account(browser, sandbox, "orders", "bo", rules, everywhere=True) as page:
        await page.goto(IN_SCENE)
        async with page.expect_response(lambda response: "/drains" in response.url):
            pass
    requests = sandbox.audit.requests(began, account="bo", resource="pods")
    lists = [each.uri for each in requests if each.verb == "list"]
    assert lists
    assert all("spec.nodeName" in uri and "resourceVersion=0" in uri for uri in lists)
    read = [each.name for each in requests if each.verb == "get"]
    assert "ledger-0" in read
    assert read.count("ledger-0") == 1
    assert sandbox.audit.writes(began, account="bo") == []


async def test_a_slot_is_called_free_only_while_the_guard_gives_it_out(page, sandbox, namespace):
    space = Space(sandbox, namespace)
    space.add_workload("StatefulSet", "db", 2)
    space.add_rules(rule_set(budget(1), guard="eviction"))
    await page.goto(url("/drains", namespace=namespace))
    card, badge = page.locator(".budget"), page.locator(".budget .badge")
    await expect(card).to_contain_text("It holds no drain: its namespace lacks the label")
    await expect(badge).to_have_text("Not enforced")
    space.opt_in()
    await expect(badge).to_have_text("1 free slot")
    space.annotate("db", {pause.ANNOTATION: MARKUP}, space.kind)
    await expect(card).to_contain_text(f"is paused: {MARKUP}")
    await expect(badge).to_have_text("Lets no pod go")


async def test_a_free_slot_is_not_green_under_a_freeze(page, space):
    space.edit_rules(freeze(between(time.time() - 3600, time.time() + 3600)), budget(1))
    await page.goto(url("/drains", namespace=space.name))
    badge = page.locator(".budget .badge")
    await expect(badge).to_have_text("1 free slot, if the schedule allows")
    assert refusal(space.evict, "db-0")
    await expect(badge).to_have_text("1 free slot, but frozen")


async def test_a_malformed_budget_is_named_and_the_others_still_show(page, sandbox, space):
    space.create(pod_budget("odd", maxUnavailable=1))
    space.edit_rules(label_check(name=MARKUP))
    assert refusal(space.evict, "db-0")
    with unreadable(sandbox, "pdb", "odd", space.name):
        await page.goto(url("/drains", namespace=space.name))
        await expect(page.locator("#malformed")).to_contain_text(f"{space.name}/odd: it is nested")
        await expect(page.locator("#waits")).to_contain_text(f"rule {MARKUP}")
        await expect(page.locator("#budgets")).to_contain_text(f"{MARKUP} (labelCheck)")


async def test_without_the_controller_its_last_word_is_marked_as_stale(page, sandbox, upgrade):
    await page.goto(IN_SCENE)
    with sandbox.stopped(NAME):
        await expect(page.locator("#doubt")).to_contain_text("No replica of transition-rule")
        await expect(page.locator("#approvals tbody tr")).to_have_count(2)
    await expect(page.locator("#doubt")).to_have_count(0)
