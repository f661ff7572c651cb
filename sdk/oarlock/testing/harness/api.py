"""The class that a test uses."""

import builtins
import os
from collections.abc import Callable, Coroutine, Iterable, Mapping, Sequence
from datetime import datetime, timedelta
from typing import Any, Generic, Literal, Self, TypeVar, cast, overload

from oarlock import times
from oarlock.attention import Attention
from oarlock.controller import Controller
from oarlock.errors import InvalidInput
from oarlock.keys import Key, Kind, Object
from oarlock.objects import merge
from oarlock.offline.garbage import collect_garbage
from oarlock.offline.merging import Manager
from oarlock.offline.refusals import NotImitated
from oarlock.recording.file import load
from oarlock.recording.settings import restored
from oarlock.resources.model import R, Resource
from oarlock.settings import ServiceSettings
from oarlock.testing.harness import given
from oarlock.testing.harness.given import AnyKind, Given, Setup
from oarlock.testing.harness.observed import without
from oarlock.testing.harness.planning import forecast
from oarlock.testing.harness.recorded import kinds_of
from oarlock.testing.harness.results import Event, Forecast, RuleBroken, Run, Written
from oarlock.testing.harness.rules import RuleCheck, Step
from oarlock.testing.harness.simulation import Simulation
from oarlock.testing.harness.unclosed import close_after

C = TypeVar("C", bound=Controller[Any])
T = TypeVar("T")


class Harness(Generic[C]):
    """Runs a controller on objects in memory, at a time that the test sets.

    Keys run only in `reconcile`, `converge`, `advance` and `check`. The controller starts with
    the first of those, and stops at `close` or at the end of a `with`.
    """

    def __init__(
        self,
        controller: type[C],
        *,
        objects: Given | Iterable[Given] = (),
        now: datetime | str = "2026-01-01T00:00:00Z",
        settings: ServiceSettings | Mapping[str, Any] | None = None,
        kinds: Iterable[Kind | type[Resource]] = (),
    ) -> None:
        """objects: dicts, Resources, or Paths of YAML files. They are stored as they are given.
        settings: by name. The environment is not read.
        kinds: further custom kinds to serve, of which there is no object or CRD in `objects`.
        """
        given.checked_controller(controller)
        self._begin(
            Setup(
                controller,
                given.checked_settings(controller.settings_type, settings or {}),
                given.checked_time(now),
                tuple(given.checked_kinds([*kinds, *controller.resources])),
                tuple(given.checked_objects(objects)),
            )
        )

    @classmethod
    def from_recording(
        cls,
        controller: type[C],
        path: str | os.PathLike[str],
        *,
        objects: Given | Iterable[Given] = (),
        complete: Kind | Iterable[Kind | type[Resource]] = (),
        settings: Mapping[str, Any] | None = None,
        start: bool = False,
    ) -> Self:
        """With the objects, time, settings and inputs of a recording. Only its key runs.

        A read that neither the recording nor the test has an answer to raises NotRecorded.

        objects: to add, or to apply to the recorded ones.
        complete: kinds of which nothing exists but what was recorded or given.
        settings: in place of the recorded ones.
        start: also run the controller's `start` and `stop`, which a replay does not.
        """
        given.checked_controller(controller)
        recording, harness = load(path), cls.__new__(cls)
        recorded = restored(controller.settings_type, recording.settings)
        whole = list(given.checked_kinds([complete] if isinstance(complete, Kind) else complete))
        harness._begin(
            Setup(
                controller,
                given.checked_settings(controller.settings_type, settings or {}, recorded),
                given.checked_time(recording.time),
                (*whole, *kinds_of(recording), *given.checked_kinds(controller.resources)),
                tuple(given.checked_objects(objects)),
                start,
                recording,
                tuple(served.resource.kind for served in whole),
            )
        )
        return harness

    def _begin(self, setup: Setup) -> None:
        self._simulation = Simulation(setup)
        self._steps: builtins.list[Step] = []
        close_after(self, self._simulation)

    def close(self) -> None:
        """Stop the controller. The objects can still be read."""
        self._simulation.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    # Running

    def reconcile(self, key: Key | str | None = None, *, dry_run: bool = False) -> Run:
        """Run one key once, as a gateway would. An error is the run's outcome, and not raised.

        key: as `namespace/name` or in full. It can be left out for that of a recording.
        """
        parsed = self._key(key)
        return self._do(
            f"reconcile({parsed})", "run", lambda s: s.reconcile(parsed, dry_run=dry_run)
        )

    def converge(self, *, failing_ok: bool = False, limit: int = 100) -> builtins.list[Run]:
        """Run the keys that are due, and those that their writes wake, until none is left.

        Raises NotSettled if one runs `limit` times or, without `failing_ok`, is left in a retry.
        """
        return self._run_for("converge()", timedelta(), failing_ok, limit)

    def advance(
        self, duration: timedelta | str, *, failing_ok: bool = False, limit: int = 100
    ) -> builtins.list[Run]:
        """Move the clock on, such as by `90s`, and converge now and at each timer on the way."""
        length = (
            duration if isinstance(duration, timedelta) else times.parse_duration(str(duration))
        )
        if length < timedelta():
            raise InvalidInput("the clock cannot go back")
        return self._run_for(f"advance({times.format_duration(length)})", length, failing_ok, limit)

    def plan(self, *objects: Given, delete: Iterable[Key | str] = (), limit: int = 100) -> Forecast:
        """What `oarlock plan` would say of applying these objects, and deleting those keys.

        Nothing changes in the harness. Call `converge` first, since a change wakes only the keys
        that are its roots or that have read it. Raises NotSettled if a key runs `limit` times.
        """
        simulation, applied = self._simulation, list(given.checked_objects(objects))
        instance = self._run(simulation.instance())
        deleted = list(map(self._key, delete))
        return self._run(forecast(instance, simulation.store, applied, deleted, limit))

    def restart(self) -> None:
        """Stop the controller. A new instance, with a new queue, takes the next key."""
        self._do("restart()", "run", Simulation.stop)

    def check(
        self,
        key: Key | str | None = None,
        *,
        ignore: Sequence[str] = (),
        failing_ok: bool = False,
        limit: int = 100,
    ) -> builtins.list[Written]:
        """Converge, and check the rules of a reconcile on all that the test has done so far.

        It takes the same steps again on copies: with second runs, with a crash after each write,
        and with the controller down during each change. Raises RuleBroken with what differs.
        Returns the writes after which it crashed the controller.

        key: one that must be among those which ran.
        ignore: fields that may differ, such as `data.password`.
        """
        parsed = None if key is None else self._key(key)
        self.converge(failing_ok=failing_ok, limit=limit)
        simulation, ran = self._simulation, {run.key for run in self.runs}
        if parsed and self._run(simulation.instance()).queue.expand(parsed) not in ran:
            raise RuleBroken(f"{parsed} never ran: it does not follow from a root")
        if not ran:
            raise RuleBroken("no key ran, so there is nothing to check: no root selects an object")
        if all(run.dry_run for run in self.runs):
            raise RuleBroken("every run was dry, as under a pause, so there is nothing to check")
        steps = list(self._steps)
        self.restart()  # two instances in one process could clash, as over a metric's name
        return RuleCheck(
            simulation.setup, steps, [ignore] if isinstance(ignore, str) else ignore
        ).run()

    # Looking

    @property
    def now(self) -> datetime:
        """The time on the controller's clock."""
        return self._simulation.now()

    @property
    def controller(self) -> C:
        """The running instance."""
        return cast(C, self._run(self._simulation.instance()).controller)

    @property
    def runs(self) -> builtins.list[Run]:
        """Every reconcile so far."""
        return list(self._simulation.journal.runs)

    @property
    def writes(self) -> builtins.list[Written]:
        """Every write that the controller has sent, from background work too."""
        return list(self._simulation.journal.writes)

    @property
    def events(self) -> builtins.list[Event]:
        """Every Event that the controller has recorded."""
        return list(self._simulation.journal.events)

    @property
    def attention(self) -> builtins.list[Attention]:
        """What `oarlock status` would show now: the keys' items in order, then the service's."""
        return self._run(self._run(self._simulation.instance()).attention())

    @overload
    def get(self, kind: Kind | str, name: str, namespace: str = "default") -> Object | None: ...

    @overload
    def get(self, kind: type[R], name: str, namespace: str = "default") -> R | None: ...

    def get(self, kind: AnyKind, name: str, namespace: str = "default") -> Any:
        """A copy of one object, or None. It is typed if `kind` is a model."""
        store = self._simulation.store
        found = store.objects.get(given.find_key(store, kind, name, namespace))
        return _shown(found, kind) if found else None

    @overload
    def list(self, kind: Kind | str, namespace: str = "") -> builtins.list[Object]: ...

    @overload
    def list(self, kind: type[R], namespace: str = "") -> builtins.list[R]: ...

    def list(self, kind: AnyKind, namespace: str = "") -> builtins.list[Any]:
        """Copies of a kind's objects, sorted by key. An empty namespace means all."""
        store = self._simulation.store
        found = store.of_kind(given.find_kind(store, kind).resource.kind)
        return [_shown(obj, kind) for obj in found if namespace in ("", Key.of(obj).namespace)]

    # Changing, as a user or another controller would

    def apply(self, *objects: Given) -> None:
        """Store new objects as they are, and server-side apply the rest. `status` is set too."""
        for obj in list(given.checked_objects(objects)):
            self._apply(obj)

    def patch(self, kind: AnyKind, name: str, namespace: str, patch: Object) -> None:
        """A JSON merge patch, which may hold `status` too."""
        if not isinstance(patch, dict):
            raise NotImitated("JSON Patch")
        key, body = given.find_key(self._simulation.store, kind, name, namespace), without(patch)

        def change(simulation: Simulation) -> None:
            store = simulation.store
            store.update(key, merge(store.get(key), body), Manager(given.MANAGER))
            if "status" in body and key in store.objects:
                wanted = merge(store.get(key), {"status": body["status"]})
                store.update(key, wanted, Manager(given.MANAGER, subresource="status"))

        self._change(f"patch({key})", change)

    def delete(
        self,
        kind: AnyKind,
        name: str,
        namespace: str = "default",
        *,
        propagation: str = "Background",
    ) -> None:
        """An object with finalizers stays, with a deletionTimestamp, until they are removed."""
        key = given.find_key(self._simulation.store, kind, name, namespace)
        self._change(f"delete({key})", lambda s: s.store.delete(key, propagation=propagation))

    def _apply(self, obj: Object) -> None:
        self._change(
            f"apply({Key.of(obj)})", lambda s: s.journal.added.add(given.put(s.store, obj))
        )

    def _key(self, key: Key | str | None) -> Key:
        setup = self._simulation.setup
        if key is None and setup.recording:
            return setup.recording.key
        if not isinstance(key, Key | str):
            raise InvalidInput("a key is needed, such as 'default/NAME'")
        return key if isinstance(key, Key) else Key.parse(key, setup.controller.main_kind)

    def _run_for(
        self, text: str, length: timedelta, failing_ok: bool, limit: int
    ) -> builtins.list[Run]:
        return self._do(
            text, "settle", lambda s: s.run_for(length, limit=limit, failing_ok=failing_ok)
        )

    def _change(self, text: str, change: Callable[[Simulation], object]) -> None:
        async def act(simulation: Simulation) -> None:
            change(simulation)
            collect_garbage(simulation.store)

        self._do(text, "change", act)

    def _do(
        self,
        text: str,
        sort: Literal["change", "run", "settle"],
        act: Callable[[Simulation], Coroutine[Any, Any, T]],
    ) -> T:
        """Take a step, and keep it for `check`."""
        step = Step(text, act, sort)
        self._steps.append(step)
        try:
            return self._run(act(self._simulation))
        except BaseException as error:  # the test may expect it, and go on
            step.raised = (type(error),)
            raise

    def _run(self, work: Coroutine[Any, Any, T]) -> T:
        if self._simulation.loop.is_closed():
            work.close()
            raise InvalidInput("the harness is closed")
        return self._simulation.loop.run(work)


def _shown(obj: Object, kind: AnyKind) -> Object | Resource:
    copy = without(obj, "managedFields")
    return copy if isinstance(kind, Kind | str) else kind.parse(copy)
