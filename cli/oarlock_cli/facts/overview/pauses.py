"""The pauses that are in force, as far as the gateway's overview shows them."""

from typing import NamedTuple

from oarlock.keys import NAMESPACE, Key
from oarlock.v1.gateway_pb2 import OverviewResponse
from oarlock_cli.facts.overview.attention import key_in
from oarlock_cli.facts.overview.status import in_namespace


class Pause(NamedTuple):
    """Of a controller, or else of a namespace or an object."""

    reason: str
    controller: str = ""
    key: Key | None = None


def pauses_in(overview: OverviewResponse, namespace: str | None) -> list[Pause]:
    """Each once, however many keys and controllers it stops. The widest come first."""
    of_controllers: list[Pause] = []
    reasons: dict[Key, str] = {}
    for status in overview.controllers:
        if status.paused_reason:
            of_controllers.append(Pause(_split(status.paused_reason)[1], status.name))
        for note in in_namespace(status.paused_keys, namespace):
            what, reason = _split(note.message)
            key = key_in(note.key)
            if key and what == "the namespace":
                reasons[Key("", NAMESPACE, key.namespace)] = reason
            elif key and what == "the object":
                reasons[key] = reason
    return of_controllers + [Pause(reasons[key], key=key) for key in sorted(reasons, key=str)]


def unlisted_keys(overview: OverviewResponse) -> int:
    """Paused keys that the gateway counts but does not name, so their pauses may be missing."""
    working = (each for each in overview.controllers if not each.paused_reason)
    return sum(each.paused - len(each.paused_keys) for each in working)


def _split(message: str) -> tuple[str, str]:
    """What is paused and why, from the words of `oarlock.pause.pause_reason`."""
    what, _, reason = message.partition(" is paused: ")
    return what, reason
