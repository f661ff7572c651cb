"""Sets and ends pauses. It writes to the API server, so it works while the gateway is down."""

import contextlib
from collections.abc import AsyncIterator, Sequence
from dataclasses import dataclass

from oarlock.errors import InvalidInput, OarlockError, suggestion
from oarlock.fields import dig
from oarlock.keys import CONFIG_MAP, NAMESPACE, Key, Kind, Object
from oarlock.kube import NotFound
from oarlock.objects import controller_of
from oarlock.pause import ANNOTATION, ANNOTATION_PATH, CONFIG_MAP_NAME
from oarlock.v1.gateway_pb2 import InspectRequest, InspectResponse, RelatedRequest, RelatedResponse
from oarlock_cli.client import hints
from oarlock_cli.client.object_names import no_such_object, resolve_key
from oarlock_cli.client.session import Session
from oarlock_cli.errors import DoesNotExist
from oarlock_cli.options import ClientOptions, installed_controllers
from oarlock_cli.output.wording import object_title


@dataclass(frozen=True)
class PauseEntry:
    """Where a pause is stored: a controller's entry in the ConfigMap, or an object's annotation."""

    key: Key
    """That of the ConfigMap, or of the object."""
    controller: str = ""

    @property
    def subject(self) -> str:
        return f"the controller {self.controller}" if self.controller else object_title(self.key)

    def reason_in(self, obj: Object | None) -> str | None:
        """None if there is no pause. An empty reason is still a pause."""
        path = ("data", self.controller) if self.controller else ANNOTATION_PATH
        reason: str | None = dig(obj, *path)
        return reason

    def patch(self, reason: str | None) -> Object:
        if self.controller:
            return {"data": {self.controller: reason}}
        return {"metadata": {"annotations": {ANNOTATION: reason}}}

    def command(self, options: ClientOptions, verb: str, reason: str = "") -> str:
        """The `oarlock pause` or `oarlock resume` for it."""
        words = [self.controller]
        if not self.controller:
            target = f"{str(self.key.kind).lower()}/{self.key.name}"
            words = [target, *hints.namespace_flag(self.key.namespace)]
        return hints.oarlock(options, verb, *words, *(["--reason", reason] if reason else []))


@dataclass(frozen=True)
class Caveat:
    """Why a pause or its end may do less than was meant."""

    text: str
    command: str = ""
    """What would do the rest."""


@dataclass(frozen=True)
class Outcome:
    entry: PauseEntry
    reason: str | None
    """None if it is not paused now."""
    changed: bool
    caveats: Sequence[Caveat]

    @property
    def headline(self) -> str:
        if self.reason is not None:
            return f"Paused {self.entry.subject}"
        return f"{'Resumed' if self.changed else 'There was no pause on'} {self.entry.subject}"


async def pause(session: Session, words: Sequence[str], reason: str) -> Outcome:
    entry, obj = await find(session, words)
    old_reason = entry.reason_in(obj)
    reason = reason or old_reason or ""
    if not obj:
        await _create_config_map(session, entry.key)
    kube = await session.kube()
    paused = await kube.patch(entry.key, entry.patch(reason))
    return Outcome(entry, reason, reason != old_reason, await pause_caveats(session, entry, paused))


async def pause_caveats(session: Session, entry: PauseEntry, obj: Object | None) -> list[Caveat]:
    """What a pause leaves running. It may be asked before the pause is set."""
    if not obj or entry.controller or entry.key.kind == NAMESPACE:
        return []
    return [caveat async for caveat in _other_writers(session, obj)]


async def resume(session: Session, words: Sequence[str]) -> Outcome:
    entry, obj = await find(session, words)
    kube = await session.kube()
    was_paused = entry.reason_in(obj) is not None
    if was_paused:
        await kube.patch(entry.key, entry.patch(None))
    caveats = []
    namespace = entry.key.namespace
    if namespace and not entry.controller:
        on_namespace = PauseEntry(Key("", NAMESPACE, namespace))
        with contextlib.suppress(OarlockError):  # the user may not be allowed to read it
            if on_namespace.reason_in(await kube.get(on_namespace.key)) is not None:
                command = on_namespace.command(session.options, "resume")
                caveats.append(Caveat("Its namespace is still paused", command))
    return Outcome(entry, None, was_paused, caveats)


async def find(session: Session, words: Sequence[str]) -> tuple[PauseEntry, Object | None]:
    """The entry that the words name, and the object that has it. Only the ConfigMap may be None."""
    kube = await session.kube()
    if len(words) > 1 or "/" in words[0]:
        key = await resolve_key(session, words)
        obj = await kube.get(key)
        if not obj:
            raise no_such_object(key, session.options)
        return PauseEntry(key), obj
    options = session.options
    if options.namespace:
        raise InvalidInput(
            "a controller is paused in every namespace or in none: leave -n out, "
            f"or name namespace/{options.namespace}"
        )
    entry = PauseEntry(Key(options.system_namespace, CONFIG_MAP, CONFIG_MAP_NAME), words[0])
    config_map = await kube.get(entry.key)
    if entry.reason_in(config_map) is None:  # a removed controller's pause can still be ended
        await _require_controller(session, entry.controller)
    return entry, config_map


async def _require_controller(session: Session, name: str) -> None:
    """It must be installed here, or be known to the gateway."""
    known = installed_controllers()
    if name not in known:
        with contextlib.suppress(OarlockError):
            known = [each.name for each in (await session.overview()).controllers]
    if name not in known:
        hint = suggestion(name, known) or (
            f"; name one of {', '.join(known)}, or namespace/NAME, or KIND/NAME"
        )
        raise DoesNotExist(f"unknown controller {name[:80]!r}{hint}")


async def _create_config_map(session: Session, key: Key) -> None:
    """By an apply, the one way to create that RBAC can limit to a name."""
    metadata = {"namespace": key.namespace, "name": key.name}
    empty = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata}
    kube = await session.kube()
    try:
        await kube.patch(key, empty, type="apply")
    except NotFound:
        raise DoesNotExist(
            f"there is no namespace {key.namespace}: check --context and --system-namespace"
        ) from None


async def _other_writers(session: Session, obj: Object) -> AsyncIterator[Caveat]:
    """A pause acts on keys, so one on a Revision's Deployment does not stop the Revision."""
    key, owner = Key.of(obj), controller_of(obj)
    # The owner counts too, since the gateway soon forgets the run in which it wrote the object.
    owner_key = owner and str(Key(key.namespace, Kind.of(owner), owner["name"]))
    try:
        related = await session.ask_gateway(RelatedRequest(object=str(key)), RelatedResponse)
    except OarlockError:
        return
    if not any(each.key == str(key) for each in related.relations):
        yield Caveat("No controller reconciles it now, so this may stop nothing.")
    for each in related.relations:
        if each.key != str(key) and (each.wrote or each.root or each.key == owner_key):
            command = hints.oarlock(session.options, "pause", each.key)
            writer = (
                f"{each.controller} may still write it, for the {Key.parse(each.key).kind.name}"
            )
            yield Caveat(f"{writer}. To stop that", command)
        elif each.key == str(key):
            for child in await _reconciled_children(session, obj, each.controller):
                command = hints.oarlock(session.options, "pause", str(child))
                yield Caveat(f"Its {child.kind.name} is still reconciled. To stop that", command)


async def _reconciled_children(session: Session, owner: Object, controller: str) -> list[Key]:
    """What the owner's reconcile reads by name and controls, and is a key of its own there."""

    async def inspect(key: Key) -> InspectResponse:
        request = InspectRequest(controller=controller, key=str(key))
        return await session.ask_gateway(request, InspectResponse)

    children = []
    with contextlib.suppress(OarlockError):
        kube = await session.kube()
        for query in (await inspect(Key.of(owner))).dependencies:
            key = Key(query.namespace, Kind.parse(query.kind), query.name)
            if query.name and (await inspect(key)).rooted and (child := await kube.get(key)):
                is_own = dig(controller_of(child), "uid") == owner["metadata"]["uid"]
                if is_own and PauseEntry(key).reason_in(child) is None:
                    children.append(key)
    return list(dict.fromkeys(children))
