"""The other browser tests rely on these faults being noticed."""

import pytest

from tests.support.cli.user import User
from tests.support.console.browser import MARKUP, open_page
from tests.support.console.process import Console

pytestmark = pytest.mark.slow

MISDEEDS = {
    "console error": "() => console.error('x')",
    "script error": "() => { setTimeout(() => { throw new Error('x') }) }",
    "dialog": "() => alert('x')",
    "script-src-attr blocked": "markup => { document.body.innerHTML = markup }",
    "request to another origin": "() => { location = 'http://127.0.0.1:1/' }",
}


async def test_each_kind_of_fault_fails_a_test(browser, faults):
    with Console(User()) as console:

        async def misbehave():
            async with open_page(browser, console, faults) as page:
                await page.goto("/plan")
                for words, script in MISDEEDS.items():
                    await page.evaluate(script, MARKUP)
                    while not any(words in each for each in faults.unexpected()):
                        await page.wait_for_timeout(20)

        with pytest.raises(AssertionError, match="console error: x"):
            await misbehave()
