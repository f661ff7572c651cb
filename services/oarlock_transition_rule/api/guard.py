"""The admission guard in front of evictions and deletes."""

import asyncio
import uuid
from collections.abc import Awaitable

from oarlock import NAMESPACE, POD, Key, Service, dig
from oarlock.admission import Allow, Deny, Review, Verdict
from oarlock.errors import OarlockError, describe
from oarlock.objects import is_terminating, merge
from oarlock_transition_rule.api.router import RequestRouter
from oarlock_transition_rule.api.verdicts import first_refusal
from oarlock_transition_rule.metrics import guard_verdicts
from oarlock_transition_rule.model.changes import Request
from oarlock_transition_rule.model.extensions import Extensions
from oarlock_transition_rule.model.pods import is_leaving, uid_of
from oarlock_transition_rule.settings import TransitionRuleSettings

_TIMEOUT_SECONDS = 8
"""Under the webhook's timeout, which would end a drain where a refusal only delays it."""
_UID_OF_NO_POD = str(uuid.UUID(int=0))


def retry_later(message: str) -> Deny:
    """`kubectl drain` retries a 429, and shows its message as long as it has no retry delay."""
    return Deny(message, 429, "TooManyRequests")


class Guard:
    def __init__(
        self,
        service: Service,
        router: RequestRouter,
        settings: TransitionRuleSettings,
        extensions: Extensions,
    ) -> None:
        self._kube = service.kube
        self._clock = service.clock
        self._router = router
        self._settings = settings
        self._extensions = extensions

    async def pin(self, review: Review) -> Verdict:
        """Tie an Eviction to the pod that has its name now.

        Otherwise an eviction that is allowed for a StatefulSet's pod can strike its successor.
        """
        return await _refuse_on_failure(self._pin(review))

    async def review(self, review: Review) -> Verdict:
        """Allow an eviction or a delete once every rule set that guards the pod has passed it."""
        route = "delete" if review.operation == "DELETE" else "eviction"
        verdict = await _refuse_on_failure(self._review(review, route))
        guard_verdicts.labels(route, "allowed" if isinstance(verdict, Allow) else "refused").inc()
        return verdict

    async def _pin(self, review: Review) -> Verdict:
        options = dig(review.object, "deleteOptions", default={})
        if dig(options, "preconditions", "uid") is not None:
            return Allow()
        pod = await self._kube.get(_evicted_pod(review))
        pinned = merge(options, {"preconditions": {"uid": uid_of(pod) if pod else _UID_OF_NO_POD}})
        patch = [{"op": "add", "path": "/deleteOptions", "value": pinned}]
        return Allow(patch, reason="tie the eviction to one pod")

    async def _review(self, review: Review, route: str) -> Verdict:
        if not {review.user, *review.groups}.isdisjoint(self._settings.exempt_users):
            return Allow()
        if route == "delete":
            # The request to delete a whole collection has no name, but comes once for each pod.
            key, options = Key.of(review.old_object or {}), review.options
        else:
            key, options = _evicted_pod(review), dig(review.object, "deleteOptions")
        pod, namespace, rule_sets = await asyncio.gather(
            self._kube.get(key),
            self._kube.get(Key("", NAMESPACE, review.namespace)),
            self._router.rule_sets(review.namespace),
        )
        if not pod or is_leaving(pod) or not namespace or is_terminating(namespace):
            return Allow()
        if dig(options, "preconditions", "uid") not in (None, uid_of(pod)):
            return Allow()  # the API server will refuse it: it is meant for an earlier pod

        # A dry-run drain says so only in the Eviction.
        dry_run = review.dry_run or bool(dig(options, "dryRun"))
        by_controller = route == "delete" and review.user in self._settings.workload_controllers
        guarding = [r for r in rule_sets if r.guards(route, pod, self._extensions, by_controller)]
        now = self._clock().timestamp()
        request = Request.from_guard(uid_of(pod), now, by_controller=by_controller)
        verdicts = await self._router.request(guarding, pod, request, review.user, dry_run=dry_run)

        if refusal := first_refusal(verdicts, dry_run):
            # No rule has judged the pod, which may be because it began to leave meanwhile.
            if not refusal.staged and await self._is_gone_or_leaving(key):
                return Allow()
            return retry_later(refusal.message)
        return Allow(warnings=[text for each in verdicts for text in each.dry_run_warnings()])

    async def _is_gone_or_leaving(self, key: Key) -> bool:
        pod = await self._kube.get(key)
        return not pod or is_leaving(pod)


async def _refuse_on_failure(verdict: Awaitable[Verdict]) -> Verdict:
    try:
        async with asyncio.timeout(_TIMEOUT_SECONDS):
            return await verdict
    except TimeoutError:
        return retry_later(f"the transition rules could not be checked within {_TIMEOUT_SECONDS}s")
    except OarlockError as error:
        return retry_later(f"the transition rules could not be checked: {describe(error)}")


def _evicted_pod(review: Review) -> Key:
    return Key(review.namespace, POD, review.name)
