"""The start and end of an Oarlock process."""

import asyncio
import gc
import os
import signal
import sys
from collections.abc import Awaitable, Callable, Sequence
from typing import NoReturn, TypeVar

import uvloop

from oarlock.errors import InvalidInput, OarlockError, describe
from oarlock.host.logs import configure_logs
from oarlock.host.settings_loader import load_settings, usage
from oarlock.host.tracing import configure_tracing
from oarlock.kube import Kube
from oarlock.settings import Settings

S = TypeVar("S", bound=Settings)

Main = Callable[[S, Kube, asyncio.Event], Awaitable[None]]
"""Serves until the event is set."""


def run_process(name: str, settings_type: type[S], main: Main[S], arguments: Sequence[str]) -> None:
    """Exits with 2 for bad input and 1 for any other failure to start, saying why in one line."""
    if "--help" in arguments or "-h" in arguments:
        print(usage(settings_type, f"oarlock serve {name}"))
        return
    try:
        settings = load_settings(settings_type, arguments, os.environ)
        configure_logs(settings.log_level)
        flush_traces = configure_tracing(name)
        # Imports never become garbage, and decoded JSON has no cycles, so collect seldom.
        gc.freeze()
        gc.set_threshold(20_000, 20, 20)
        uvloop.run(_run(name, settings, main))
    except OarlockError as error:
        fail(error)
    flush_traces()


def fail(error: OarlockError) -> NoReturn:
    print(f"error: {describe(error)}", file=sys.stderr)
    sys.exit(2 if isinstance(error, InvalidInput) else 1)


async def _run(name: str, settings: S, main: Main[S]) -> None:
    stopping = asyncio.Event()
    for stop_signal in (signal.SIGTERM, signal.SIGINT):
        asyncio.get_running_loop().add_signal_handler(stop_signal, stopping.set)
    # An exec plugin may wait minutes for a login, which must not keep a signal waiting.
    connecting = asyncio.create_task(
        Kube.connect(settings.kubeconfig, settings.context, manager=f"oarlock-{name}")
    )
    stopped = asyncio.create_task(stopping.wait())
    await asyncio.wait([connecting, stopped], return_when=asyncio.FIRST_COMPLETED)
    stopped.cancel()
    if connecting.cancel():
        return
    kube = connecting.result()
    try:
        await kube.version()
        await main(settings, kube, stopping)
    finally:
        await kube.close()
