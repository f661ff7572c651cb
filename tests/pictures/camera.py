"""Turns shots into files."""

from tests.support.console.browser import Faults, open_page

_MANUAL_WIDTH = 1440
_REVIEW_WIDTHS = {"light": 1440, "dark": 1024}
"""So that a review sees the narrowest window too."""
_RENAME_LEADER = """elements => elements.forEach((each) => {
  each.dataset.keep = "";
  each.textContent = "oarlock-gateway-0";
})"""
"""In a sandbox, the gateway has the name of the machine that takes the pictures."""


class Camera:
    def __init__(self, browser, console):
        self._browser, self._console = browser, console

    async def publish(self, shots, directory):
        """The top of each page that the manual shows."""
        for shot in shots:
            if shot.in_manual:
                size = {"width": _MANUAL_WIDTH, "height": shot.height}
                await self._take(shot, directory / shot.in_manual, "light", size, whole=False)

    async def review(self, shots, directory):
        for shot in shots:
            for theme, width in _REVIEW_WIDTHS.items():
                size = {"width": width, "height": 800}
                path = directory / f"{shot.name}-{theme}.png"
                await self._take(shot, path, theme, size, whole=True)

    async def _take(self, shot, path, theme, size, *, whole):
        options = {"color_scheme": theme, "viewport": size}
        faults = Faults([])
        if shot.error:
            faults.allow(shot.error)
        async with open_page(self._browser, self._console, faults, **options) as page:
            await page.goto(shot.address)
            for step in shot.steps:
                await step(page)
            await page.locator("#leader").evaluate_all(_RENAME_LEADER)
            if whole and not await page.get_by_role("dialog").is_visible():
                # Not `full_page`, which would end the sidebar where the window ends.
                height = await page.evaluate("document.documentElement.scrollHeight")
                await page.set_viewport_size(size | {"height": height})
            await page.mouse.move(0, 0)
            await page.screenshot(path=path)
        print(path, flush=True)
