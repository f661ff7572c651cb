"""Admission of rule sets: defaults, validation, and keeping other writers off the ledger."""

from oarlock import NAMESPACE, Key, Object, dig
from oarlock.admission import Allow, Deny, Review, Verdict, pointer
from oarlock.kube import Kube
from oarlock.objects import annotations
from oarlock.times import Clock
from oarlock_transition_rule import validation
from oarlock_transition_rule.decide.plan import Environment
from oarlock_transition_rule.model.ledger import readable_ledger
from oarlock_transition_rule.model.names import LEDGER_ANNOTATION
from oarlock_transition_rule.model.namespaces import why_unguarded
from oarlock_transition_rule.model.rule_set import guarded_routes

_ADVICE = f"only the service writes {LEDGER_ANNOTATION}, so leave it out of your manifests"


class RuleSetWebhooks:
    def __init__(self, kube: Kube, environment: Environment, clock: Clock) -> None:
        self._kube = kube
        self._environment = environment
        self._clock = clock

    async def mutate(self, review: Review) -> Verdict:
        kept = _keep_ledger(review, self._kube.manager)
        if isinstance(kept, Deny):
            return kept
        defaults = validation.defaults(review.object or {})
        reasons = ("fill in defaults" if defaults else "", kept.reason)
        return Allow([*defaults, *kept.patch], kept.warnings, "; ".join(filter(None, reasons)))

    async def validate(self, review: Review) -> Verdict:
        obj, environment = review.object or {}, self._environment
        now = self._clock().timestamp()
        warnings = validation.warnings(obj, environment.extensions, now, surge=environment.surge)
        if guarded_routes(obj) and (unguarded := await self._why_unguarded(review.namespace)):
            warnings.append(unguarded)
        # What was wrong before the webhook existed must not block an update that leaves it be.
        old = set(validation.problems(review.old_object)) if review.old_object else set()
        causes = [cause for cause in validation.problems(obj) if cause not in old]
        return Deny.invalid(causes, warnings) if causes else Allow(warnings=warnings)

    async def _why_unguarded(self, namespace: str) -> str:
        found = await self._kube.get(Key("", NAMESPACE, namespace))
        return why_unguarded(namespace, found, self._environment.system_namespace)


def _keep_ledger(review: Review, own_manager: str) -> Allow | Deny:
    """Put the stored ledger back, since an export of a rule set carries an old copy of it.

    A damaged one is removed, and a new rule set starts with none. The field manager tells
    accidents from the service's writes. It is no defence against a person, who could as well
    edit the rules.
    """
    written = annotations(review.object).get(LEDGER_ANNOTATION)
    stored = annotations(review.old_object).get(LEDGER_ANNOTATION)
    if written == stored or dig(review.options, "fieldManager") == own_manager:
        return Allow()
    kept = stored if readable_ledger(review.old_object or {}) else None
    if written == kept:
        return Allow()
    if review.paused:  # a patch would be dropped
        if {written, kept} == {None, "{}"}:  # an empty ledger is as good as none
            return Allow()
        return Deny(f"this would change the ledger, which cannot be put back as {review.paused}")
    operation: Object
    if kept is None:
        operation = {"op": "remove", "path": pointer("metadata", "annotations", LEDGER_ANNOTATION)}
    else:
        restored = annotations(review.object) | {LEDGER_ANNOTATION: kept}
        operation = {"op": "add", "path": pointer("metadata", "annotations"), "value": restored}
    warnings = [] if written is None else [_ADVICE]
    return Allow([operation], warnings=warnings, reason="keep the ledger")
