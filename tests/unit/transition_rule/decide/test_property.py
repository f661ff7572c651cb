"""The budget's promise, over random sequences of requests, expiries, failures and restarts."""

import copy
import itertools
import math
import random

import pytest

from oarlock_transition_rule.approval.protocol import Result
from oarlock_transition_rule.decide.availability import has_finished, is_leaving
from oarlock_transition_rule.decide.staging import Release, Request
from tests.support.transition_rule.builders import PRE, budget, label_check, webhook
from tests.support.transition_rule.simulation import World

LIMITS = [(1, None), (2, None), ("30%", None), (None, 4), (3, "70%")]
DESIRED = {"x": 1, "y": 2, "z": 3}
TOTAL = sum(DESIRED.values())
RESULTS = [Result(kind, task_id="t") for kind in ("approved", "refused", "failed", "polling")]


class Story:
    """Keeps its own record of what callers were promised, and holds the ledger to it."""

    def __init__(self, seed):
        self.rng = random.Random(seed)
        most, least = self.rng.choice(LIMITS)
        hooks = [webhook(poll={})] * self.rng.randrange(2)
        checks = [label_check()] * self.rng.randrange(2)
        self.world = World(budget(most, least), *hooks, *checks)
        self.world.desired = DESIRED
        most = math.ceil(TOTAL * 0.3) if most == "30%" else most or TOTAL
        least = math.floor(TOTAL * 0.7) if least == "70%" else least or 0
        self.floor = max(TOTAL - most, least)
        self.serials = itertools.count()
        self.promised = {}
        """By pod and request id or label: until when its caller may act."""
        self.holders, self.grants = set(), 0
        self.replace_missing(ready=True)

    def is_up(self, name):
        pod = self.world.pods[name]
        ready = pod["status"]["conditions"][0]["status"] == "True"
        return ready and "deletionTimestamp" not in pod["metadata"]

    def granted(self):
        return {name for (name, _), until in self.promised.items() if until > self.world.now}

    def run(self, *changes, answer=None):
        world = self.world
        passed = world.answer(answer) if answer else world.run(*changes)
        for name in passed:
            if PRE in world.labels(name):
                self.promised[name, PRE] = math.inf
            for change in changes:
                if isinstance(change, Request) and change.uid == world.uid(name):
                    self.promised[name, change.id] = change.until
        holders = {stay.name for stay in world.plan.stays if stay.entry.held}
        assert {name for name in self.granted() if self.is_up(name)} <= holders
        if new := {name for name in holders - self.holders if self.is_up(name)}:
            self.grants += 1
            up = {name for name in world.pods if self.is_up(name)} - holders
            assert len(up) >= self.floor, f"granting {new} leaves only {up}"
        self.holders = holders

    def withdraw(self, name, what=None):
        for key in [k for k in self.promised if k[0] == name and what in (None, k[1])]:
            del self.promised[key]

    def replace_missing(self, ready):
        world = self.world
        for owner, wanted in DESIRED.items():
            alive = [name for name, pod in world.pods.items() if not is_leaving(pod)]
            for _ in range(wanted - sum(world.owner(name) == owner for name in alive)):
                name = f"p{next(self.serials)}"
                world.add(name, staged=False, ready=ready, owner=owner, labels={"safe": "yes"})

    def remove_terminated(self):
        for name, pod in list(self.world.pods.items()):
            if "deletionTimestamp" in pod["metadata"]:
                del self.world.pods[name]
                self.withdraw(name)

    def step(self):
        world, rng = self.world, self.rng
        name = rng.choice(list(world.pods) or [None])
        match rng.randrange(16) if name else 9:
            case 0 | 1:
                self.run(world.eviction(name))
            case 2:
                self.run(world.request(name, rng.choice((5, 60, 300)), rng.choice("qr")))
            case 3:
                release = Release(rng.choice("qr"), world.uid(name))
                self.withdraw(name, release.id)
                self.run(release)
            case 4:
                world.labels(name)[PRE] = "1"
            case 5:
                world.labels(name).pop(PRE, None)
                self.withdraw(name, PRE)
            case 6 if acting := sorted(self.granted()):
                world.terminate(rng.choice(acting))
            case 7 if not has_finished(world.pods[name]):
                world.set_ready(name, rng.random() < 0.8)
            case 8:
                self.remove_terminated()
            case 9:
                self.replace_missing(ready=rng.random() < 0.7)
            case 10:
                world.now += rng.choice((1, 10, 70, 130))
            case 11:  # a replica dies before its write, and another one starts
                stored = copy.deepcopy(world.obj)
                world.run(world.eviction(name))
                world.obj, world.runner = stored, rng.choice(("first", "second"))
            case 12 if world.ledger and any(task.running for task in world.ledger.tasks):
                self.run(answer=rng.choice(RESULTS))
            case 13:
                world.labels(name)["safe"] = rng.choice(("yes", "yes", "no"))
            case 14 if rng.random() < 0.3:
                world.finish(name)
            case _:
                world.doubt = "unreadable" if rng.random() < 0.2 else ""
                self.run()
                world.doubt = ""

    def calm_down(self):
        """Callers give up without a word, and the pods recover."""
        world = self.world
        self.remove_terminated()
        self.replace_missing(ready=True)
        for name, pod in world.pods.items():
            if not has_finished(pod):
                world.set_ready(name, True)
            world.labels(name)["safe"] = "yes"
            world.labels(name).pop(PRE, None)
        self.promised.clear()
        for _ in range(2):
            self.run()
            while any(task.state == "polling" for task in world.ledger.tasks):
                self.run(answer=Result("stopped"))
            world.now += 300
        self.run()


@pytest.mark.parametrize("first_seed", range(0, 100, 25))
def test_no_grant_breaks_the_limit_and_every_slot_is_free_in_the_end(first_seed):
    grants = 0
    for seed in range(first_seed, first_seed + 25):
        print("seed", seed)
        story = Story(seed)
        for _ in range(150):
            story.step()
        story.calm_down()
        grants += story.grants
        assert not story.world.ledger.entries
        story.run(*map(story.world.eviction, story.world.pods))
        assert sum(map(story.is_up, story.holders)) == TOTAL - story.floor
    assert grants > 50
