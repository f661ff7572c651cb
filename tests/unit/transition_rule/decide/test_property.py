"""The budget's promise, over random sequences of requests, expiries, failures and restarts."""

import copy
import itertools
import math
import random

import pytest

from oarlock.objects import has_finished
from oarlock_transition_rule.model.approvals import CallResult
from oarlock_transition_rule.model.changes import Release, Request
from oarlock_transition_rule.model.pods import is_leaving
from tests.support.transition_rule.builders import PRE, budget, label_check, webhook
from tests.support.transition_rule.simulation import Simulation

LIMITS = [(1, None), (2, None), ("30%", None), (None, 4), (3, "70%")]
DESIRED = {"x": 1, "y": 2, "z": 3}
TOTAL = sum(DESIRED.values())
RESULTS = [CallResult(kind, task_id="t") for kind in ("approved", "refused", "failed", "polling")]


class Scenario:
    """Keeps its own record of what callers were promised, and holds the ledger to it."""

    def __init__(self, seed):
        self.rng = random.Random(seed)
        most, least = self.rng.choice(LIMITS)
        hooks = [webhook(poll={})] * self.rng.randrange(2)
        checks = [label_check()] * self.rng.randrange(2)
        self.sim = Simulation(budget(most, least), *hooks, *checks)
        self.sim.desired = DESIRED
        most = math.ceil(TOTAL * 0.3) if most == "30%" else most or TOTAL
        least = math.floor(TOTAL * 0.7) if least == "70%" else least or 0
        self.floor = max(TOTAL - most, least)
        self.serials = itertools.count()
        self.promised = {}
        """By pod and request id or label: until when its caller may act."""
        self.holders, self.grants = set(), 0
        self.replace_missing(ready=True)

    def is_up(self, name):
        pod = self.sim.pods[name]
        ready = pod["status"]["conditions"][0]["status"] == "True"
        return ready and "deletionTimestamp" not in pod["metadata"]

    def granted(self):
        return {name for (name, _), until in self.promised.items() if until > self.sim.now}

    def run(self, *changes, answer=None):
        sim = self.sim
        passed = sim.answer(answer) if answer else sim.run(*changes)
        for name in passed:
            if PRE in sim.labels(name):
                self.promised[name, PRE] = math.inf
            for change in changes:
                if isinstance(change, Request) and change.uid == sim.uid(name):
                    self.promised[name, change.id] = change.until
        holders = {staged.name for staged in sim.plan.staged_pods if staged.entry.slot_since}
        assert {name for name in self.granted() if self.is_up(name)} <= holders
        if new := {name for name in holders - self.holders if self.is_up(name)}:
            self.grants += 1
            up = {name for name in sim.pods if self.is_up(name)} - holders
            assert len(up) >= self.floor, f"granting {new} leaves only {up}"
        self.holders = holders

    def withdraw(self, name, what=None):
        for key in [k for k in self.promised if k[0] == name and what in (None, k[1])]:
            del self.promised[key]

    def replace_missing(self, ready):
        sim = self.sim
        for owner, wanted in DESIRED.items():
            alive = [name for name, pod in sim.pods.items() if not is_leaving(pod)]
            for _ in range(wanted - sum(sim.owner(name) == owner for name in alive)):
                name = f"p{next(self.serials)}"
                sim.add(name, staged=False, ready=ready, owner=owner, labels={"safe": "yes"})

    def remove_terminated(self):
        for name, pod in list(self.sim.pods.items()):
            if "deletionTimestamp" in pod["metadata"]:
                del self.sim.pods[name]
                self.withdraw(name)

    def step(self):
        sim, rng = self.sim, self.rng
        name = rng.choice(list(sim.pods) or [None])
        match rng.randrange(16) if name else 9:
            case 0 | 1:
                self.run(sim.eviction(name))
            case 2:
                self.run(sim.request(name, rng.choice((5, 60, 300)), rng.choice("qr")))
            case 3:
                release = Release(rng.choice("qr"), sim.uid(name))
                self.withdraw(name, release.id)
                self.run(release)
            case 4:
                sim.labels(name)[PRE] = "1"
            case 5:
                sim.labels(name).pop(PRE, None)
                self.withdraw(name, PRE)
            case 6 if acting := sorted(self.granted()):
                sim.terminate(rng.choice(acting))
            case 7 if not has_finished(sim.pods[name]):
                sim.set_ready(name, rng.random() < 0.8)
            case 8:
                self.remove_terminated()
            case 9:
                self.replace_missing(ready=rng.random() < 0.7)
            case 10:
                sim.now += rng.choice((1, 10, 70, 130))
            case 11:  # a replica dies before its write, and another one starts
                stored = copy.deepcopy(sim.obj)
                sim.run(sim.eviction(name))
                sim.obj, sim.replica = stored, rng.choice(("first", "second"))
            case 12 if sim.ledger and any(task.running for task in sim.ledger.tasks):
                self.run(answer=rng.choice(RESULTS))
            case 13:
                sim.labels(name)["safe"] = rng.choice(("yes", "yes", "no"))
            case 14 if rng.random() < 0.3:
                sim.finish(name)
            case _:
                sim.owners_error = "unreadable" if rng.random() < 0.2 else ""
                self.run()
                sim.owners_error = ""

    def settle(self):
        """Callers give up without a word, and the pods recover."""
        sim = self.sim
        self.remove_terminated()
        self.replace_missing(ready=True)
        for name, pod in sim.pods.items():
            if not has_finished(pod):
                sim.set_ready(name, True)
            sim.labels(name)["safe"] = "yes"
            sim.labels(name).pop(PRE, None)
        self.promised.clear()
        for _ in range(2):
            self.run()
            while any(task.state == "polling" for task in sim.ledger.tasks):
                self.run(answer=CallResult("stopped"))
            sim.now += 300
        self.run()


@pytest.mark.parametrize("first_seed", range(0, 100, 25))
def test_no_grant_breaks_the_limit_and_every_slot_is_free_in_the_end(first_seed):
    grants = 0
    for seed in range(first_seed, first_seed + 25):
        print("seed", seed)
        scenario = Scenario(seed)
        for _ in range(150):
            scenario.step()
        scenario.settle()
        grants += scenario.grants
        assert not scenario.sim.ledger.entries
        scenario.run(*map(scenario.sim.eviction, scenario.sim.pods))
        assert sum(map(scenario.is_up, scenario.holders)) == TOTAL - scenario.floor
    assert grants > 50
