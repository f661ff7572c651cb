"""Chromium, watched for anything that a page of the console must never do."""

import contextlib
import shutil

from playwright.async_api import async_playwright, expect

WAIT_MILLISECONDS = 60_000
MARKUP = "<img src=x onerror=alert(1)><script>alert(2)</script>\"'&amp;"
"""For names and messages. A page that takes it for HTML fails its test."""

_FLAGS = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-quic",
    "--no-first-run",
]
_REPORT_VIOLATIONS = """
document.addEventListener("securitypolicyviolation", (event) =>
  console.error(`${event.violatedDirective} blocked ${event.blockedURI}`));
"""

expect.set_options(timeout=WAIT_MILLISECONDS)


@contextlib.asynccontextmanager
async def chromium():
    program = shutil.which("chromium")
    assert program, "the browser tests need `chromium` on the PATH: see CONTRIBUTING.md"
    async with async_playwright() as playwright:
        browser = await playwright.chromium.launch(executable_path=program, args=_FLAGS)
        async with browser:
            yield browser


class Faults:
    """Console errors, script errors, policy violations, dialogs and requests to other origins."""

    def __init__(self, origins):
        self.origins = list(origins)
        self._seen, self._allowed = [], []

    def allow(self, words):
        """Such as `status of 404`, which Chromium logs when it loads an error page."""
        self._allowed.append(words)

    def unexpected(self):
        return [each for each in self._seen if not any(words in each for words in self._allowed)]

    async def watch(self, context):
        await context.add_init_script(_REPORT_VIOLATIONS)
        context.on("console", self._logged)
        context.on("weberror", lambda error: self._seen.append(f"script error: {error.error}"))
        context.on("dialog", self._dialog)
        await context.route(self._is_foreign, self._block)

    def _logged(self, message):
        if message.type == "error":
            self._seen.append(f"console error: {message.text} at {message.location['url']}")

    async def _dialog(self, dialog):
        self._seen.append(f"dialog: {dialog.message}")
        await dialog.dismiss()

    def _is_foreign(self, address):
        return not any(address.startswith(f"{origin}/") for origin in self.origins)

    async def _block(self, route):
        self._seen.append(f"request to another origin: {route.request.url}")
        await route.abort()


@contextlib.asynccontextmanager
async def open_page(browser, console, faults=None, **options):
    """A page with the console's cookie, at no address yet. `options` are Playwright's."""
    faults = faults or Faults([])
    faults.origins.append(console.origin)
    options = {"viewport": {"width": 1280, "height": 900}, "base_url": console.origin, **options}
    async with await browser.new_context(**options) as context:
        context.set_default_timeout(WAIT_MILLISECONDS)
        await faults.watch(context)
        await context.request.get(console.address, max_redirects=0)
        yield await context.new_page()
        assert not faults.unexpected(), "\n".join(faults.unexpected())
