"""One pass over a rule set: from what was read and the time to a new ledger and a verdict a pod."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from oarlock.errors import InvalidInput, one_line
from oarlock.keys import Object
from oarlock.objects import is_terminating, labels
from oarlock_transition_rule.decide.approval_tasks import (
    Runner,
    await_approval,
    tidy_tasks,
    wake_time,
)
from oarlock_transition_rule.decide.availability import Census, Owners, take_census
from oarlock_transition_rule.decide.budget import Budget
from oarlock_transition_rule.decide.headcounts import expire_headcounts, update_headcounts
from oarlock_transition_rule.decide.neighbours import Neighbour, owed_slot
from oarlock_transition_rule.decide.rollouts import hold_rollouts
from oarlock_transition_rule.decide.slots import give_up_slots, note_verdict, slots_of, take_slot
from oarlock_transition_rule.decide.staging import Change, Stay, find_stays, make_space
from oarlock_transition_rule.model.extensions import ExtensionFailed, Extensions
from oarlock_transition_rule.model.ledger import Entry, Ledger, Workload, size, space_for_ledger
from oarlock_transition_rule.model.names import PRE_CHECK
from oarlock_transition_rule.model.parameters import parameters_for
from oarlock_transition_rule.model.rule_set import SLOT, Rule, RuleSet, RuleType

NOT_EVALUATED = "the pod has not been evaluated yet"

_FULL = "the ledger is full until other pods leave their stage"
_NO_SLOT = "waiting for a slot"
_REREAD_SECONDS = 5
_TASK_SHARE = 0.15
"""Of the ledger's space, what entries must leave for tasks."""


@dataclass(frozen=True)
class Environment:
    """What is the same for every pass of one replica."""

    extensions: Extensions
    runner: Runner
    long_hold_seconds: float
    replacement_seconds: float
    skipped_types: Sequence[str] = ()


@dataclass(frozen=True)
class Snapshot:
    rule_set: RuleSet
    ledger: Ledger
    pods: Sequence[Object]
    """Those that it selects."""
    owners: Owners = field(default_factory=Owners)
    neighbours: Sequence[Neighbour] = ()


@dataclass
class Plan:
    ledger: Ledger
    stays: list[Stay]
    budgets: dict[str, Budget] = field(default_factory=dict)
    """By rule name."""
    missing: dict[Workload, int] = field(default_factory=dict)
    long_holds: list[Stay] = field(default_factory=list)
    """Those that are to be reported now."""
    warnings: list[tuple[str, str]] = field(default_factory=list)
    """The reason and message of each other Event that is due now."""
    wake_at: float | None = None


def decide(
    seen: Snapshot,
    changes: Sequence[Change],
    environment: Environment,
    now: float,
    *,
    grant: bool = True,
) -> Plan:
    """Without `grant`, no slot is given and no task opened: it shows what is stored."""
    rule_set, extensions = seen.rule_set, environment.extensions
    ledger, space = seen.ledger.copy(), space_for_ledger(rule_set.obj)
    stays = find_stays(ledger, rule_set, seen.pods, changes, extensions, now)
    free = int(space * (1 - _TASK_SHARE)) - _size_of_lost(ledger, seen.owners, stays)
    make_space(stays, rule_set, seen.owners, extensions, free)
    ledger.entries = [stay.entry for stay in stays if stay.recorded]
    plan = Plan(ledger, stays)
    plan.warnings += expire_headcounts(ledger, now)
    census = Census(Owners())
    if rule_set.has_budget:
        census = take_census(seen.pods, seen.owners, extensions, ledger.headcounts)
    plan.missing = census.missing
    evaluation = _Evaluation(seen, plan, census, environment, now, grant)
    for stage in extensions.stage_names:
        evaluation.run([stay for stay in stays if stay.entry.stage == stage], stage)
    tidy_tasks(ledger, environment.runner if grant else None, now)
    _remember_workloads(ledger, census)
    update_headcounts(ledger, seen.ledger, census, now + environment.replacement_seconds)
    ledger.trim(space)
    plan.wake_at = min(
        (time for time in _wake_times(plan, census, environment, now) if time > now), default=None
    )
    return plan


@dataclass
class _Evaluation:
    seen: Snapshot
    plan: Plan
    census: Census
    environment: Environment
    now: float
    grant: bool

    def run(self, stays: list[Stay], stage: str) -> None:
        rules = self.seen.rule_set.of_stage(stage)
        for stay in stays:
            full = _FULL if stay.entry.requests and not stay.recorded else ""
            if doubt := full or self.environment.extensions.stage_fault(stay.pod, stage):
                stay.hold(rules[0].name if rules else "", doubt, pending=True)
        queue = self._in_serving_order(stays, stage)
        self._run_rules(stage, "labelCheck", queue, _check_labels)
        for stay in stays:
            if not stay.passed:
                give_up_slots(stay.entry, self.now)
        rollouts = self._hold_rollouts(stays) if stage == PRE_CHECK else {}
        slots_are_short = self._share_slots(stage, queue)
        self._run_rules(stage, "webhook", queue, self._seek_approval)
        if slots_are_short and self.grant:
            self._take_turns(stays)
        if stage == PRE_CHECK:
            self._report_rollouts(self._hold_rollouts(stays) | rollouts)
        for stay in stays:
            self._update_entry(stay)

    def _in_serving_order(self, stays: list[Stay], stage: str) -> list[Stay]:
        """Oldest first, but a pod with another slot leads, or two could wait for each other's."""
        elsewhere = {key for other in self.seen.neighbours for key in other.slots}
        return sorted(stays, key=lambda s: not (s.entry.held or (s.entry.uid, stage) in elsewhere))

    def _run_rules(
        self,
        stage: str,
        type_: RuleType,
        queue: list[Stay],
        judge: Callable[[Rule, list[Stay]], None],
    ) -> None:
        for rule in self.seen.rule_set.of_stage(stage, type_):
            candidates = [stay for stay in queue if stay.passed and self._reaches(stay, rule)]
            judge(rule, candidates)
            for stay in candidates:
                if stay.passed:
                    stay.passed_rules.append(rule.name)

    def _applies(self, rule: Rule, stay: Stay) -> bool | ExtensionFailed:
        try:
            return rule.applies_to(stay.pod, self.environment.extensions)
        except ExtensionFailed as error:
            return error

    def _reaches(self, stay: Stay, rule: Rule) -> bool:
        """Whether the rule is to judge the pod. It may also hold the pod, unjudged."""
        applies = self._applies(rule, stay)
        if isinstance(applies, ExtensionFailed):
            stay.hold(rule.name, str(applies), pending=True)
        elif applies and rule.fault:
            stay.hold(rule.name, rule.fault)
        elif applies and rule.type != "labelCheck" and not stay.recorded:
            stay.hold(rule.name, _FULL, pending=True)
        return stay.passed and applies is True

    def _share_slots(self, stage: str, queue: list[Stay]) -> bool:
        """A pod takes the slots of all its budgets, or none. Returns whether any found no room."""
        rules, budgets = self.seen.rule_set.of_stage(stage, "availablePolicy"), self.plan.budgets
        malformed = {}
        for rule in rules:
            holders = (
                s for s in queue if rule.name in s.entry.passes and not is_terminating(s.pod)
            )
            try:
                budgets[rule.name] = Budget(rule.spec, self.census, (s.entry.uid for s in holders))
            except InvalidInput as error:
                malformed[rule.name] = str(error)
        refused = []
        for stay in queue:
            reached = [rule.name for rule in rules if stay.passed and self._reaches(stay, rule)]
            wanted = [name for name in reached if name not in stay.entry.passes]
            if not (stay.passed and wanted):
                continue
            neighbours, extensions = self.seen.neighbours, self.environment.extensions
            if broken := next((name for name in wanted if name in malformed), None):
                stay.hold(broken, malformed[broken])
            elif doubt := self.census.doubt or owed_slot(stay, neighbours, extensions):
                stay.hold(wanted[0], doubt, pending=True, brief=_NO_SLOT)
            elif full := [name for name in wanted if not _has_room(budgets[name], stay)]:
                refused.append((stay, full[0]))
            elif not self.grant:
                stay.hold(wanted[0], NOT_EVALUATED, pending=True)
            else:
                for name in wanted:
                    budgets[name].grant(stay.entry.uid)
                    take_slot(stay.entry, name)
        for stay, name in refused:  # only now are the counts those that the next pass will find
            stay.hold(name, budgets[name].shortage(), brief=_NO_SLOT)
        return bool(refused)

    def _take_turns(self, stays: list[Stay]) -> None:
        """A holder that a webhook has refused for long goes to the back of the queue."""
        hooks = {rule.name for rule in self.seen.rule_set.rules if rule.type == "webhook"}
        last = set()
        for stay in stays:
            entry, refused = stay.entry, stay.held_by in hooks and not stay.pending
            if refused and self._is_overdue(entry) and give_up_slots(entry, self.now):
                last.add((entry.uid, entry.stage))
                message = f"the pod {stay.name} gives its slot to the next, as the rule "
                message += f"{stay.held_by} still holds it: {stay.reason}"
                self.plan.warnings.append(("SlotGivenUp", message))
        self.plan.ledger.entries.sort(key=lambda entry: (entry.uid, entry.stage) in last)

    def _is_overdue(self, entry: Entry) -> bool:
        return bool(entry.held) and self.now >= entry.held + self.environment.long_hold_seconds

    def _hold_rollouts(self, stays: list[Stay]) -> dict[str, str]:
        seen = self.seen
        return hold_rollouts(
            stays, seen.rule_set, seen.pods, seen.owners, self.environment.extensions
        )

    def _report_rollouts(self, reasons: dict[str, str]) -> None:
        ledger = self.plan.ledger
        new = sorted(reasons.keys() - set(ledger.held_rollouts))
        self.plan.warnings += (("RolloutHeld", reasons[name]) for name in new)
        ledger.held_rollouts = sorted(reasons)

    def _seek_approval(self, rule: Rule, candidates: list[Stay]) -> None:
        unapproved = []
        for stay in candidates:
            if rule.name not in stay.entry.passes:
                try:
                    parameters_for(rule.spec, stay.pod)
                except InvalidInput as error:
                    stay.hold(rule.name, str(error))
                else:
                    unapproved.append(stay)
        runner = self.environment.runner if self.grant else None
        await_approval(self.plan.ledger, rule, unapproved, runner, self.now)

    def _update_entry(self, stay: Stay) -> None:
        entry = stay.entry
        # An approval lapses with the rules before it. A slot does not: its holder may be acting.
        entry.passes = {
            rule: digest
            for rule, digest in entry.passes.items()
            if digest == SLOT or rule in stay.passed_rules
        }
        if not stay.awaits_approval:
            entry.task = ""
        stay.passed_rules += slots_of(entry)
        note_verdict(entry, stay.passed, self.now)
        overdue = self._is_overdue(entry)
        if overdue and not entry.reported:
            self.plan.long_holds.append(stay)
        entry.reported = overdue


def _has_room(budget: Budget, stay: Stay) -> bool:
    uid = stay.entry.uid
    return budget.has_room_for(uid) or (stay.entry.by_controller and budget.is_surplus(uid))


def _check_labels(rule: Rule, candidates: list[Stay]) -> None:
    reason = f"the pod's labels do not match {one_line(rule.requires)}"
    for stay in candidates:
        if not rule.requires.matches(labels(stay.pod)):
            stay.hold(rule.name, reason)


def _size_of_lost(ledger: Ledger, owners: Owners, stays: Sequence[Stay]) -> int:
    """The bytes of the remembered workloads that have no pod in a stage."""
    staged = {owners.of(stay.entry.uid) for stay in stays}
    return size([workload for workload in ledger.workloads if workload not in staged]) + size(
        [count for count in ledger.headcounts if count.workload not in staged]
    )


def _remember_workloads(ledger: Ledger, census: Census) -> None:
    if not census.owners.doubt:
        granted = (census.owners.of_pod.get(entry.uid) for entry in ledger.entries if entry.held)
        short = (workload for workload in ledger.workloads if census.missing.get(workload))
        ledger.workloads = sorted({*filter(None, granted), *short})


def _wake_times(plan: Plan, census: Census, environment: Environment, now: float) -> list[float]:
    times = [wake_time(task, environment.runner) for task in plan.ledger.tasks]
    times += (headcount.until for headcount in plan.ledger.headcounts)
    for entry in plan.ledger.entries:
        times += (*entry.requests.values(), entry.acts_until or 0)
        if entry.held:
            times.append(entry.held + environment.long_hold_seconds)
    if census.recheck_after is not None:
        times.append(now + max(census.recheck_after, 0.1))
    waiting = not all(stay.passed for stay in plan.stays)
    if (census.doubt and plan.stays) or (census.owners.unwatched and waiting):
        times.append(now + _REREAD_SECONDS)
    return times
