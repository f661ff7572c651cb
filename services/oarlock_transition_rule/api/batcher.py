"""Takes requests from the guard and from gRPC. It reads live, so it needs no gateway."""

import asyncio
import dataclasses
import weakref
from collections.abc import Sequence
from dataclasses import dataclass, field

from oarlock import Key, Retry, Terminal
from oarlock.errors import NotServed, OarlockError, describe
from oarlock.host.logs import log
from oarlock.keys import Object
from oarlock.objects import is_terminating
from oarlock.service import Service
from oarlock.util.shared_reads import SharedReads
from oarlock.v1 import transition_pb2 as pb
from oarlock_transition_rule.api.verdicts import Standing, after_request
from oarlock_transition_rule.decide.staging import Change, Request
from oarlock_transition_rule.evaluator import Pass, Passes
from oarlock_transition_rule.model.names import RULE_SET
from oarlock_transition_rule.model.rule_set import RuleSet, parse_rule_set
from oarlock_transition_rule.publish.publisher import Publisher

_PUBLISH_SECONDS = 1.0


@dataclass(frozen=True)
class Receipt:
    result: Pass | None
    """None if the rule set has gone."""
    not_stored: str = ""
    """Why the pass wrote nothing: a pause, or observing."""


@dataclass(eq=False)
class _Ticket:
    change: Change
    caller: str
    receipt: Receipt | None = None


@dataclass
class _Line:
    """Changes that wait for one rule set. Whoever gets the turn makes one pass for them all."""

    turn: asyncio.Lock = field(default_factory=asyncio.Lock)
    tickets: list[_Ticket] = field(default_factory=list)


class Desk:
    def __init__(self, service: Service, passes: Passes) -> None:
        self._service = service
        self._passes = passes
        self._lines: weakref.WeakValueDictionary[Key, _Line] = weakref.WeakValueDictionary()
        self._lists: SharedReads[list[RuleSet]] = SharedReads()

    async def rule_sets(self, namespace: str) -> list[RuleSet]:
        """Those that are not being deleted, in name order."""
        return await self._lists.get(namespace, lambda: self._list(namespace))

    async def _list(self, namespace: str) -> list[RuleSet]:
        try:
            found = await self._service.kube.list(RULE_SET, namespace)
        except NotServed:
            return []
        skipped = self._passes.environment.skipped_types
        return [
            parse_rule_set(obj, skipped)
            for obj in sorted(found, key=Key.of)
            if not is_terminating(obj)
        ]

    async def request(
        self,
        rule_sets: Sequence[RuleSet],
        pod: Object,
        request: Request,
        caller: str,
        *,
        dry_run: bool = False,
    ) -> list[Standing]:
        """Ask each rule set only once all before it have passed the pod, so none can deadlock.

        One whose label check fails comes first, so that the pod sits on no other's slot.
        """
        extensions = self._passes.environment.extensions
        standings: list[Standing] = []
        for rule_set in sorted(
            rule_sets, key=lambda each: not each.failed_check(pod, request.stage, extensions)
        ):
            if first := next((s for s in standings if not lets_through(s, dry_run)), None):
                reason = f"waiting for the rule set {first.rule_set.name}"
                standings.append(Standing.pending(rule_set, reason))
            elif standing := await self._ask(rule_set, request, caller, dry_run):
                standings.append(standing)
        return standings

    async def submit(self, key: Key, change: Change, caller: str) -> Receipt:
        line, ticket = self._lines.setdefault(key, _Line()), _Ticket(change, caller)
        line.tickets.append(ticket)
        try:
            async with line.turn:
                if ticket.receipt:
                    return ticket.receipt
                batch = [waiting for waiting in line.tickets if not waiting.receipt]
                receipt = await self._serve(key, batch)
                for served in batch:
                    served.receipt = receipt
                return receipt
        finally:
            line.tickets.remove(ticket)

    async def _ask(
        self, rule_set: RuleSet, request: Request, caller: str, dry_run: bool
    ) -> Standing | None:
        key = Key.of(rule_set.obj)
        try:
            if dry_run:
                async with self._passes.read_only_turns:
                    receipt = await self._serve(key, [_Ticket(request, caller)], dry_run=True)
            else:
                receipt = await self.submit(key, request, caller)
        except (Retry, Terminal) as doubt:
            return Standing.pending(rule_set, describe(doubt))
        if not (result := receipt.result):
            return None
        if receipt.not_stored:
            return Standing.pending(rule_set, f"it grants nothing, as {receipt.not_stored}")
        current = dataclasses.replace(result.seen.rule_set, obj=result.stored)
        return after_request(current, result.plan, request)

    async def _serve(self, key: Key, batch: Sequence[_Ticket], *, dry_run: bool = False) -> Receipt:
        callers = ", ".join(sorted({ticket.caller for ticket in batch}))
        ctx = await self._service.context(key, caller=callers, dry_run=dry_run)
        result = await self._passes.run(ctx, [ticket.change for ticket in batch])
        if result and not ctx.dry_run:
            concerned = {ticket.change.uid for ticket in batch}
            concerned.update(entry.uid for entry in result.seen.ledger.entries if entry.requests)
            try:
                stored: Object = await Publisher(ctx, _PUBLISH_SECONDS).publish(
                    result, self._passes.environment.extensions, only=concerned
                )
                result = dataclasses.replace(result, stored=stored)
            except OarlockError as error:  # the ledger decides; the next pass will show it
                log.debug("verdicts not published", key=str(key), error=describe(error))
        return Receipt(result, ctx.dry_run_reason)


def lets_through(standing: Standing, dry_run: bool) -> bool:
    """A dry run asks no approval server, so it could wait for one for ever."""
    stay = standing.stay
    unasked = bool(dry_run and stay and stay.awaits_approval and stay.pending)
    return unasked or standing.verdict == pb.VERDICT_PASSED
