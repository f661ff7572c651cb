"""The Oarlock SDK: subclass `Controller`, declare roots, write `reconcile`, call `serve`."""

import importlib
import os
from typing import TYPE_CHECKING, Any

from oarlock.compat.aliases import MODULES as _OLD_MODULES
from oarlock.compat.imports import old_module, serve_old_modules

# gRPC reads these when it is imported. Its fork handlers hang when a kubeconfig's exec plugin
# starts during a call, and its own log lines are not JSON.
os.environ.setdefault("GRPC_ENABLE_FORK_SUPPORT", "0")
os.environ.setdefault("GRPC_VERBOSITY", "NONE")

serve_old_modules()

if TYPE_CHECKING:
    from oarlock.context import Context
    from oarlock.controller import Controller, Done
    from oarlock.errors import Retry, Terminal
    from oarlock.keys import Key, Kind, Object
    from oarlock.roots import KeyFields, Reads, Root
    from oarlock.runtime.serving import serve
    from oarlock.selectors import Selector
    from oarlock.settings import ServiceSettings

__all__ = [
    "Context",
    "Controller",
    "Done",
    "Key",
    "KeyFields",
    "Kind",
    "Object",
    "Reads",
    "Retry",
    "Root",
    "Selector",
    "ServiceSettings",
    "Terminal",
    "serve",
]

_HOMES = {
    "context": ("Context",),
    "controller": ("Controller", "Done"),
    "errors": ("Retry", "Terminal"),
    "keys": ("Key", "Kind", "Object"),
    "roots": ("KeyFields", "Reads", "Root"),
    "selectors": ("Selector",),
    "runtime.serving": ("serve",),
    "settings": ("ServiceSettings",),
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        """Import on first use, so that `oarlock.keys` alone does not load gRPC."""
        for module, names in _HOMES.items():
            if name in names:
                return getattr(importlib.import_module(f"oarlock.{module}"), name)
        if f"oarlock.{name}" in _OLD_MODULES:
            return old_module(f"oarlock.{name}")
        raise AttributeError(f"module 'oarlock' has no attribute {name!r}")
