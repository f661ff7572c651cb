"""The part of a context that makes, repairs and prunes the children of the key's object."""

import asyncio
import contextlib
from types import EllipsisType
from typing import overload

from oarlock.children import drift
from oarlock.children.ownership import as_child, child_labels, is_child
from oarlock.context.writing import WritingContext
from oarlock.errors import NotOwned, Retry, Terminal
from oarlock.fields import dig
from oarlock.keys import Key, Kind, Object
from oarlock.kube.errors import NotFound
from oarlock.objects import annotations, is_terminating
from oarlock.resources.model import R, Resource, in_form_of, kind_of, wanted_form

OVERRULED = "oarlock.dev/overruled"
"""On a child: the differences that outlasted our write, as when a webhook rewrites an image."""

_PRUNE_FIELDS = ("metadata.labels", "metadata.ownerReferences", "metadata.deletionTimestamp")


class ChildrenContext(WritingContext):
    @overload
    async def ensure(
        self, child: Object, *, seen: Object | EllipsisType | None = ...
    ) -> Object: ...

    @overload
    async def ensure(self, child: R, *, seen: Object | EllipsisType | None = ...) -> R: ...

    async def ensure(
        self, child: Object | Resource, *, seen: Object | EllipsisType | None = ...
    ) -> Object | Resource:
        """Make a child exist as described, owned by the key's object. Returns it as it is stored.

        It writes nothing when the child is right. It repairs the described fields, removes those
        that are no longer described, and leaves all others. The namespace defaults to the owner's.
        Raises NotOwned if another object has the name, and Terminal if the owner is gone or going.

        seen: the whole child as this run has read it, or None if it was absent. It is then not
            read again, so a write that was decided from it raises Conflict if it has changed since.
        """
        owner = await self.object()
        if not owner or is_terminating(owner):
            raise Terminal(f"{self.key.name} is gone or being deleted, so it gets no children")
        wanted = drift.with_managed_fields(as_child(wanted_form(child), owner, self._controller))
        key = Key.of(wanted)
        self._ensured.add(key)
        live = await self.get(key.kind, key.name, namespace=key.namespace) if seen is ... else seen
        if not live:
            written = await self._create_child(wanted)
        elif not is_child(live, owner, self._controller):
            raise NotOwned(f"{_named(key)} exists, and is not a child of {_named(self.key)}")
        elif is_terminating(live):
            raise Retry(f"{_named(key)} is being deleted, and will be made again once it is gone")
        elif patch := drift.repair_patch(live, wanted, _overruled(live)):
            # The patch replaces whole lists, so it must not land on another writer's change.
            reason = f"update {_named(key)}"
            written = await self.patch(live, patch, reason=reason, if_unchanged=True)
        else:
            return in_form_of(child, live)
        return in_form_of(child, await self._note_overruled(written, wanted))

    async def prune(self, *kinds: Kind | type[Resource]) -> None:
        """Delete the children of these kinds that this run has not ensured.

        Call it after every `ensure`. It touches only what this controller made for this owner.
        """
        owner = await self.object()
        if not owner:
            return
        selector = child_labels(owner, self._controller)
        lists = await asyncio.gather(
            *(
                self.list(kind_of(k), selector=selector, fields=_PRUNE_FIELDS, optional=True)
                for k in kinds
            )
        )
        children = [obj for of_kind in lists for obj in of_kind]
        unwanted = [
            obj
            for obj in children
            if is_child(obj, owner, self._controller)
            and not (Key.of(obj) in self._ensured or is_terminating(obj))
        ]
        # A delete cannot be conditional on the owner, whose cached copy may be old.
        if unwanted and _spec_version(await self.confirm(owner)) != _spec_version(owner):
            raise Retry(f"{self.key.name} has changed since the gateway last saw it")
        for obj in unwanted:
            with contextlib.suppress(NotFound):
                await self.delete(obj, reason=f"delete {_named(Key.of(obj))}")

    async def _create_child(self, wanted: Object) -> Object:
        key = Key.of(wanted)
        written = await self.create(wanted, reason=f"create {_named(key)}")
        # Only the answer tells a kind's scope. The garbage collector would never delete this one.
        if key.namespace and not Key.of(written).namespace:
            problem = f"{_named(key)} is cluster-scoped, so it cannot be a child in {key.namespace}"
            await self.delete(written, reason=problem)
            raise Terminal(problem)
        return written

    async def _note_overruled(self, written: Object, wanted: Object) -> Object:
        """Writing those fields again would be futile, or would undo a webhook's work."""
        if self.dry_run:
            return written
        remaining = drift.differences(written, wanted)
        if remaining.keys() == _overruled(written):
            return written
        patch = {"metadata": {"annotations": {OVERRULED: ",".join(sorted(remaining)) or None}}}
        fields = ", ".join(sorted(remaining.values())) or "nothing"
        reason = f"note that the cluster overrules {fields} in {_named(Key.of(written))}"
        return await self.patch(written, patch, reason=reason)


def _overruled(child: Object) -> set[str]:
    return set(annotations(child).get(OVERRULED, "").split(",")) - {""}


def _spec_version(owner: Object | None) -> tuple[str, int | str]:
    """A kind with no generation, such as ConfigMap, has only its resourceVersion to go by."""
    metadata = dig(owner, "metadata", default={})
    return metadata.get("uid"), metadata.get("generation") or metadata.get("resourceVersion")


def _named(key: Key) -> str:
    return f"the {key.kind.name} {key.name}"
