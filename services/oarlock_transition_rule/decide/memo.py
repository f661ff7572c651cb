"""What is kept of a live evaluation, so that a refusal can be repeated without listing pods.

A memo only ever delays a pod, so the budget does not depend on it. Three things end one:

- The rule set changes. While a gateway runs, a reconcile writes every new verdict there.
- The asking pod or a witness changes. A witness is one of the few objects that keep the budget
  full, and reading it notices a free slot with no help from a gateway.
- Time passes: a timer of the plan is due, or the memo is old. This catches everything else.
"""

import dataclasses
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import msgspec

from oarlock.keys import POD, Key, Object
from oarlock.objects import annotations, has_finished, is_terminating, labels
from oarlock_transition_rule.decide.budget import BudgetFigures
from oarlock_transition_rule.decide.plan import Evaluation
from oarlock_transition_rule.decide.staging import StagedPod
from oarlock_transition_rule.model.changes import Request
from oarlock_transition_rule.model.encoding import digest
from oarlock_transition_rule.model.extensions import Extensions
from oarlock_transition_rule.model.ledger import GUARD_REQUEST, Ledger, Task, readable_ledger
from oarlock_transition_rule.model.names import detail_annotation, is_policy
from oarlock_transition_rule.model.pods import created_at, is_serving, name_of, uid_of
from oarlock_transition_rule.model.rule_set import guarded_routes
from oarlock_transition_rule.model.skips import skips_of
from oarlock_transition_rule.model.workloads import WATCHED_KINDS

MEMO_SECONDS = 30
"""The longest that a refusal can outlast a cause whose end nothing else shows."""
MOST_WITNESSES = 4
"""Each costs every repeat a GET."""


@dataclass(frozen=True)
class Memo:
    """Its size follows the open requests. It holds no pod, and not the rule set."""

    made_at: float
    expires_at: float
    rule_set_digest: str
    whole_pods: bool
    """A rule may look at any field of a pod."""
    verdicts: Mapping[tuple[str, str], tuple[StagedPod, str]]
    """By pod UID and stage: the verdict, and the digest of the pod that got it."""
    budgets: Mapping[str, BudgetFigures]
    tasks: Sequence[Task]
    witnesses: Mapping[Key, str]
    """The digest of each pod, and the resourceVersion of each workload."""

    def recall(self, obj: Object, pod: Object, request: Request, now: float) -> StagedPod | None:
        """The verdict, with the entry that the rule set `obj` has now. None if it may be outdated.

        It stands only if the witnesses are unchanged too.
        """
        known = self.verdicts.get((request.uid, request.stage))
        if not (known and self.made_at <= now < self.expires_at):
            return None
        staged, pod_digest = known
        ledger = readable_ledger(obj)
        if (
            ledger is None
            or _digest_pod(pod, self.whole_pods) != pod_digest
            or _digest_rule_set(obj, ledger) != self.rule_set_digest
            or self._any_request_ended(ledger, now)
        ):
            return None
        entry = ledger.find(request.uid, request.stage)
        if not entry or entry.requests.get(request.id, 0) <= now:
            return None
        # The request must do nothing to the entry but renew it.
        if request.id == GUARD_REQUEST and not entry.extendable:
            return None
        if request.by_controller and not entry.deleted_by_controller:
            return None
        if is_policy(obj) and request.must_ask_again != entry.must_ask_again:
            return None
        return dataclasses.replace(staged, entry=entry)

    def is_unchanged(self, witness: Key, obj: Object | None) -> bool:
        if not obj:
            return False
        if witness.kind == POD:
            return self.witnesses[witness] == _digest_pod(obj, self.whole_pods)
        return self.witnesses[witness] == str(obj["metadata"]["resourceVersion"])

    def _any_request_ended(self, ledger: Ledger, now: float) -> bool:
        expiries = (until for entry in ledger.entries for until in entry.requests.values())
        return any(self.made_at < until <= now for until in expiries)


def memo_of(evaluation: Evaluation, extensions: Extensions) -> Memo | None:
    """From an evaluation that was read live and stored. None if it has nothing to repeat."""
    plan, now = evaluation.plan, evaluation.now
    lasting = [staged for staged in plan.staged_pods if _is_lasting(staged)]
    # An Event marks a turn, such as a slot given up, on which the next evaluation will act.
    if plan.warnings or not lasting:
        return None
    whole_pods = evaluation.snapshot.rule_set.needs_whole_pods(extensions)
    awaited = {staged.entry.task_key for staged in lasting}
    return Memo(
        made_at=now,
        expires_at=min(now + MEMO_SECONDS, plan.recheck_at or now + MEMO_SECONDS),
        rule_set_digest=_digest_rule_set(evaluation.obj, plan.ledger),
        whole_pods=whole_pods,
        verdicts={
            (staged.entry.uid, staged.entry.stage): (
                dataclasses.replace(staged, pod={"metadata": {"name": staged.name}}),
                _digest_pod(staged.pod, whole_pods),
            )
            for staged in lasting
        },
        budgets=plan.figures,
        tasks=[
            msgspec.structs.replace(task, approved=[])
            for task in plan.ledger.tasks
            if task.key in awaited
        ],
        witnesses=_choose_witnesses(evaluation, whole_pods),
    )


def _is_lasting(staged: StagedPod) -> bool:
    """Not a wait for an error to clear or for another rule set: nothing here would show its end."""
    requested = staged.recorded and bool(staged.entry.requests)
    return requested and (not staged.pending or staged.awaits_approval)


def _choose_witnesses(evaluation: Evaluation, whole_pods: bool) -> dict[Key, str]:
    """Those most likely to free a slot: new pods that are down, short workloads, then holders."""
    snapshot, plan = evaluation.snapshot, evaluation.plan
    namespace = Key.of(evaluation.obj).namespace

    def of_pods(pods: list[Object]) -> list[tuple[Key, str]]:
        return [
            (Key(namespace, POD, name_of(pod)), _digest_pod(pod, whole_pods))
            for pod in pods[:MOST_WITNESSES]
        ]

    if not plan.budgets:
        return dict(of_pods(plan.awaited))
    down = [p for p in snapshot.pods if uid_of(p) not in plan.available and not has_finished(p)]
    down.sort(key=lambda pod: (is_terminating(pod), -created_at(pod)))
    short = [
        (Key(namespace, WATCHED_KINDS[workload.kind], workload.name), version)
        for workload, version in sorted(snapshot.owners.versions.items())
        if plan.missing.get(workload)
    ]
    holders = [staged.pod for staged in plan.staged_pods if staged.entry.slot_since]
    candidates = [*of_pods(plan.awaited), *of_pods(down), *short, *of_pods(holders)]
    return dict(candidates[:MOST_WITNESSES])


def _digest_rule_set(obj: Object, ledger: Ledger) -> str:
    """Leaves out what moves while every verdict stands: expiries, and the times of polls."""
    entries = [
        msgspec.structs.replace(entry, requests=dict.fromkeys(entry.requests, 0))
        for entry in ledger.entries
    ]
    tasks = [
        msgspec.structs.replace(task, updated_at=0, due_at=0) if task.state == "polling" else task
        for task in ledger.tasks
    ]
    metadata, status = obj["metadata"], obj.get("status") or {}
    return digest(
        [
            metadata.get("uid"),
            metadata.get("generation"),
            is_terminating(obj),
            sorted(guarded_routes(obj)),
            msgspec.structs.replace(ledger, entries=entries, tasks=tasks),
            status.get("targets"),
            status.get("details"),
        ]
    )


def _digest_pod(pod: Object, whole: bool) -> str:
    """Leaves out the detail annotations, which are written after the pod is judged."""
    parts: list[object] = [
        uid_of(pod),
        labels(pod),
        sorted(skips_of(pod).rules),
        pod["metadata"].get("ownerReferences"),
        is_serving(pod),
        is_terminating(pod),
        has_finished(pod),
    ]
    if whole:
        prefix = detail_annotation("")
        others = {key: text for key, text in annotations(pod).items() if not key.startswith(prefix)}
        parts += (others, pod.get("spec"), pod.get("status"))
    return digest(parts)
