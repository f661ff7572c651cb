"""How a reconcile reads and writes."""

import builtins
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import timedelta
from types import EllipsisType
from typing import Literal, Protocol

import msgspec
from typing_extensions import deprecated

from oarlock import times
from oarlock.compat.members import also_takes_a_service
from oarlock.errors import NotServed
from oarlock.fields import Field, path, paths
from oarlock.keys import SECRET, Key, Kind, Object, is_name
from oarlock.objects import merge, merge_patch
from oarlock.pause import object_pause_reason
from oarlock.queries import Query
from oarlock.selectors import EVERYTHING, Selector
from oarlock.v1.controller_pb2 import Action


class Reader(Protocol):
    """Where a context gets objects."""

    cached: bool
    """Its answers may be behind the cluster, and a change to one runs the key again."""

    async def read(self, query: Query, *, live: bool = False) -> list[Object]:
        """The matches, sorted by key. `live` goes past any cache. Raises NotServed."""

    async def serves(self, kind: Kind) -> bool: ...


@dataclass(frozen=True)
class Write:
    """One request to change an object."""

    verb: Literal["create", "patch", "apply", "delete"]
    key: Key
    uid: str
    """That of the object which was read; empty if none was."""
    body: Object
    """The object or the patch; empty for a delete."""
    reason: str
    patch_type: Literal["merge", "strategic"] = "merge"
    subresource: str = ""
    propagation: str = "Background"


class Writer(Protocol):
    """Where a context's effects go. A dry run never reaches it."""

    has_queue: bool
    """Something will run keys later, as `requeue_after` and `enqueue` ask."""

    async def write(self, write: Write) -> Object:
        """Returns the object as it is stored, or the Status of a delete."""

    def event(self, obj: Object, type_: str, reason: str, message: str) -> None: ...

    def enqueue(self, key: Key, *, reason: str, after: timedelta) -> None: ...


class Context:
    """One reconcile's access to the cluster. A running service gets one from `Service.context`.

    Dispatched by a gateway, reads come from its cache, and a change to what was read queues the
    key again, found or not. Called directly, they come from the API server. Reads that are awaited
    together, as with `asyncio.gather`, travel as one call.

    Writes are recorded as actions. In a dry run they are recorded and not sent, and return a guess
    at the result. No write is sent before the key's own object has been looked at, and if that
    is paused the run is dry.
    """

    @also_takes_a_service
    def __init__(
        self,
        key: Key,
        reader: Reader,
        writer: Writer,
        *,
        controller: str = "",
        clock: times.Clock = times.now,
        dry_run: bool = False,
        dry_run_reason: str = "",
        known_object: Object | EllipsisType | None = ...,
        pause_checked: bool = False,
        ignore_pause: bool = False,
    ) -> None:
        """dry_run: the caller asks for a preview.
        known_object: the key's object, or None if it is gone. Left out, it is read when needed.
        pause_checked: the caller has looked for a pause on that object, and will `pause` if so.
        ignore_pause: write even if that object is paused.
        """
        self.key = key
        self.clock = clock
        """Tells the time, where `now` is too early."""
        self.now = clock()
        """When the reconcile began."""
        self.paused = ""
        """Why the key is paused."""
        self.dry_run_reason = dry_run_reason
        """Why nothing is written, though the caller did not ask for a dry run."""
        self.actions: builtins.list[Action] = []
        self._reader = reader
        self._writer = writer
        self._asked_dry = dry_run
        self._object = known_object
        self._pause_checked = pause_checked or ignore_pause
        self._ignore_pause = ignore_pause

    @property
    def dry_run(self) -> bool:
        """Check this before any effect that does not go through the context."""
        return self._asked_dry or bool(self.dry_run_reason)

    @property
    def cached(self) -> bool:
        """Reads are cheap, but may be behind the API server. `confirm` asks that itself."""
        return self._reader.cached

    @property
    def can_requeue(self) -> bool:
        """The key can run again later, so work may be left for then. A preview has no later."""
        preview = self._asked_dry and not self.dry_run_reason
        return self._writer.has_queue and not preview

    @property
    @deprecated("ask what it stands for: ctx.confirm, ctx.wake_on, ctx.cached or ctx.can_requeue")
    def dispatched(self) -> bool:
        return self._writer.has_queue

    def summary(self) -> str:
        if not self.actions:
            return "nothing to do"
        reasons = "; ".join(dict.fromkeys(action.reason for action in self.actions))
        return f"would write: {reasons}" if self.dry_run else reasons

    # Pausing

    def pause(self, reason: str) -> None:
        """Write nothing from here on, if there is a reason."""
        self.paused = self.paused or reason
        self.dry_run_reason = self.dry_run_reason or reason

    async def check_pause(self) -> None:
        """Look for a pause on the key's object, unless that has been done. Every write does so."""
        if not (self._pause_checked or self.dry_run_reason):
            self._note_pause(await self.object())

    def _note_pause(self, own_object: Object | None) -> None:
        self._pause_checked = True
        if not self._ignore_pause:
            self.pause(object_pause_reason(own_object))

    # Reading

    async def object(self) -> Object | None:
        """The key's own object as the reconcile began, or None if it is gone.

        Where it is a root, the root's fields say which changes queue the key.
        """
        if self._object is ...:
            self._object = await self.get(self.key.kind, self.key.name, optional=True)
        return self._object

    async def get(
        self,
        kind: Kind,
        name: str,
        *,
        namespace: str | None = None,
        fields: Iterable[Field] = (),
        optional: bool = False,
        live: bool = False,
    ) -> Object | None:
        """One object, or None. The arguments are as for `list`."""
        if not is_name(name):
            return None
        query = Query(kind, self._namespace(namespace), name, fields=paths(fields))
        found = next(iter(await self._read(query, optional, live)), None)
        # Once it has written, a run goes on, so that its actions are all real or all dry.
        if not (query.fields or self.actions) and (query.namespace, kind, name) == self.key:
            self._note_pause(found)
        return found

    async def list(
        self,
        kind: Kind,
        *,
        namespace: str | None = None,
        selector: Selector | Mapping[str, str] = EVERYTHING,
        where: tuple[Field, str] | None = None,
        fields: Iterable[Field] = (),
        optional: bool = False,
        live: bool = False,
    ) -> builtins.list[Object]:
        """The matching objects, sorted by namespace and name.

        namespace: the key's unless given; "" for all, or for a cluster-scoped kind.
        where: a field and the string it must hold.
        fields: return only these, beside the object's identity, and wake only for them.
        optional: a kind that is not served has no objects; otherwise that raises NotServed.
        live: ask the API server, untracked. Secrets are always read so.
        """
        query = Query(
            kind,
            self._namespace(namespace),
            selector=selector if isinstance(selector, Selector) else Selector.from_labels(selector),
            where=(path(where[0]), where[1]) if where else None,
            fields=paths(fields),
        )
        return await self._read(query, optional, live)

    async def confirm(self, obj: Object) -> Object | None:
        """The whole object as the API server has it, or None if it is gone.

        Use it before a step that a stale read would make harmful. It goes by name, so compare the
        UID if a namesake will not do. Where reads are not cached, `obj` came from the API server,
        and is returned as it is, with no request.
        """
        if not self.cached:
            return obj
        key = Key.of(obj)
        return await self.get(key.kind, key.name, namespace=key.namespace, live=True)

    async def wake_on(self, kind: Kind, name: str, *, namespace: str | None = None) -> None:
        """Run the key again when this object changes. A live read alone does not."""
        if self.cached:
            await self.get(kind, name, namespace=namespace, fields=["metadata.resourceVersion"])

    async def serves(self, kind: Kind) -> bool:
        """Whether the kind is served. A tracked read, so the gateway must be allowed to list it."""
        return await self._reader.serves(kind)

    def _namespace(self, given: str | None) -> str:
        return self.key.namespace if given is None else given

    async def _read(self, query: Query, optional: bool, live: bool) -> builtins.list[Object]:
        try:
            return await self._reader.read(query, live=live)
        except NotServed:
            if optional:
                return []
            raise

    # Writing

    async def create(self, obj: Object, *, reason: str) -> Object:
        """Raises Conflict if the name is taken."""
        return await self._write(Write("create", Key.of(obj), _uid(obj), obj, reason), obj)

    async def patch(
        self,
        obj: Object,
        patch: Object,
        *,
        reason: str,
        type: Literal["merge", "strategic"] = "merge",
        subresource: str = "",
        if_unchanged: bool = False,
    ) -> Object:
        """Patch the object that was read, never a namesake: raises Conflict or NotFound instead.

        With `if_unchanged`, also raises Conflict if it has been written since it was read.
        """
        guards = ("uid", "resourceVersion") if if_unchanged else ("uid",)
        # An object that a dry run only pretended to create has neither.
        guard = {name: obj["metadata"][name] for name in guards if name in obj["metadata"]}
        body = {**patch, "metadata": {**patch.get("metadata", {}), **guard}}
        write = Write("patch", Key.of(obj), _uid(obj), body, reason, type, subresource)
        written = await self._write(write, obj)
        return merge(obj, patch) if self.dry_run and type == "merge" else written

    async def apply(self, obj: Object, *, reason: str) -> Object:
        """Forced server-side apply as the manager `oarlock-NAME`.

        Put `metadata.uid` in `obj` to raise Conflict rather than create it or hit a namesake.
        """
        return await self._write(Write("apply", Key.of(obj), _uid(obj), obj, reason), obj)

    async def set_status(self, obj: Object, status: Object, *, reason: str) -> Object:
        """Make this the whole status, unless it already is. Conditional, as `if_unchanged`."""
        patch = merge_patch(obj.get("status") or {}, status)
        if not patch:
            return obj
        return await self.patch(
            obj, {"status": patch}, reason=reason, subresource="status", if_unchanged=True
        )

    async def delete(self, obj: Object, *, reason: str, propagation: str = "Background") -> None:
        """Delete the object that was read. Raises NotFound or Conflict if it is gone already."""
        write = Write("delete", Key.of(obj), _uid(obj), {}, reason, propagation=propagation)
        await self._write(write, obj)

    def event(self, obj: Object, reason: str, message: str, *, warning: bool = False) -> None:
        """Record an Event about an object, in the background."""
        if not self.dry_run:
            self._writer.event(obj, "Warning" if warning else "Normal", reason, message)

    def enqueue(self, key: Key, *, reason: str, after: timedelta = timedelta()) -> None:
        """Hint that another of this controller's keys should run."""
        if not self.dry_run:
            self._writer.enqueue(key, reason=reason, after=after)

    async def _write(self, write: Write, guess: Object) -> Object:
        """Returns the object as it is stored or, in a dry run, `guess`."""
        await self.check_pause()
        shown = write.body and write.key.kind != SECRET
        action = Action(
            verb=write.verb,
            object=str(write.key),
            subresource=write.subresource,
            patch=msgspec.json.encode(write.body).decode() if shown else "",
            reason=write.reason,
            uid=write.uid,
        )
        if self.dry_run:
            self.actions.append(action)
            return guess
        written = await self._writer.write(write)
        action.resource_version = written.get("metadata", {}).get("resourceVersion", "")
        action.uid = action.uid or _uid(written)
        self.actions.append(action)
        return written


def _uid(obj: Object) -> str:
    uid: str = obj.get("metadata", {}).get("uid", "")
    return uid
