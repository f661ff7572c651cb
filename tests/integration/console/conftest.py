import pytest

from tests.support.cli.user import User
from tests.support.console.browser import Faults, chromium, open_page
from tests.support.console.process import Console


@pytest.fixture(scope="module")
def console(sandbox):
    """A file that needs a sandbox of its own overrides `sandbox`, with the scope `module`."""
    with Console(User.of(sandbox)) as running:
        yield running


@pytest.fixture
async def browser():
    async with chromium() as launched:
        yield launched


@pytest.fixture
def faults():
    return Faults([])


@pytest.fixture
async def page(browser, console, faults):
    async with open_page(browser, console, faults) as opened:
        yield opened
    assert not console.errors(), console.errors()
