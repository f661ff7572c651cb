"""For `why`: draws what controllers have written to an object, or for it."""

from collections.abc import Collection, Sequence
from datetime import UTC

from oarlock.keys import Key
from oarlock.v1 import observer_pb2 as pb
from oarlock_cli.facts.objects.past_writes import PastWrites, describe_change, describe_write
from oarlock_cli.output.local_time import LocalTime
from oarlock_cli.output.page import BOLD, DIM, WARN, Page
from oarlock_cli.output.wording import count

_MOST_CHANGES = 6


def draw(
    page: Page, key: Key, past: PastWrites, controllers: Collection[str], local: LocalTime
) -> None:
    """`controllers` are those that have to do with the object now."""
    page.blank()
    if past.problem:
        page.line(
            ("Earlier writes are not shown", WARN),
            f": {past.problem}. The gateway remembers only the last few since it began to lead.",
        )
        return
    zone = local.zone_name(local.now)
    if past:
        page.line(("What controllers wrote", BOLD), f", newest first, with times in {zone}")
    else:
        page.line("The observer's history has no write to it by a controller.")
    for repeats in past.latest():
        _draw_write(page, key, repeats, local)
    at_least = "at least " if past.more else ""
    if earlier := past.earlier_count():
        page.line(f"And {at_least}{count(earlier, 'earlier write')}.", indent=2)
    if past.routine:
        last = past.routine[0]
        total = past.routine_count()
        page.line(
            f"Its status, annotations or finalizers were written {at_least}{count(total, 'time')}, "
            f"last at {local.short(last.time.ToDatetime(UTC))} by {last.manager}: {last.message}",
            indent=2,
        )
        if past.routine_may_lag(local.now):
            page.line("Later writes of that sort can take a minute to show here.", indent=2)
    if gap := past.gap(controllers):
        page.line(
            (f"Writes{f' by {gap.controller}' if gap.controller else ''} may be missing", WARN),
            f" from {local.short(gap.since)} to {local.short(gap.until)}: {gap.cause}",
            indent=2,
        )
    if past.behind:
        page.line(("The latest writes may be missing", WARN), f": {past.behind}", indent=2)


def _draw_write(page: Page, key: Key, repeats: Sequence[pb.Record], local: LocalTime) -> None:
    record = repeats[0]
    in_doubt = "unconfirmed" in record.details
    reason = f": {record.message}" if record.message else ""
    page.wrap(
        [(f"  {local.short(record.time.ToDatetime(UTC))}  ", DIM)],
        (record.manager, BOLD),
        f" {describe_write(record, key)}{reason}",
    )
    changes = sorted(record.changes, key=lambda change: not (change.before or change.after))
    for change in changes[:_MOST_CHANGES]:
        page.wrap(["    - "], describe_change(change))
    if rest := len(changes[_MOST_CHANGES:]):
        at_least = "at least " if "moreChanges" in record.details else ""
        page.wrap(["    - "], f"and {at_least}{count(rest, 'more field')}")
    if len(repeats) > 1:
        first = local.short(repeats[-1].time.ToDatetime(UTC))
        did = "tried" if in_doubt else "done so"
        page.line(f"It has {did} {len(repeats)} times since {first}.", indent=4)
    if in_doubt:
        page.line(("It got no answer, so it may not have taken effect.", WARN), indent=4)
    if trace_id := record.details.get("traceId"):
        page.line((f"Trace {trace_id}", DIM), indent=4)
