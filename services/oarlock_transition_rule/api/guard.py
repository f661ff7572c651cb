"""The admission guard in front of evictions and deletes."""

import asyncio
import uuid
from collections.abc import Awaitable

from oarlock import Key
from oarlock.admission import Allow, Deny, Review, Verdict
from oarlock.errors import OarlockError, describe
from oarlock.fields import dig
from oarlock.keys import NAMESPACE, POD, Object
from oarlock.kube import Kube
from oarlock.objects import is_terminating, merge
from oarlock.times import now
from oarlock_transition_rule.api.batcher import Desk, lets_through
from oarlock_transition_rule.decide.availability import is_leaving, uid_of
from oarlock_transition_rule.decide.staging import Request
from oarlock_transition_rule.metrics import guard_verdicts
from oarlock_transition_rule.model.extensions import Extensions
from oarlock_transition_rule.model.names import PRE_CHECK
from oarlock_transition_rule.model.rule_set import RuleSet, guarded_routes, skipped_rules
from oarlock_transition_rule.settings import TransitionRuleSettings

_SECONDS = 8
"""Under the webhook's timeout, which would end a drain where a refusal only delays it."""
_NO_POD = str(uuid.UUID(int=0))


def wait(message: str) -> Deny:
    """`kubectl drain` retries a 429, and shows its message as long as it has no retry delay."""
    return Deny(message, 429, "TooManyRequests")


class Guard:
    def __init__(
        self, kube: Kube, desk: Desk, settings: TransitionRuleSettings, extensions: Extensions
    ) -> None:
        self._kube = kube
        self._desk = desk
        self._settings = settings
        self._extensions = extensions

    async def pin(self, review: Review) -> Verdict:
        """Tie an Eviction to the pod that has its name now.

        Otherwise an eviction that is allowed for a StatefulSet's pod can strike its successor.
        """
        return await _in_time(self._pin(review))

    async def review(self, review: Review) -> Verdict:
        route = "delete" if review.operation == "DELETE" else "eviction"
        verdict = await _in_time(self._judge(review, route))
        guard_verdicts.labels(route, "allowed" if isinstance(verdict, Allow) else "refused").inc()
        return verdict

    async def _pin(self, review: Review) -> Verdict:
        options = dig(review.object, "deleteOptions", default={})
        if dig(options, "preconditions", "uid") is not None:
            return Allow()
        pod = await self._kube.get(_evicted(review))
        pinned = merge(options, {"preconditions": {"uid": uid_of(pod) if pod else _NO_POD}})
        patch = [{"op": "add", "path": "/deleteOptions", "value": pinned}]
        return Allow(patch, reason="tie the eviction to one pod")

    async def _judge(self, review: Review, route: str) -> Verdict:
        if not {review.user, *review.groups}.isdisjoint(self._settings.exempt_users):
            return Allow()
        # The request to delete a whole collection has no name, but comes once for each pod.
        key = Key.of(review.old_object or {}) if route == "delete" else _evicted(review)
        pod, namespace, rule_sets = await asyncio.gather(
            self._kube.get(key),
            self._kube.get(Key("", NAMESPACE, review.namespace)),
            self._desk.rule_sets(review.namespace),
        )
        if not (pod and namespace) or _is_leaving(pod) or is_terminating(namespace):
            return Allow()
        options = review.options if route == "delete" else dig(review.object, "deleteOptions")
        if dig(options, "preconditions", "uid", default=uid_of(pod)) != uid_of(pod):
            return Allow()  # the API server will refuse it: it is meant for an earlier pod
        # A dry-run drain says so only in the Eviction.
        dry_run = review.dry_run or bool(dig(options, "dryRun"))
        scales_down = route == "delete" and review.user in self._settings.workload_controllers
        standings = await self._desk.request(
            [rule_set for rule_set in rule_sets if self._guards(rule_set, route, pod, scales_down)],
            pod,
            Request.attempt(uid_of(pod), now().timestamp(), scales_down=scales_down),
            review.user,
            dry_run=dry_run,
        )
        if refusing := next((s for s in standings if not lets_through(s, dry_run)), None):
            if not refusing.stay and _is_leaving(await self._kube.get(key)):
                return Allow()
            return wait(refusing.message)
        unasked = (s for s in standings if s.stay and s.stay.awaits_approval)
        return Allow(warnings=[f"{s.message}, which a dry run does not ask" for s in unasked])

    def _guards(self, rule_set: RuleSet, route: str, pod: Object, scales_down: bool) -> bool:
        """A pod that skips every rule needs no ledger, so it can leave whatever is wrong there."""
        if not (route in guarded_routes(rule_set.obj) and rule_set.selects(pod)):
            return False
        rules = rule_set.of_stage(PRE_CHECK)
        if scales_down:  # in a Recreate rollout, it also waits for the rules of the other pods
            return any(rule.name not in skipped_rules(pod) for rule in rules)
        return any(rule.applies_to(pod, self._extensions) for rule in rules)


async def _in_time(judging: Awaitable[Verdict]) -> Verdict:
    try:
        async with asyncio.timeout(_SECONDS):
            return await judging
    except TimeoutError:
        return wait(f"the transition rules could not be checked within {_SECONDS}s")
    except OarlockError as error:
        return wait(f"the transition rules could not be checked: {describe(error)}")


def _evicted(review: Review) -> Key:
    return Key(review.namespace, POD, review.name)


def _is_leaving(pod: Object | None) -> bool:
    return not pod or is_leaving(pod)
