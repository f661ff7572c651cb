"""Pausing a key by its object, its namespace or its controller."""

from oarlock.compat.imports import serve_old_names
from oarlock.errors import one_line
from oarlock.fields import Path, dig
from oarlock.keys import Object
from oarlock.objects import annotations

ANNOTATION = "oarlock.dev/paused"
"""On an object or a namespace. Its presence pauses; its value is the reason."""

ANNOTATION_PATH: Path = ("metadata", "annotations", ANNOTATION)

CONFIG_MAP_NAME = "oarlock-pause"
"""In the system namespace. Each entry pauses the controller it names; its value is the reason."""


def pause_reason(
    controller: str, switches: Object | None, namespace: Object | None, *objects: Object | None
) -> str:
    """Why work is paused, from the widest cause to the narrowest; empty if it is not."""
    causes = [
        (f"the controller {controller}", dig(switches, "data", controller)),
        ("the namespace", annotations(namespace).get(ANNOTATION)),
        *(("the object", annotations(obj).get(ANNOTATION)) for obj in objects),
    ]
    for what, reason in causes:
        if reason is not None:
            return one_line(f"{what} is paused: {reason or 'no reason given'}", 300)
    return ""


def object_pause_reason(obj: Object | None) -> str:
    """Why this one object is paused; empty if it is not."""
    return pause_reason("", None, None, obj)


serve_old_names(__name__)
