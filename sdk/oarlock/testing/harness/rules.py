"""Checks the rules of a reconcile, by going through a test's steps again under worse conditions."""

import contextlib
import re
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from oarlock.errors import OarlockError, describe
from oarlock.keys import Key, Object
from oarlock.offline.store import Store
from oarlock.testing.harness.given import Setup
from oarlock.testing.harness.observed import BOOKKEEPING, without
from oarlock.testing.harness.results import (
    NotSettled,
    RuleBroken,
    Written,
    change_lines,
    differences,
    write_lines,
)
from oarlock.testing.harness.simulation import Simulation

State = dict[Key, Object]

_OBJECTS_SHOWN = 5
_UID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")


@dataclass
class Step:
    """One call that the test made."""

    text: str
    act: Callable[[Simulation], Awaitable[Any]]
    sort: Literal["change", "run", "settle"]
    raised: tuple[type[BaseException], ...] = ()


class RuleCheck:
    def __init__(self, setup: Setup, steps: Sequence[Step], ignore: Sequence[str]) -> None:
        self._setup = setup
        self._steps = steps
        self._ignore = tuple(ignore)

    def run(self) -> list[Written]:
        """Returns the writes after which it crashed the controller."""
        expected, writes = self._play(Simulation(self._setup))
        self._play(Simulation(self._setup), after_settling=_run_again)
        self._play(Simulation(self._setup), after_settling=_restart_and_run_again)
        self._compare(
            "The same steps, taken twice, end differently. Take the time from ctx.now, and name "
            "any random field in `ignore`",
            expected,
            ("the second time", "the first"),
        )
        for number, write in enumerate(writes, start=1):
            what = f"A crash after write {number} of {len(writes)}, {write}, ends differently"
            self._compare(what, expected, ("with the crash", "without"), crash_after=number)
        self._compare(
            "A change is lost if it is made while the controller is down. Every key with work to "
            "do must follow from a root",
            expected,
            ("with the restart", "without"),
            down_for_changes=True,
        )
        return writes

    def _compare(
        self,
        what: str,
        expected: list[State],
        sides: tuple[str, str],
        *,
        crash_after: int = 0,
        down_for_changes: bool = False,
    ) -> None:
        simulation = Simulation(self._setup, crash_after)
        try:
            states, _ = self._play(simulation, down_for_changes=down_for_changes)
        except (NotSettled, OarlockError) as error:
            problem = str(error) if isinstance(error, NotSettled) else describe(error)
            raise RuleBroken(f"{what}: {problem}") from error
        places = [(n, step) for n, step in enumerate(self._steps, 1) if step.sort == "settle"]
        for (number, step), state, wanted in zip(places, states, expected, strict=True):
            if lines := self._difference_lines(state, wanted, *sides):
                heading = f"{what}. After step {number}, {step.text}:"
                raise RuleBroken("\n".join([heading, *lines]))

    def _play(
        self,
        simulation: Simulation,
        *,
        after_settling: Callable[[Simulation, str], Awaitable[None]] | None = None,
        down_for_changes: bool = False,
    ) -> tuple[list[State], list[Written]]:
        """Returns the state at each point where the test let the controller settle."""
        states = []

        async def play() -> None:
            for number, step in enumerate(self._steps, start=1):
                if down_for_changes and step.sort == "change":
                    await simulation.stop()
                with contextlib.suppress(*step.raised):
                    await step.act(simulation)
                if step.sort == "settle":
                    states.append(_state(simulation.store))
                    if after_settling:
                        await after_settling(simulation, f"step {number}, {step.text}")

        with contextlib.closing(simulation):
            simulation.loop.run(play())
        return states, simulation.journal.writes

    def _difference_lines(self, state: State, wanted: State, here: str, there: str) -> list[str]:
        found = []
        for key in sorted(state.keys() | wanted.keys()):
            if key not in wanted or key not in state:
                verbs = ("exists", "does not") if key in state else ("is missing", "exists")
                found.append([f"  {key} {verbs[0]} {here}, and {verbs[1]} {there}"])
                continue
            changes = {
                field: pair
                for field, pair in differences(state[key], wanted[key]).items()
                if not any(f"{field}.".startswith((f"{n}.", f"{n}[")) for n in self._ignore)
            }
            if changes:
                found.append([f"  {key}", *change_lines(changes, f"{{}} {here}, {{}} {there}")])
        if len(found) > _OBJECTS_SHOWN:
            found[_OBJECTS_SHOWN:] = [[f"  and {len(found) - _OBJECTS_SHOWN} more objects"]]
        return [line for lines in found for line in lines]


async def _run_again(simulation: Simulation, after: str, by: str = "") -> None:
    queue, writes = (await simulation.instance()).queue, simulation.journal.writes
    for key in dict.fromkeys([*queue.root_keys(), *queue.last_runs]):
        before = len(writes)
        await simulation.reconcile(key)
        if lines := [line for write in writes[before:] for line in write_lines(write)]:
            heading = f"A second run must write nothing, but after {after}, {key} wrote{by}:"
            hint = "Either it writes what does not differ, or a change did not wake the key."
            raise RuleBroken("\n".join([heading, *lines, *([] if by else [hint])]))


async def _restart_and_run_again(simulation: Simulation, after: str) -> None:
    await simulation.stop()
    await _run_again(simulation, after, " in a new instance of the controller")


def _state(store: Store) -> State:
    """Without what depends on the way there: UIDs, versions and the numbers of generations."""
    uids = {obj["metadata"]["uid"]: f"the UID of {key}" for key, obj in store.objects.items()}

    def plain(value: Any, generation: int | None, name: str = "") -> Any:
        if isinstance(value, dict):
            return {field: plain(each, generation, field) for field, each in value.items()}
        if isinstance(value, list):
            return [plain(each, generation) for each in value]
        if name == "observedGeneration":
            return "the current generation" if value == generation else "an earlier generation"
        if isinstance(value, str):
            return _UID.sub(lambda uid: uids.get(uid[0], uid[0]), value)
        return value

    return {
        key: plain(without(obj, *BOOKKEEPING), obj["metadata"].get("generation"))
        for key, obj in store.objects.items()
    }
