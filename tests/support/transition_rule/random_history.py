"""Drains, failures, approvals and deaths of replicas in a random order, under one policy."""

import asyncio
import collections
import contextlib
import json
import random
from datetime import timedelta

from oarlock import POD
from oarlock.objects import annotations, labels
from oarlock.offline.loop import VirtualLoop
from oarlock_transition_rule.model import names
from tests.support.transition_rule.builders import policy
from tests.support.transition_rule.model_cluster import (
    APPS,
    DEPLOYMENTS,
    NODES,
    ModelCluster,
)
from tests.support.transition_rule.model_replica import POLICY_KEY, ModelReplica, frozen
from tests.support.transition_rule.promises import ACTING, Broken, Promises
from tests.support.transition_rule.random_terms import START, draw_terms, rules_of

_STEPS = 150
_MOST_ROUNDS = 150


def run_history(seed):
    """Raises Broken. Returns how often each promise was put to the test."""
    with contextlib.ExitStack() as stack:
        stack.callback(random.setstate, random.getstate())
        random.seed(seed)  # for the jitter of the service's retries
        loop = stack.enter_context(contextlib.closing(VirtualLoop()))
        history = _History(random.Random(seed), lambda: START + timedelta(seconds=loop.time()))
        try:
            loop.run(history.run())
        except Broken as broken:
            broken.add_note("\n".join([f"seed {seed}, {history.terms}", *history.trail]))
            raise
        return history.promises.tally


class _History:
    def __init__(self, rng, clock):
        self.rng, self.terms = rng, draw_terms(rng)
        self.trail = collections.deque(maxlen=60)
        self.cluster = cluster = ModelCluster(clock, rng)
        cluster.heal()
        self.promises = Promises(cluster, self.terms)
        guard = rng.choice(("Eviction", "EvictionAndDelete"))
        cluster.add(policy(*rules_of(self.terms), guard=guard))
        self._guards_deletes = guard == "EvictionAndDelete"
        self._replicas, self._cache = [], frozen(cluster)
        self._admitted = []
        """The evictions that are under way, each with its deadline."""

    async def run(self):
        weights = {
            self.ask_for_drained_pods: 24,
            self.run_a_controller: 22,
            self.recover: 5,
            self.reconcile: 8,
            self.reconcile_from_an_old_cache: 6,
            self.wait: 10,
            self.finish_evictions: 6,
            self.begin_or_end_a_drain: 6,
            self.approve: 5,
            self.revoke: 1,
            self.fail_a_pod: 4,
            self.scale: 1,
            self.delete_a_node: 0.5,
            self.doom_a_replica: 4,
            self.lose_the_ledger: 1,
        }
        await self._take(self.reconcile)
        for step in self.rng.choices(list(weights), list(weights.values()), k=_STEPS):
            await self._take(step)
        await self._see_the_drains_end()
        await self._see_nothing_left()

    async def _take(self, step):
        self._replicas = [replica for replica in self._replicas if not replica.is_dead]
        while len(self._replicas) < 2:
            self._replicas.append(await ModelReplica(self.cluster).start())
        self.trail.append(f"{self.cluster.clock():%X} {step.__name__}")
        await step()
        self.promises.check()

    # Callers

    async def begin_or_end_a_drain(self):
        self.cluster.cordoned ^= {self.rng.choice(list(NODES))}

    def _drained_pods(self):
        cluster = self.cluster
        return [pod for pod in cluster.pods if pod["spec"].get("nodeName") in cluster.cordoned]

    async def ask_for_drained_pods(self):
        pods = self._drained_pods() or self.cluster.pods
        await self._ask(self.rng.sample(pods, min(len(pods), self.rng.randint(1, 3))))
        if self.rng.random() < 0.7:
            await self.finish_evictions()

    async def _ask(self, pods, by_controller=False):
        """All at once, so that the replicas race."""

        async def ask(name, replica):
            pod = self.cluster.find(POD, name)
            refusal = await replica.refusal(pod, by_controller=by_controller)
            self.trail.append(f"    {name} on {pod['spec'].get('nodeName')}: {refusal or 'passed'}")
            if not refusal:
                self.promises.admitted(self.cluster.find(POD, name), by_controller)
                self._admitted.append((pod, self.cluster.clock() + ACTING))

        asks = [ask(pod["metadata"]["name"], self.rng.choice(self._replicas)) for pod in pods]
        for outcome in await asyncio.gather(*asks, return_exceptions=True):
            if outcome:
                raise outcome

    async def finish_evictions(self):
        """Those that have waited too long have failed, as on a PodDisruptionBudget."""
        for pod, deadline in self._admitted:
            if self.cluster.clock() < deadline:
                self.cluster.terminate(pod)
        self._admitted.clear()

    async def approve(self):
        for pod in self.rng.sample(self.cluster.pods, len(self.cluster.pods) * 2 // 3):
            self._approve(pod, self.rng.choice(("db", "db", "db", "other")))

    def _approve(self, pod, policy_name="db"):
        if not self.terms.valid_for:
            return
        name, uid = pod["metadata"]["name"], pod["metadata"]["uid"]
        spec = {"policy": policy_name, "podName": name, "podUID": uid, "approver": "ada"}
        metadata = {"name": f"{name}-{policy_name}"}
        if earlier := self.cluster.find(names.DISRUPTION_APPROVAL, metadata["name"]):
            self.cluster.remove(earlier)
        kind = {"apiVersion": "oarlock.dev/v1alpha1", "kind": "DisruptionApproval"}
        self.cluster.add(kind | {"metadata": metadata, "spec": spec})

    async def revoke(self):
        for approval in self.cluster.of_kind(names.DISRUPTION_APPROVAL)[::2]:
            self.cluster.remove(approval)

    # The cluster

    async def wait(self):
        await asyncio.sleep(self.rng.choice((1, 5, 20, 45, 70, 130)))

    async def run_a_controller(self):
        cluster = self.cluster
        self.rng.choice((cluster.create_pods, cluster.schedule, cluster.run_kubelets))(share=0.8)
        if self.rng.random() < 0.3:
            await self._delete_spare_pods()

    async def recover(self):
        self.cluster.restore_nodes()
        self.cluster.heal()
        await self._delete_spare_pods()

    async def _delete_spare_pods(self):
        spare = self.cluster.spare_pods()
        if self._guards_deletes:
            await self._ask(spare, by_controller=True)
            await self.finish_evictions()
        else:
            for pod in spare:
                self.cluster.terminate(pod)

    async def fail_a_pod(self):
        for pod in self.rng.sample(self.cluster.pods, min(1, len(self.cluster.pods))):
            self.trail.append(f"    {pod['metadata']['name']}")
            if self.rng.random() < 0.5:
                self.cluster.set_ready(pod, False)
            else:
                self.cluster.remove(pod)

    async def scale(self):
        self.cluster.scale(self.rng.choice(list(DEPLOYMENTS)), self.rng.randint(1, 3))

    async def delete_a_node(self):
        if node := self.cluster.find(names.NODE, self.rng.choice(list(NODES))):
            self.cluster.remove(node)

    # The service

    async def reconcile(self):
        self._cache = frozen(self.cluster)
        ended = await self.rng.choice(self._replicas).reconcile(self._cache)
        self.promises.check(seen=ended)
        return ended

    async def reconcile_from_an_old_cache(self):
        """Each kind has a watch of its own, so the policy may be newer than its pods."""
        if self.rng.random() < 0.7:
            self._cache.objects[POLICY_KEY] = self.cluster.objects[POLICY_KEY]
        await self.rng.choice(self._replicas).reconcile(self._cache)

    async def doom_a_replica(self):
        self.rng.choice(self._replicas).die_after(self.rng.randint(1, 3))

    async def lose_the_ledger(self):
        """The status stands in for it, but knows of no workload that has no pod."""
        if {labels(pod)["app"] for pod in self.cluster.pods} == {*APPS} and await self.reconcile():
            lost = {"metadata": {"annotations": {names.LEDGER_ANNOTATION: None}}}
            self.cluster.change(self.cluster.objects[POLICY_KEY], lost)
            await (await ModelReplica(self.cluster).start()).reconcile(frozen(self.cluster))

    # The end

    async def _see_the_drains_end(self):
        """One node of each zone is drained, with nothing failing any more."""
        self._replicas.clear()
        self.cluster.cordoned = {f"{zone}{self.rng.randint(1, 2)}" for zone in "abc"}
        for _ in range(_MOST_ROUNDS):
            await self._take(self.keep_draining)
            if not self._drained_pods():
                return
        raise Broken(f"progress: {[pod['metadata']['name'] for pod in self._drained_pods()]} stay")

    async def keep_draining(self):
        for pod in (*self._drained_pods(), *self.cluster.spare_pods()):
            self._approve(pod)
        await self.recover()
        self.promises.check()
        await self._ask(self._drained_pods())
        await self.finish_evictions()
        self.promises.check()
        minutes, now = self.terms.open_minutes, self.cluster.clock()
        is_closed = minutes and now.minute not in minutes
        await asyncio.sleep((minutes.start - now.minute) % 60 * 60 if is_closed else 50)

    async def _see_nothing_left(self):
        for _ in range(_MOST_ROUNDS):
            await self._take(self.keep_draining)
            await self._take(self.reconcile)
            text = annotations(self.cluster.objects[POLICY_KEY]).get(names.LEDGER_ANNOTATION, "{}")
            left = json.loads(text).keys() - {"workloads"}
            left |= {pod["metadata"]["name"] for pod in self.cluster.spare_pods()}
            left |= {
                p["metadata"]["name"] for p in self.cluster.pods if names.SURGE_KEY in labels(p)
            }
            if not left:
                return
        raise Broken(f"progress: {left} are left")
