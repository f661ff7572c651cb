"""Opens the console in the user's browser, without showing its secret to other users."""

import asyncio
import contextlib
import html
import os
import sys
import threading
import webbrowser
from pathlib import Path
from tempfile import NamedTemporaryFile

from oarlock.host.tasks import wait_for

_START_SECONDS = 120


async def open_address(address: str, admitted: asyncio.Event) -> None:
    """Anyone can read a browser's arguments, so it is given a private file that leads on."""
    if not _has_browser():
        return
    # A browser from a snap can read neither /tmp nor a hidden directory.
    directory = home if os.access(home := Path.home(), os.W_OK) else None
    with (
        contextlib.suppress(OSError),  # the address has been printed too
        NamedTemporaryFile("w", dir=directory, prefix="oarlock-console-", suffix=".html") as file,
    ):
        print(leading_to(address), file=file, flush=True)
        # Some browsers return only when they are closed.
        location = Path(file.name).as_uri()
        threading.Thread(target=webbrowser.open, args=[location], daemon=True).start()
        await wait_for(admitted, _START_SECONDS)


def leading_to(address: str) -> str:
    return f'<!doctype html><meta http-equiv="refresh" content="0;url={html.escape(address)}">'


def _has_browser() -> bool:
    """With no display, Python would start a text browser in the terminal."""
    return sys.platform != "linux" or any(map(os.getenv, ("DISPLAY", "WAYLAND_DISPLAY", "BROWSER")))
