"""What to take pictures of."""

from collections.abc import Awaitable, Callable, Sequence
from typing import NamedTuple

from playwright.async_api import Page

from oarlock_cli.console.addresses import object_url, url
from tests.support.console.scenes import boosts, drains, objects, overview, plan, releases
from tests.support.revision.routes import KSVC


class Shot(NamedTuple):
    name: str
    address: str
    steps: Sequence[Callable[[Page], Awaitable[None]]] = ()
    in_manual: str = ""
    """Its file's name, if the manual shows it."""
    height: int = 860
    """In the manual."""
    error: str = ""
    """What the browser is expected to log."""


def press(name):
    """The first button whose name begins so, and then whatever the dialog comes to show."""

    async def step(page):
        dialog = page.get_by_role("dialog")
        within = dialog if await dialog.is_visible() else page
        async with page.expect_response("**/actions/**"):
            await within.get_by_role("button", name=name).first.click()
        await dialog.locator("[data-message], [aria-disabled=true]").first.wait_for(
            state="detached"
        )

    return step


async def give_reason(page):
    await page.get_by_label("Reason").fill("node upgrade, until tonight")
    await page.locator("#action-command", has_text="tonight").wait_for()


async def follow_trace(page):
    await page.goto(
        await page.locator("#past-writes a[href^='/trace']").first.get_attribute("href")
    )


async def lose_the_cookie(page):
    await page.context.clear_cookies()
    await page.reload()


async def lose_the_console(page):
    await page.route("**/*", lambda route: route.abort())
    await page.locator("#stale").wait_for()


STALE = Shot("stale", "/", [lose_the_console], error="net::ERR_")
NO_SECRET = Shot("no-secret", "/plan", [lose_the_cookie], error="status of 401")
# A sandbox's gateway lets everybody in, so this needs an address that only reads the API server.
REFUSED = Shot("refused", url("/actions/pause", controller="revision"), error="status of 403")
NO_GATEWAY = Shot("no-gateway", "/", error="status of 503")

EMPTY = [
    Shot("overview", "/"),
    Shot("search", "/search"),
    Shot("search-results", url("/search", q="checkout")),
    Shot("object", object_url("Namespace", "", "default")),
    Shot("history", "/history"),
    Shot("history-namespace", url("/history", namespace="default")),
    Shot("drains", "/drains"),
    Shot("drain-plan", url("/drains/plan", node=drains.NODE)),
    Shot("releases", "/releases"),
    Shot("boosts", "/boosts"),
    Shot("plan", "/plan"),
]


def busy(history_query):
    service = {"namespace": releases.NAMESPACE, "name": "checkout"}
    stuck = object_url(KSVC, **service)
    revision = object_url("Revision.serving.knative.dev", objects.NAMESPACE, objects.REVISION)
    paused = object_url(KSVC, overview.NAMESPACE, "statements")
    return [
        Shot("overview", "/", in_manual="overview.png", height=1040),
        Shot("overview-namespace", url("/", namespace=overview.NAMESPACE)),
        Shot("search-results", url("/search", q="checkout")),
        Shot("object", revision, in_manual="object.png", height=800),
        Shot("object-failing", stuck),
        Shot("object-pod", object_url("Pod", drains.NAMESPACE, "kafka-2")),
        Shot("trace", revision, [follow_trace]),
        Shot("history", url("/history", history_query), in_manual="console.png"),
        Shot(
            "history-workload",
            url("/history", history_query, kind="Deployment.apps", name="search"),
        ),
        Shot("history-all", "/history"),
        Shot("drains", "/drains", in_manual="drains.png"),
        Shot("drain-plan", url("/drains/plan", node=drains.NODE)),
        Shot("releases", "/releases"),
        Shot("release", url("/releases/service", service, name="recommendations")),
        Shot("boosts", url("/boosts", namespace=boosts.PAYMENTS), in_manual="boosts.png"),
        Shot("boosts-all", "/boosts"),
        Shot("plan", "/plan", [plan.submit], in_manual="plan.png"),
        Shot("dialog-approve", "/drains", [press("Approve")]),
        Shot("dialog-preview", stuck, [press("Preview")]),
        Shot("dialog-reconcile", stuck, [press("Reconcile")]),
        Shot("dialog-reconciled", stuck, [press("Reconcile"), press("Reconcile")]),
        Shot("dialog-replay", "/", [press("Replay all")]),
        Shot("dialog-resume", paused, [press("Resume")]),
        Shot("dialog-pause", "/", [press("Pause transition-rule"), give_reason]),
    ]
