"""`oarlock pause` and `oarlock resume`. They write to the API server, so need no gateway."""

import contextlib
import shlex
from collections.abc import Sequence
from dataclasses import dataclass

from oarlock.errors import InvalidInput, OarlockError, suggestion
from oarlock.fields import dig
from oarlock.host.installation import USUAL_NAMESPACE
from oarlock.keys import CONFIG_MAP, NAMESPACE, Key, Kind, Object
from oarlock.kube import NotFound
from oarlock.objects import controller_of
from oarlock.pause import ANNOTATION, CONFIG_MAP_NAME
from oarlock.v1.gateway_pb2 import RelatedRequest, RelatedResponse
from oarlock_cli.client import object_names
from oarlock_cli.client.session import Session
from oarlock_cli.commands.queries import installed_controllers
from oarlock_cli.errors import Unknown
from oarlock_cli.output.page import WARN, Page, Report


@dataclass(frozen=True)
class Switch:
    """The entry of an object that pauses something."""

    holder: Key
    controller: str = ""

    @property
    def subject(self) -> str:
        return (
            f"the controller {self.controller}"
            if self.controller
            else object_names.title(self.holder)
        )

    def reason_in(self, obj: Object | None) -> str | None:
        path = (
            ("data", self.controller)
            if self.controller
            else ("metadata", "annotations", ANNOTATION)
        )
        reason: str | None = dig(obj, *path)
        return reason

    def patch(self, reason: str | None) -> Object:
        if self.controller:
            return {"data": {self.controller: reason}}
        return {"metadata": {"annotations": {ANNOTATION: reason}}}

    def report(self, page: Page, reason: str | None, *, changed: bool) -> Report:
        what = {"controller": self.controller} if self.controller else {"object": str(self.holder)}
        state = {"paused": reason is not None, "reason": reason or "", "changed": changed}
        return Report(what | state, page)


async def pause(session: Session, words: Sequence[str], reason: str) -> Report:
    switch, holder = await _find(session, words)
    before = switch.reason_in(holder)
    reason = reason or before or ""
    if not holder:
        await _create_config_map(session, switch.holder)
    paused = await (await session.kube()).patch(switch.holder, switch.patch(reason))
    page = Page().line(f"Paused {switch.subject}", f": {reason}" if reason else ".")
    if not switch.controller and switch.holder.kind != NAMESPACE:
        await _warn_unless_key(session, paused, page)
    page.command("To undo", shlex.join(["oarlock", "resume", *_spelling(session, switch)]))
    return switch.report(page, reason, changed=reason != before)


async def resume(session: Session, words: Sequence[str]) -> Report:
    switch, holder = await _find(session, words)
    kube, was_paused = await session.kube(), switch.reason_in(holder) is not None
    if was_paused:
        await kube.patch(switch.holder, switch.patch(None))
    page = Page().line(
        f"Resumed {switch.subject}." if was_paused else f"There was no pause on {switch.subject}."
    )
    if not switch.controller and (namespace := switch.holder.namespace):
        wider = Switch(Key("", NAMESPACE, namespace))
        with contextlib.suppress(OarlockError):  # the user may not be allowed to read it
            if wider.reason_in(await kube.get(wider.holder)) is not None:
                page.command(
                    "Its namespace is still paused", f"oarlock resume namespace/{namespace}"
                )
    return switch.report(page, None, changed=was_paused)


async def _find(session: Session, words: Sequence[str]) -> tuple[Switch, Object | None]:
    kube = await session.kube()
    if len(words) > 1 or "/" in words[0]:
        key = await object_names.resolve(session, words)
        if not (obj := await kube.get(key)):
            raise object_names.missing(key)
        return Switch(key), obj
    if session.options.namespace:
        raise InvalidInput(
            "a controller is paused in every namespace or in none: leave -n out, "
            f"or name namespace/{session.options.namespace}"
        )
    switch = Switch(Key(session.options.system_namespace, CONFIG_MAP, CONFIG_MAP_NAME), words[0])
    holder = await kube.get(switch.holder)
    known = installed_controllers()
    if switch.controller not in known and switch.reason_in(holder) is None:
        with contextlib.suppress(OarlockError):
            known = [each.name for each in (await session.overview()).controllers]
        if switch.controller not in known:
            hint = suggestion(switch.controller, known) or (
                f"; name one of {', '.join(known)}, or namespace/NAME, or KIND/NAME"
            )
            raise Unknown(f"unknown controller {switch.controller[:80]!r}{hint}")
    return switch, holder


async def _create_config_map(session: Session, key: Key) -> None:
    """By an apply, the one way to create that RBAC can limit to a name."""
    metadata = {"namespace": key.namespace, "name": key.name}
    empty = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata}
    try:
        await (await session.kube()).patch(key, empty, type="apply")
    except NotFound:
        raise Unknown(
            f"there is no namespace {key.namespace}: check --context and --system-namespace"
        ) from None


async def _warn_unless_key(session: Session, obj: Object, page: Page) -> None:
    """A pause acts on keys, so one on a Revision's Deployment does not stop the Revision."""
    key, owner = Key.of(obj), controller_of(obj)
    # The history soon forgets the run that made a child.
    owner_key = owner and str(Key(key.namespace, Kind.of(owner), owner["name"]))
    try:
        related = await session.ask_gateway(RelatedRequest(object=str(key)), RelatedResponse)
    except OarlockError:
        return
    if not any(each.key == str(key) for each in related.relations):
        page.line(("No controller reconciles it now, so this may stop nothing.", WARN))
    for each in related.relations:
        if each.key != str(key) and (each.wrote or each.root or each.key == owner_key):
            page.command(f"To stop {each.controller} too", f"oarlock pause {shlex.quote(each.key)}")


def _spelling(session: Session, switch: Switch) -> list[str]:
    """With the flags that chose the cluster, lest the command be pasted at another."""
    given, key = session.options, switch.holder
    words = [switch.controller or f"{str(key.kind).lower()}/{key.name}"]
    if key.namespace and not switch.controller:
        words += ["-n", key.namespace]
    elif switch.controller and key.namespace != USUAL_NAMESPACE:
        words += ["--system-namespace", key.namespace]
    for flag, value in (("--kubeconfig", given.kubeconfig), ("--context", given.context)):
        words += [flag, str(value)] if value else []
    return words
