"""Which pods `kubectl drain` evicts, and which flags it wants before it begins."""

from collections.abc import Set
from typing import NamedTuple

from oarlock.fields import dig
from oarlock.keys import Object
from oarlock.objects import annotations, controller_of, has_finished, is_terminating

MIRROR_ANNOTATION = "kubernetes.io/config.mirror"


class Treatment(NamedTuple):
    evicts: bool
    flags: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()


def daemon_set_of(pod: Object) -> str:
    """Its name, or empty."""
    owner = controller_of(pod) or {}
    is_daemon = (owner.get("apiVersion"), owner.get("kind")) == ("apps/v1", "DaemonSet")
    return owner["name"] if is_daemon else ""


def treatment_of(pod: Object, daemon_sets: Set[str]) -> Treatment:
    """`daemon_sets` has the names of those that exist. kubectl evicts terminating pods too."""
    daemon_set, finished = daemon_set_of(pod), has_finished(pod)
    if daemon_set in daemon_sets and not finished:
        return Treatment(False, ("--ignore-daemonsets",), ("it belongs to a DaemonSet",))
    if MIRROR_ANNOTATION in annotations(pod):
        return Treatment(False, notes=("it mirrors a static pod",))
    if finished:
        return Treatment(True)
    flags, notes = [], []
    if any("emptyDir" in volume for volume in dig(pod, "spec", "volumes", default=())):
        flags.append("--delete-emptydir-data")
        notes.append("the data in its emptyDir is lost")
    if daemon_set or not controller_of(pod):
        flags.append("--force")
        notes.append("nothing replaces it")
    if is_terminating(pod):
        notes = ["it is terminating already, and the drain waits until it has gone"]
    return Treatment(True, tuple(flags), tuple(notes))
