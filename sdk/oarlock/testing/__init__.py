"""Tests of a controller: in memory with `Harness`, or on a real control plane with `Sandbox`.

Put `pytest_plugins = ["oarlock.testing.plugin"]` in the top conftest.py for the sandbox's fixtures.
"""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from oarlock.offline.refusals import NotImitated
    from oarlock.recording.playback import NotRecorded
    from oarlock.sandbox.api import Api, ApiError
    from oarlock.sandbox.errors import SandboxError
    from oarlock.sandbox.options import SERVICES
    from oarlock.testing.harness.api import Harness
    from oarlock.testing.harness.results import (
        Event,
        Forecast,
        NotSettled,
        Read,
        RuleBroken,
        Run,
        Written,
    )
    from oarlock.testing.polling import consistently, eventually
    from oarlock.testing.sandbox import Sandbox

__all__ = [
    "SERVICES",
    "Api",
    "ApiError",
    "Event",
    "Forecast",
    "Harness",
    "NotImitated",
    "NotRecorded",
    "NotSettled",
    "Read",
    "RuleBroken",
    "Run",
    "Sandbox",
    "SandboxError",
    "Written",
    "consistently",
    "eventually",
]

_HOMES = {
    "offline.refusals": ("NotImitated",),
    "recording.playback": ("NotRecorded",),
    "sandbox.api": ("Api", "ApiError"),
    "sandbox.errors": ("SandboxError",),
    "sandbox.options": ("SERVICES",),
    "testing.harness.api": ("Harness",),
    "testing.harness.results": (
        "Event",
        "Forecast",
        "NotSettled",
        "Read",
        "RuleBroken",
        "Run",
        "Written",
    ),
    "testing.polling": ("consistently", "eventually"),
    "testing.sandbox": ("Sandbox",),
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        """Import on first use, so that the harness and the sandbox do not load each other."""
        for module, names in _HOMES.items():
            if name in names:
                return getattr(importlib.import_module(f"oarlock.{module}"), name)
        raise AttributeError(f"module 'oarlock.testing' has no attribute {name!r}")
