"""Runs a stage's rules over the pods in it, one type after another."""

from oarlock.errors import InvalidInput, one_line
from oarlock.objects import is_terminating, labels
from oarlock_transition_rule.decide.approval_tasks import await_approval
from oarlock_transition_rule.decide.budget import Budget
from oarlock_transition_rule.decide.neighbours import reason_to_wait
from oarlock_transition_rule.decide.plan import LEDGER_FULL, NOT_EVALUATED, Decision, PlannedEvent
from oarlock_transition_rule.decide.policy.gate_step import run_gates
from oarlock_transition_rule.decide.policy.surge import run_surge
from oarlock_transition_rule.decide.policy.zones import ZoneSlots
from oarlock_transition_rule.decide.rollouts import hold_rollouts
from oarlock_transition_rule.decide.slots import give_up_slots, take_slot, update_slot_times
from oarlock_transition_rule.decide.staging import StagedPod
from oarlock_transition_rule.model.ledger import SLOT, Entry
from oarlock_transition_rule.model.names import PRE_CHECK
from oarlock_transition_rule.model.parameters import parameters_for
from oarlock_transition_rule.model.rules import BUDGET_TYPES, Rule

_NO_SLOT = "waiting for a slot"


class RuleRunner(Decision):
    def run_stage(self, stage: str) -> None:
        pods = [staged for staged in self.plan.staged_pods if staged.entry.stage == stage]
        self._hold_undecidable(stage, pods)
        queue = self._in_serving_order(stage, pods)

        is_policy = self.snapshot.rule_set.is_policy
        if is_policy:
            run_gates(self, queue)
        self.run_rules(stage, "labelCheck", queue, _check_labels)
        for staged in pods:
            if not staged.passed and staged.entry.keeps_until is None:
                give_up_slots(staged.entry, self.now)
        # Before the budgets, so that a held rollout takes no slot, and again after the webhooks.
        held_rollouts = self._hold_rollouts(pods) if stage == PRE_CHECK else {}

        slots_are_short = self._run_budgets(stage, queue)
        self.run_rules(stage, "webhook", queue, self._seek_approval)
        if slots_are_short and self.grant:
            self._requeue_refused_holders(pods)
        if is_policy:
            run_surge(self, queue)
        if stage == PRE_CHECK:
            self._report_rollouts(self._hold_rollouts(pods) | held_rollouts)

        for staged in pods:
            self._update_entry(staged)

    def _hold_undecidable(self, stage: str, pods: list[StagedPod]) -> None:
        """Hold the pods whose request cannot be recorded, or whose stage function fails."""
        rules = self.snapshot.rule_set.of_stage(stage)
        first_rule = rules[0].name if rules else ""
        for staged in pods:
            if staged.entry.requests and not staged.recorded:
                staged.hold(first_rule, LEDGER_FULL, pending=True)
            elif fault := self.environment.extensions.stage_fault(staged.pod, stage):
                staged.hold(first_rule, fault, pending=True)

    def _in_serving_order(self, stage: str, pods: list[StagedPod]) -> list[StagedPod]:
        """Oldest first, but a pod with another slot leads, or two could wait for each other's."""
        elsewhere = {key for other in self.snapshot.neighbours for key in other.slots}

        def has_a_slot(staged: StagedPod) -> bool:
            return bool(staged.entry.slot_since) or (staged.entry.uid, stage) in elsewhere

        return sorted(pods, key=lambda staged: not has_a_slot(staged))

    # Budgets

    def _run_budgets(self, stage: str, queue: list[StagedPod]) -> bool:
        """A pod takes the slots of all its budgets, or none. Returns whether any found no room."""
        rules = self.snapshot.rule_set.of_stage(stage, *BUDGET_TYPES)
        malformed = self._add_budgets(rules, queue)
        budgets, refused = self.plan.budgets, []
        for staged in queue:
            reached = [rule.name for rule in rules if self.reaches(staged, rule)]
            wanted = [name for name in reached if name not in staged.entry.passes]
            if not (staged.passed and wanted):
                continue
            if broken := next((name for name in wanted if name in malformed), None):
                staged.hold(broken, malformed[broken])
            elif reason := self._reason_to_wait(staged):
                staged.hold(wanted[0], reason, pending=True, brief=_NO_SLOT)
            elif full := [name for name in wanted if budgets[name].refusal(staged.entry)]:
                refused.append((staged, full[0]))
            elif not self.grant:
                staged.hold(wanted[0], NOT_EVALUATED, pending=True)
            else:
                for name in wanted:
                    budgets[name].grant(staged.entry)
                    take_slot(staged.entry, name)
        # Only after all the grants are the counts those that the next evaluation will find.
        for staged, name in refused:
            staged.hold(name, budgets[name].refusal(staged.entry), brief=_NO_SLOT)
        return bool(refused)

    def _add_budgets(self, rules: list[Rule], queue: list[StagedPod]) -> dict[str, str]:
        """Put each rule's budget in the plan. Returns, by rule name, why any are malformed."""
        malformed = {}
        for rule in rules:
            holders = (
                staged.entry.uid
                for staged in queue
                if rule.name in staged.entry.passes and not is_terminating(staged.pod)
            )
            if rule.type == "zoneBudget" and not rule.fault:
                self.plan.budgets[rule.name] = slots = ZoneSlots(self, rule, holders)
                slots.update_turn()
                continue
            try:
                self.plan.budgets[rule.name] = Budget(rule.spec, self.availability, holders)
            except InvalidInput as error:
                malformed[rule.name] = str(error)
        return malformed

    def _reason_to_wait(self, staged: StagedPod) -> str:
        """Why the pod gets no slot yet, even if there is room."""
        neighbours, extensions = self.snapshot.neighbours, self.environment.extensions
        return self.availability.error or reason_to_wait(staged, neighbours, extensions)

    def _requeue_refused_holders(self, pods: list[StagedPod]) -> None:
        """A holder that a webhook has refused for long goes to the back of the queue."""
        webhooks = {rule.name for rule in self.snapshot.rule_set.rules if rule.type == "webhook"}
        requeued = set()
        for staged in pods:
            entry = staged.entry
            refused = staged.held_by in webhooks and not staged.pending
            if refused and self._is_long_hold(entry) and give_up_slots(entry, self.now):
                requeued.add((entry.uid, entry.stage))
                message = (
                    f"the pod {staged.name} gives its slot to the next, as the rule "
                    f"{staged.held_by} still holds it: {staged.reason}"
                )
                self.plan.warnings.append(PlannedEvent("SlotGivenUp", message))
        self.plan.ledger.entries.sort(key=lambda entry: (entry.uid, entry.stage) in requeued)

    def _is_long_hold(self, entry: Entry) -> bool:
        since = entry.slot_since
        return bool(since) and self.now >= since + self.environment.long_hold_seconds

    # Webhooks

    def _seek_approval(self, rule: Rule, candidates: list[StagedPod]) -> None:
        unapproved = []
        for staged in candidates:
            if rule.name in staged.entry.passes:
                continue
            try:
                parameters_for(rule.spec, staged.pod)
            except InvalidInput as error:
                staged.hold(rule.name, str(error))
            else:
                unapproved.append(staged)
        replica = self.environment.replica if self.grant else None
        await_approval(self.plan.ledger, rule, unapproved, replica, self.now)

    # Recreate rollouts

    def _hold_rollouts(self, pods: list[StagedPod]) -> dict[str, str]:
        return hold_rollouts(pods, self.snapshot, self.environment.extensions, self.now)

    def _report_rollouts(self, reasons: dict[str, str]) -> None:
        ledger = self.plan.ledger
        for deployment in sorted(reasons.keys() - set(ledger.held_rollouts)):
            self.plan.warnings.append(PlannedEvent("RolloutHeld", reasons[deployment]))
        ledger.held_rollouts = sorted(reasons)

    # The ledger

    def _update_entry(self, staged: StagedPod) -> None:
        entry = staged.entry
        # An approval lapses with the rules before it. A slot does not: its holder may be acting.
        entry.passes = {
            rule: digest
            for rule, digest in entry.passes.items()
            if digest == SLOT or rule in staged.passed_rules
        }
        if not staged.awaits_approval:
            entry.task_key = ""
        staged.passed_rules += entry.slots
        update_slot_times(entry, staged.passed, self.now)
        long_hold = self._is_long_hold(entry)
        if long_hold and not entry.long_hold_reported:
            self.plan.long_holds.append(staged)
        entry.long_hold_reported = long_hold


def _check_labels(rule: Rule, candidates: list[StagedPod]) -> None:
    reason = f"the pod's labels do not match {one_line(rule.requires)}"
    for staged in candidates:
        if not rule.requires.matches(labels(staged.pod)):
            staged.hold(rule.name, reason)
