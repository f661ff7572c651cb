"""The part of a context that reads, and knows of pauses."""

import builtins
from collections.abc import Iterable, Mapping, Sequence
from types import EllipsisType
from typing import Any, overload

from typing_extensions import deprecated

from oarlock import times
from oarlock.attention import Attention
from oarlock.compat.members import also_takes_a_service
from oarlock.context.protocols import LIVE_INPUTS, Fetch, Inputs, Reader, T, Write, Writer
from oarlock.context.remarks import Remark
from oarlock.errors import NotServed
from oarlock.fields import Field, path, paths
from oarlock.keys import Key, Kind, Object, is_name
from oarlock.pause import object_pause_reason
from oarlock.queries import Query
from oarlock.resources.model import AnyObject, R, Resource, in_form_of, kind_of, stored_form
from oarlock.selectors import EVERYTHING, Selector
from oarlock.util.planned_run import ForecastEnds
from oarlock.util.recent import Recent
from oarlock.v1.controller_pb2 import Action

_REMEMBERED_OBJECTS = 64
"""One run may patch thousands of pods, and must not hold every answer."""


class ReadingContext:
    @also_takes_a_service
    def __init__(
        self,
        key: Key,
        reader: Reader,
        writer: Writer,
        *,
        controller: str = "",
        clock: times.Clock = times.now,
        inputs: Inputs = LIVE_INPUTS,
        dry_run: bool = False,
        dry_run_reason: str = "",
        known_object: Object | EllipsisType | None = ...,
        pause_checked: bool = False,
        ignore_pause: bool = False,
        in_plan: bool = False,
    ) -> None:
        """controller: the name that marks the children it makes.
        dry_run: the caller asks for a preview.
        known_object: the key's object, or None if it is gone. Left out, it is read when needed.
        pause_checked: the caller has looked for a pause on that object, and will `pause` if so.
        ignore_pause: write even if that object is paused.
        in_plan: the run belongs to a plan, and so is dry.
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
        self.unsent: builtins.list[Write] = []
        """In a dry run, each of its actions in full."""
        self.attention: builtins.list[Attention] | None = None
        """What it has reported so far. None until `report` is called."""
        self.in_plan = in_plan
        """It is a dry run for `oarlock plan`, on objects that may not exist. Remember nothing."""
        self.remarks: builtins.list[Remark] = []
        """What it has told a plan so far."""
        self._controller = controller
        self._inputs = inputs
        self._ensured: set[Key] = set()
        self._latest: Recent[tuple[str, Kind, str], Object] = Recent(_REMEMBERED_OBJECTS)
        """By key, the objects that it last got whole or wrote, to tell what an apply changes."""
        self._reader = reader
        self._writer = writer
        self._asked_dry = dry_run or in_plan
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
        preview = self.in_plan or (self._asked_dry and not self.dry_run_reason)
        return self._writer.has_queue and not preview

    @property
    @deprecated("ask what it stands for: ctx.confirm, ctx.wake_on, ctx.cached or ctx.can_requeue")
    def dispatched(self) -> bool:
        return self._writer.has_queue

    def summary(self) -> str:
        """The reasons of its writes so far, in one line."""
        if not self.actions:
            return "nothing to do"
        reasons = "; ".join(dict.fromkeys(action.reason for action in self.actions))
        return f"would write: {reasons}" if self.dry_run else reasons

    def report(self, *items: Attention) -> None:
        """Have `oarlock status` and `why` show these until the key's next reconcile.

        With no items it says that all is well, which then holds even if the run goes on to fail.
        A paused or observing run reports as any other. A preview changes nothing that is shown.
        """
        self.attention = [*(self.attention or ()), *items]

    def remark(self, *remarks: Remark) -> None:
        """Tell a plan what its writes do not show. Outside a plan it does nothing.

        Say it in every run for which it holds, since a key may run several times in one plan.
        """
        if self.in_plan:
            self.remarks += remarks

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

    @overload
    async def object(self) -> Object | None: ...

    @overload
    async def object(self, model: type[R]) -> R | None: ...

    async def object(self, model: type[Resource] | None = None) -> Object | Resource | None:
        """The key's own object as the reconcile began, or None if it is gone.

        Where it is a root, the root's fields say which changes queue the key. With a `model` it
        is typed, and one that does not fit raises Terminal.
        """
        if self._object is ...:
            self._object = await self.get(self.key.kind, self.key.name, optional=True)
        return model.parse(self._object) if model and self._object else self._object

    @overload
    async def get(
        self,
        kind: Kind,
        name: str,
        *,
        namespace: str | None = None,
        fields: Iterable[Field] = (),
        optional: bool = False,
        live: bool = False,
    ) -> Object | None: ...

    @overload
    async def get(
        self,
        kind: type[R],
        name: str,
        *,
        namespace: str | None = None,
        fields: Iterable[Field] = (),
        optional: bool = False,
        live: bool = False,
    ) -> R | None: ...

    async def get(
        self,
        kind: Kind | type[Resource],
        name: str,
        *,
        namespace: str | None = None,
        fields: Iterable[Field] = (),
        optional: bool = False,
        live: bool = False,
    ) -> Object | Resource | None:
        """One object, or None. The arguments are as for `list`."""
        if not is_name(name):
            return None
        query = Query(kind_of(kind), self._namespace(namespace), name, fields=paths(fields))
        found = next(iter(await self._read(query, optional, live)), None)
        if found and not query.fields:
            self._latest[query.namespace, query.kind, name] = found
        # Once it has written, a run goes on, so that its actions are all real or all dry.
        if not (query.fields or self.actions) and (query.namespace, query.kind, name) == self.key:
            self._note_pause(found)
        return found if isinstance(kind, Kind) or not found else kind.parse(found)

    @overload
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
    ) -> builtins.list[Object]: ...

    @overload
    async def list(
        self,
        kind: type[R],
        *,
        namespace: str | None = None,
        selector: Selector | Mapping[str, str] = EVERYTHING,
        where: tuple[Field, str] | None = None,
        fields: Iterable[Field] = (),
        optional: bool = False,
        live: bool = False,
    ) -> builtins.list[R]: ...

    async def list(
        self,
        kind: Kind | type[Resource],
        *,
        namespace: str | None = None,
        selector: Selector | Mapping[str, str] = EVERYTHING,
        where: tuple[Field, str] | None = None,
        fields: Iterable[Field] = (),
        optional: bool = False,
        live: bool = False,
    ) -> builtins.list[Any]:
        """The matching objects, sorted by namespace and name.

        kind: a Kind for dicts, or a model. An object that does not fit the model raises Terminal.
        namespace: the key's unless given; "" for all, or for a cluster-scoped kind.
        where: a field and the string it must hold.
        fields: return only these, beside the object's identity, and wake only for them.
        optional: a kind that is not served has no objects; otherwise that raises NotServed.
        live: ask the API server, untracked. Secrets are always read so.
        """
        query = Query(
            kind_of(kind),
            self._namespace(namespace),
            selector=selector if isinstance(selector, Selector) else Selector.from_labels(selector),
            where=(path(where[0]), where[1]) if where else None,
            fields=paths(fields),
        )
        found = await self._read(query, optional, live)
        return found if isinstance(kind, Kind) else [kind.parse(obj) for obj in found]

    async def confirm(self, obj: AnyObject) -> AnyObject | None:
        """The whole object as the API server has it, or None if it is gone.

        Use it before a step that a stale read would make harmful. It goes by name, so compare the
        UID if a namesake will not do. Where reads are not cached, `obj` came from the API server,
        and is returned as it is, with no request.
        """
        if not self.cached:
            return obj
        key = Key.of(stored_form(obj))
        found = await self.get(key.kind, key.name, namespace=key.namespace, live=True)
        return in_form_of(obj, found) if found else None

    async def wake_on(self, kind: Kind, name: str, *, namespace: str | None = None) -> None:
        """Run the key again when this object changes. A live read alone does not."""
        if self.cached:
            await self.get(kind, name, namespace=namespace, fields=["metadata.resourceVersion"])

    async def serves(self, kind: Kind) -> bool:
        """Whether the kind is served. A tracked read, so the gateway must be allowed to list it."""
        return await self._reader.serves(kind)

    async def input(
        self,
        name: str,
        type: type[T],
        fetch: Fetch[T],
        *,
        reveals: Sequence[Kind] = (),
        safe_in_plan: bool = False,
        stand_in: T | EllipsisType = ...,
    ) -> T:
        """What `fetch` returns or, in a replay, what it returned in the recorded run.

        Use it for all else that decides a reconcile, such as memory or another server's answer.
        Never return a credential, since the value goes into recordings. It wakes no key.

        name: tells it from the run's other inputs, so put in it what `fetch` asks about.
        type: of the value. JSON's types will do, as will times, sets and dataclasses of them.
        fetch: a plain or an async function. A replay does not call it.
        reveals: the kinds that it tells of. It is recorded only for a caller who may list them.
        safe_in_plan: a plan may call `fetch`, which only looks at memory that anyone may know.
        stand_in: what a plan takes otherwise, as an assumption. With none, its forecast ends here.
        """
        if self.in_plan and not safe_in_plan:
            if stand_in is ...:
                raise ForecastEnds(f"what follows depends on {name}, which a plan cannot find out")
            self.remark(Remark.assumption(f"{stand_in!r} stands in for {name}"))
            return stand_in
        return await self._inputs.input(name, type, fetch, reveals)

    def _namespace(self, given: str | None) -> str:
        return self.key.namespace if given is None else given

    async def _read(self, query: Query, optional: bool, live: bool) -> builtins.list[Object]:
        try:
            return await self._reader.read(query, live=live)
        except NotServed:
            if optional:
                return []
            raise
