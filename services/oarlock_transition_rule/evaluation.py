"""One pass over a rule set: from what was read and the time to a new ledger and a verdict a pod."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from oarlock.errors import InvalidInput
from oarlock.keys import Object
from oarlock.objects import is_terminating, labels
from oarlock_transition_rule.approvals import Runner, await_approval, tidy_tasks, wake_time
from oarlock_transition_rule.budget import Budget
from oarlock_transition_rule.census import Census, Owners, take_census
from oarlock_transition_rule.extensions import ExtensionFailed, Extensions
from oarlock_transition_rule.ledger import Ledger, space_for_ledger
from oarlock_transition_rule.neighbours import Neighbour, owed_slot
from oarlock_transition_rule.parameters import parameters_for
from oarlock_transition_rule.rules import SLOT, Rule, RuleSet
from oarlock_transition_rule.stays import Change, Stay, find_stays, make_space

NOT_EVALUATED = "the pod has not been evaluated yet"

_FULL = "the ledger is full until other pods leave their stage"
_DOUBT_SECONDS = 5
_TASK_SHARE = 0.15
"""Of the ledger's space, what entries must leave for tasks and workloads."""


@dataclass(frozen=True)
class Environment:
    """What is the same for every pass of one replica."""

    extensions: Extensions
    runner: Runner
    long_hold_seconds: float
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
    long_holds: list[Stay] = field(default_factory=list)
    """Those that are to be reported now."""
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
    make_space(stays, rule_set, int(space * (1 - _TASK_SHARE)))
    ledger.entries = [stay.entry for stay in stays if stay.recorded]
    plan = Plan(ledger, stays)
    census = take_census(seen.pods if rule_set.has_budget else (), seen.owners, extensions)
    evaluation = _Evaluation(seen, plan, census, environment, now, grant)
    for stage in extensions.stage_names:
        evaluation.run([stay for stay in stays if stay.entry.stage == stage], stage)
    tidy_tasks(ledger, environment.runner if grant else None, now)
    _remember_workloads(ledger, census)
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
        for rule in rules:
            candidates = [stay for stay in queue if stay.passed and self._reaches(stay, rule)]
            match rule.type:
                case "availablePolicy":
                    self._share_slots(rule, candidates, stays)
                case "labelCheck":
                    _check_labels(rule, candidates)
                case "webhook":
                    self._seek_approval(rule, candidates)
            for stay in candidates:
                if stay.passed:
                    stay.passed_rules.append(rule.name)
        for stay in stays:
            self._update_entry(stay)

    def _in_serving_order(self, stays: list[Stay], stage: str) -> list[Stay]:
        """Oldest first, except that a slot should not go to a pod that would only sit on it."""
        checks = self.seen.rule_set.of_stage(stage, "labelCheck")

        def rank(stay: Stay) -> tuple[bool, bool]:
            key = stay.entry.uid, stage
            # A pod with another slot goes first, or two pods could each wait for the other's.
            holds = stay.entry.held or any(key in other.slots for other in self.seen.neighbours)
            failing = (rule for rule in checks if not rule.requires.matches(labels(stay.pod)))
            return not holds, any(self._applies(rule, stay) is True for rule in failing)

        return sorted(stays, key=rank)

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

    def _share_slots(self, rule: Rule, candidates: list[Stay], stays: list[Stay]) -> None:
        holders = [s for s in stays if rule.name in s.entry.passes and not is_terminating(s.pod)]
        asking = [stay for stay in candidates if rule.name not in stay.entry.passes]
        try:
            budget = Budget(rule.spec, self.census, (stay.entry.uid for stay in holders))
        except InvalidInput as error:
            for stay in asking:
                stay.hold(rule.name, str(error))
            return
        self.plan.budgets[rule.name] = budget
        refused = []
        for stay in asking:
            uid, extensions = stay.entry.uid, self.environment.extensions
            if doubt := self.census.doubt or owed_slot(stay, self.seen.neighbours, extensions):
                stay.hold(rule.name, doubt, pending=True)
            elif not (budget.has_room_for(uid) or (stay.scales_down and budget.is_surplus(uid))):
                refused.append(stay)
            elif not self.grant:
                stay.hold(rule.name, NOT_EVALUATED, pending=True)
            else:
                budget.grant(uid)
                stay.entry.passes[rule.name] = SLOT
        for stay in refused:  # only now are the counts those that the next pass will find
            stay.hold(rule.name, budget.shortage())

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
        # An approval lapses with the rules before it. A slot never does: its holder may be acting.
        entry.passes = {
            rule: digest
            for rule, digest in entry.passes.items()
            if digest == SLOT or rule in stay.passed_rules
        }
        if not stay.awaits_approval:
            entry.task = ""
        entry.held = (entry.held or int(self.now)) if SLOT in entry.passes.values() else 0
        overdue = entry.held and self.now >= entry.held + self.environment.long_hold_seconds
        if overdue and not entry.reported:
            self.plan.long_holds.append(stay)
        entry.reported = bool(overdue)


def _check_labels(rule: Rule, candidates: list[Stay]) -> None:
    reason = f"the pod's labels do not match {rule.requires}"
    for stay in candidates:
        if not rule.requires.matches(labels(stay.pod)):
            stay.hold(rule.name, reason)


def _remember_workloads(ledger: Ledger, census: Census) -> None:
    if not census.owners.doubt:
        granted = (census.owners.of_pod.get(entry.uid) for entry in ledger.entries if entry.held)
        short = (workload for workload in ledger.workloads if census.missing.get(workload))
        ledger.workloads = sorted({*filter(None, granted), *short})


def _wake_times(plan: Plan, census: Census, environment: Environment, now: float) -> list[float]:
    times = [wake_time(task, environment.runner) for task in plan.ledger.tasks]
    for entry in plan.ledger.entries:
        times += entry.requests.values()
        if entry.held:
            times.append(entry.held + environment.long_hold_seconds)
    if census.recheck_after is not None:
        times.append(now + max(census.recheck_after, 0.1))
    if census.doubt and plan.stays:
        times.append(now + _DOUBT_SECONDS)
    return times
