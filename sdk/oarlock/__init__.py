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
    from oarlock.admission import Allow, Deny, Review, Webhook
    from oarlock.attention import Attention
    from oarlock.context import Context, Remark
    from oarlock.controller import Controller, Done
    from oarlock.errors import Lines, NotOwned, NotServed, Retry, Terminal
    from oarlock.fields import dig
    from oarlock.keys import (
        CONFIG_MAP,
        DEPLOYMENT,
        NAMESPACE,
        POD,
        SECRET,
        SERVICE,
        Key,
        Kind,
        Object,
    )
    from oarlock.kube import ApiError, Conflict, Forbidden, Invalid, NotFound
    from oarlock.resources import (
        Column,
        Condition,
        Duration,
        IntOrString,
        Metadata,
        Model,
        Resource,
        Status,
    )
    from oarlock.roots import KeyFields, Reads, Root
    from oarlock.runtime.serving import serve
    from oarlock.selectors import Selector
    from oarlock.service import Service
    from oarlock.settings import ServiceSettings

__all__ = [
    "CONFIG_MAP",
    "DEPLOYMENT",
    "NAMESPACE",
    "POD",
    "SECRET",
    "SERVICE",
    "Allow",
    "ApiError",
    "Attention",
    "Column",
    "Condition",
    "Conflict",
    "Context",
    "Controller",
    "Deny",
    "Done",
    "Duration",
    "Forbidden",
    "IntOrString",
    "Invalid",
    "Key",
    "KeyFields",
    "Kind",
    "Lines",
    "Metadata",
    "Model",
    "NotFound",
    "NotOwned",
    "NotServed",
    "Object",
    "Reads",
    "Remark",
    "Resource",
    "Retry",
    "Review",
    "Root",
    "Selector",
    "Service",
    "ServiceSettings",
    "Status",
    "Terminal",
    "Webhook",
    "dig",
    "serve",
]

_HOMES = {
    "admission": ("Allow", "Deny", "Review", "Webhook"),
    "attention": ("Attention",),
    "context": ("Context", "Remark"),
    "controller": ("Controller", "Done"),
    "errors": ("Lines", "NotOwned", "NotServed", "Retry", "Terminal"),
    "fields": ("dig",),
    "keys": (
        "CONFIG_MAP",
        "DEPLOYMENT",
        "NAMESPACE",
        "POD",
        "SECRET",
        "SERVICE",
        "Key",
        "Kind",
        "Object",
    ),
    "kube": ("ApiError", "Conflict", "Forbidden", "Invalid", "NotFound"),
    "resources": (
        "Column",
        "Condition",
        "Duration",
        "IntOrString",
        "Metadata",
        "Model",
        "Resource",
        "Status",
    ),
    "roots": ("KeyFields", "Reads", "Root"),
    "runtime.serving": ("serve",),
    "selectors": ("Selector",),
    "service": ("Service",),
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
