"""The part of a context that writes, or in a dry run only notes what it would write."""

import contextlib
import dataclasses
from collections.abc import Sequence
from datetime import timedelta
from typing import Literal, overload

import msgspec
from pydantic import BaseModel

from oarlock.context.protocols import Write
from oarlock.context.reading import ReadingContext
from oarlock.keys import SECRET, Key, Object
from oarlock.kube.errors import NotFound
from oarlock.objects import adding_finalizer, merge, merge_patch, removing_finalizer
from oarlock.resources.changes import changes_to, whole_status
from oarlock.resources.model import AnyObject, R, Resource, in_form_of, stored_form, wanted_form
from oarlock.resources.status import Condition
from oarlock.v1.controller_pb2 import Action


class WritingContext(ReadingContext):
    @overload
    async def create(self, obj: Object, *, reason: str) -> Object: ...

    @overload
    async def create(self, obj: R, *, reason: str) -> R: ...

    async def create(self, obj: Object | Resource, *, reason: str) -> Object | Resource:
        """Raises Conflict if the name is taken."""
        body = wanted_form(obj)
        write = Write("create", Key.of(body), _uid(body), body, reason)
        return in_form_of(obj, await self._write(write, body))

    async def patch(
        self,
        obj: AnyObject,
        patch: Object,
        *,
        reason: str,
        type: Literal["merge", "strategic"] = "merge",
        subresource: str = "",
        if_unchanged: bool = False,
    ) -> AnyObject:
        """Patch the object that was read, never a namesake: raises Conflict or NotFound instead.

        With `if_unchanged`, also raises Conflict if it has been written since it was read.
        """
        read = stored_form(obj)
        guards = ("uid", "resourceVersion") if if_unchanged else ("uid",)
        # An object that a dry run only pretended to create has neither.
        guard = {name: read["metadata"][name] for name in guards if name in read["metadata"]}
        body = {**patch, "metadata": {**patch.get("metadata", {}), **guard}}
        write = Write(
            "patch", Key.of(read), _uid(read), body, reason, type, subresource, before=read
        )
        written = await self._write(write, read)
        return in_form_of(obj, merge(read, patch) if self.dry_run and type == "merge" else written)

    async def save(self, resource: R, *, reason: str) -> R:
        """Write what was changed in a typed resource since it was read, outside its status.

        It writes nothing if nothing was. Conditional, as `if_unchanged`.
        """
        patch = changes_to(resource)
        if not patch:
            return resource
        return await self.patch(resource, patch, reason=reason, if_unchanged=True)

    async def apply(self, obj: Object, *, reason: str) -> Object:
        """Forced server-side apply as the manager `oarlock-NAME`.

        Put `metadata.uid` in `obj` to raise Conflict rather than create it or hit a namesake.
        """
        key = Key.of(obj)
        before = self._latest.get(key) or (self._own_object if key == self.key else None)
        # One that was edited in place no longer shows what was read.
        write = Write(
            "apply", key, _uid(obj), obj, reason, before=None if before is obj else before
        )
        return await self._write(write, obj)

    async def set_status(
        self,
        obj: AnyObject,
        status: Object | BaseModel,
        *,
        reason: str,
        conditions: Sequence[Condition | Object] = (),
    ) -> AnyObject:
        """Make this the whole status, unless it already is. Conditional, as `if_unchanged`.

        Each of `conditions` takes the place of its type, and gets the object's generation and a
        time that moves only when its status does. Conditions of other types then stay, unless
        `status` has a list of its own. A `Status` also gets its `observedGeneration`, and keeps
        the stored fields that its model lacks.
        """
        wanted = whole_status(obj, status, conditions, self.now)
        patch = merge_patch(stored_form(obj).get("status") or {}, wanted)
        if not patch:
            return obj
        return await self.patch(
            obj, {"status": patch}, reason=reason, subresource="status", if_unchanged=True
        )

    async def add_finalizer(self, obj: AnyObject, name: str) -> AnyObject:
        """Hold the object's deletion until `remove_finalizer`. Go on with the returned object.

        It writes nothing if the object has the finalizer, or is being deleted already.
        """
        metadata = adding_finalizer(stored_form(obj), name)
        if not metadata:
            return obj
        reason = f"add the finalizer {name}"
        return await self.patch(obj, {"metadata": metadata}, reason=reason, if_unchanged=True)

    async def remove_finalizer(self, obj: AnyObject, name: str) -> AnyObject:
        """It writes nothing if the object lacks the finalizer. One that is gone is no error."""
        if metadata := removing_finalizer(stored_form(obj), name):
            reason = f"remove the finalizer {name}"
            with contextlib.suppress(NotFound):
                patch = {"metadata": metadata}
                return await self.patch(obj, patch, reason=reason, if_unchanged=True)
        return obj

    async def delete(
        self,
        obj: Object | Resource,
        *,
        reason: str,
        propagation: str = "Background",
        if_unchanged: bool = False,
    ) -> None:
        """Delete the object that was read. Raises NotFound or Conflict if it is gone already.

        With `if_unchanged`, also raises Conflict if it has been written since it was read.
        """
        read = stored_form(obj)
        write = Write(
            "delete",
            Key.of(read),
            _uid(read),
            {},
            reason,
            propagation=propagation,
            resource_version=read["metadata"].get("resourceVersion", "") if if_unchanged else "",
            before=read,
        )
        await self._write(write, read)

    def event(
        self, obj: Object | Resource, reason: str, message: str, *, warning: bool = False
    ) -> None:
        """Record an Event about an object, in the background."""
        if not self.dry_run:
            type_ = "Warning" if warning else "Normal"
            self._writer.event(stored_form(obj), type_, reason, message)

    def enqueue(self, key: Key, *, reason: str, after: timedelta = timedelta()) -> None:
        """Hint that another of this controller's keys should run."""
        if not self.dry_run:
            self._writer.enqueue(key, reason=reason, after=after)

    @property
    def _own_object(self) -> Object | None:
        return None if self._object is ... else self._object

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
        if write.patch_type != "merge":
            action.patch_type = write.patch_type
        if write.propagation != "Background":
            action.propagation = write.propagation
        if self.dry_run:
            self.actions.append(action)
            # A copy, since the caller may go on to change the body.
            self.unsent.append(dataclasses.replace(write, body=msgspec.to_builtins(write.body)))
            return guess
        written = await self._writer.write(dataclasses.replace(write, own_object=self._own_object))
        if written.get("kind") == write.key.kind.name:
            self._latest[write.key] = written
        action.resource_version = written.get("metadata", {}).get("resourceVersion", "")
        action.uid = action.uid or _uid(written)
        self.actions.append(action)
        return written


def _uid(obj: Object) -> str:
    uid: str = obj.get("metadata", {}).get("uid", "")
    return uid
