"""Running the same seeded workloads undisturbed and under faults, and comparing how they end."""

import difflib
import functools
import importlib
import json
import random
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass

from oarlock.testing import consistently
from tests.chaos.rig import Rig
from tests.support.faults.routine import Routine

_STEPS_PER_PHASE = 2
_ON_WATCHES = ("stale_view", "missed_states")
_ON_WRITERS = ("kill_after_write", "cut_streams")
_WRITERS = ("revision", "cpu-boost", "hpa-marker", "transition-rule")
_FURTHER_WORKLOADS = {
    "revision": ("knative-service",),
    "cpu-boost": ("cluster-boost",),
    "transition-rule": ("disruption-policy",),
}


@dataclass(frozen=True)
class Fault:
    kind: str
    victim: str
    """A process, or `leader` for whichever gateway leads at the time."""
    seconds: float


@dataclass
class Tally:
    faults: int = 0
    in_flight: int = 0
    """Those that struck a process with a reconcile in hand, or just after its write."""
    routines: int = 0
    slowest_recovery: float = 0


def plan(rig, rng, faults, routines):
    """Faults, with the names of routine operations among them. One in ten outlasts the Lease."""
    writers = [name for name in rig.services if name.startswith(_WRITERS)]
    anyone = ["leader", "leader", *rig.gateways, *rig.services]
    victims = dict.fromkeys(_ON_WRITERS, writers or anyone) | dict.fromkeys(
        _ON_WATCHES, ("leader",)
    )
    steps = [
        Fault(
            kind,
            rng.choice(victims.get(kind, anyone)),
            7 if rng.random() < 0.1 else round(rng.uniform(0.1, 1.5), 1),
        )
        for kind in _in_rounds(rng, Rig.FAULTS, faults)
    ]
    for operation in _in_rounds(rng, Routine.OPERATIONS, routines):
        steps.insert(rng.randint(0, len(steps)), operation)
    return steps


def _in_rounds(rng, kinds, count):
    """Every kind comes once before any comes again."""
    drawn = []
    while len(drawn) < count:
        drawn += rng.sample(kinds, len(kinds))
    return drawn[:count]


class Run(ExitStack):
    """One pass of each service's workload, in namespaces of their own."""

    def __init__(self, sandbox, modules, seed):
        super().__init__()
        self.workloads = {
            name: module.Workload(
                sandbox, sandbox.create_namespace(name), random.Random(f"{seed} {name}")
            )
            for name, module in modules.items()
        }
        self._steps = [workload.steps() for workload in self.workloads.values()]
        for workload in self.workloads.values():
            self.callback(getattr(workload, "close", lambda: None))

    def advance(self):
        for _ in range(_STEPS_PER_PHASE):
            for steps in self._steps:
                next(steps)

    def check(self):
        for workload in self.workloads.values():
            workload.check()

    def finish(self):
        for workload in self.workloads.values():
            workload.settle()
        self.check()
        return {name: workload.end_state() for name, workload in self.workloads.items()}


class Harness:
    def __init__(self, rig, say=print):
        self._rig = rig
        self._say = say
        self._modules = {
            name: importlib.import_module(f"tests.chaos.workloads.{name.replace('-', '_')}")
            for service in rig.sandbox.options.services
            for name in (service, *_FURTHER_WORKLOADS.get(service, ()))
        }
        for module in self._modules.values():
            getattr(module, "prepare", lambda sandbox: None)(rig.sandbox)

    def compare(self, seed, faults, routines=0):
        """Raises AssertionError if an invariant breaks, or if the two runs end differently."""
        self._say(f"seed {seed}: undisturbed")
        with Run(self._rig.sandbox, self._modules, seed) as run:
            for _ in range(2 * (faults + routines)):
                run.advance()
                run.check()
            expected = run.finish()

        self._say(f"seed {seed}: under {faults} faults and {routines} routine operations")
        tally = Tally()
        with Run(self._rig.sandbox, self._modules, seed) as run:
            for step in plan(self._rig, random.Random(seed), faults, routines):
                if isinstance(step, Fault):
                    victim, in_flight = self._strike(run, step)
                    tally.faults += 1
                    tally.in_flight += in_flight
                    note = ", with work in flight" * in_flight
                    self._say(f"{tally.faults:4} {step.kind} {victim} for {step.seconds} s{note}")
                else:
                    seconds = self._operate(run, step)
                    tally.routines += 1
                    tally.slowest_recovery = max(tally.slowest_recovery, seconds)
                    self._say(f"     {step}, and all was well {seconds:.1f} s later")
            self._rig.sandbox.wait_ready(*self._rig.gateways, *self._rig.services)
            actual = run.finish()
        assert actual == expected, f"seed {seed} ended differently:\n{_diff(expected, actual)}"
        return tally

    @functools.cached_property
    def _routine(self):
        return Routine(self._rig.sandbox)

    def _operate(self, run, operation):
        """The workloads pause for it, so that it falls in a quiet spell."""
        rig = self._rig
        rig.sandbox.wait_ready(*rig.gateways, *rig.services)
        run.advance()
        seconds = getattr(self._routine, operation)()
        rig.cut_every_watch()
        run.advance()
        run.check()
        return seconds

    def _strike(self, run, fault):
        """Begin a fault while the workloads cause work, and go on changing things under it."""
        rig, victim = self._rig, fault.victim
        rig.sandbox.wait_ready(*(rig.gateways if victim == "leader" else [victim]))
        if victim == "leader":
            victim = rig.leader()[0] or rig.gateways[0]
        with ThreadPoolExecutor(1) as pool:
            advancing = pool.submit(run.advance)
            while not (busy := victim in rig.busy()) and not advancing.done():
                time.sleep(0.002)
            with getattr(rig, fault.kind)(victim) as outcome:
                advancing.result()
                run.advance()
                consistently(run.check, fault.seconds)
        return victim, bool(outcome) if fault.kind == "kill_after_write" else busy


def _diff(expected, actual):
    lines = [
        json.dumps(state, indent=1, sort_keys=True, default=str).splitlines()
        for state in (expected, actual)
    ]
    return "\n".join(difflib.unified_diff(*lines, "undisturbed", "disturbed", lineterm="", n=8))
