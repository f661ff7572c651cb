"""Fills a sandbox with the browser tests' scenes, and takes the manual's pictures."""

import argparse
import asyncio
import contextlib
import tempfile
from pathlib import Path

from oarlock.testing import Sandbox
from tests.pictures import shots, terminal
from tests.pictures.camera import Camera
from tests.support.cli.user import User
from tests.support.console.browser import chromium
from tests.support.console.process import Console
from tests.support.console.scenes import boosts, drains, history, objects, overview, plan, releases
from tests.support.observer.endpoint import Endpoint

MANUAL = Path(__file__).resolve().parents[2] / "docs/pictures"
_SETTINGS = drains.SANDBOX_OPTIONS["settings"] | releases.SANDBOX_OPTIONS["settings"]


async def fill(sandbox, endpoint):
    """Returns the query that shows the history's scene."""
    # These two restart processes, so each runs alone.
    await overview.fill(sandbox, endpoint)
    story = await history.fill(sandbox)
    await asyncio.gather(*(scene.fill(sandbox) for scene in (boosts, objects, plan, releases)))
    await drains.fill(sandbox)  # last, since it cordons a node
    return story.query


async def review_errors(sandbox, browser, camera, directory):
    await camera.review([shots.STALE, shots.NO_SECRET], directory)
    kubeconfig = sandbox.kubeconfig_for(sandbox.token("no-rights"))
    with Console(User(KUBECONFIG=kubeconfig, OARLOCK_GATEWAY=sandbox.address("gateway"))) as other:
        await Camera(browser, other).review([shots.REFUSED], directory)
    with sandbox.stopped("gateway"):
        await camera.review([shots.NO_GATEWAY], directory)


async def take_pictures(sandbox, console, endpoint, review_directory):
    async with chromium() as browser:
        camera = Camera(browser, console)
        if review_directory:
            await camera.review(shots.EMPTY, review_directory / "empty")
        else:
            terminal.draw(sandbox, MANUAL / "terminal.svg")
        print("Filling the sandbox, which takes a few minutes.", flush=True)
        busy = shots.busy(await fill(sandbox, endpoint))
        if review_directory:
            await camera.review(busy, review_directory / "busy")
            await review_errors(sandbox, browser, camera, review_directory / "errors")
        else:
            await camera.publish(busy, MANUAL)


def main():
    parser = argparse.ArgumentParser(prog="make pictures ARGS=", description=__doc__)
    parser.add_argument(
        "--all",
        type=Path,
        metavar="DIR",
        help="instead write every page, dialog and error there, in light and dark",
    )
    review_directory = parser.parse_args().all
    with contextlib.ExitStack() as stack:
        directory = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        endpoint = stack.enter_context(Endpoint())
        sandbox = stack.enter_context(
            Sandbox(directory, settings=_SETTINGS, examples=not review_directory)
        )
        console = stack.enter_context(Console(User.of(sandbox)))
        asyncio.run(take_pictures(sandbox, console, endpoint, review_directory))


if __name__ == "__main__":
    main()
