"""Runs a routes file over the history or a sample, and draws what each receiver would have got."""

from collections.abc import AsyncIterator, Mapping, Sequence

from oarlock.times import format_time, parse_time
from oarlock.v1 import observer_pb2 as pb
from oarlock_cli.client.session import Session
from oarlock_cli.output.local_time import LocalTime, Period
from oarlock_cli.output.page import BAD, BOLD, DIM, GOOD, WARN, Page, Part
from oarlock_cli.output.report import Report
from oarlock_cli.output.wording import count
from oarlock_cli.routes import check
from oarlock_cli.routes.checker import Answer, ask

_PAGE_SIZE = 1000
_HEADINGS = ("RECEIVER", "SINK", "MATCHED", "THROTTLED", "DEAD LETTERS", "WOULD GET")


async def over_sample(request: Mapping[str, object], local: LocalTime) -> Report:
    answer = await ask({**request, "over": "sample"})
    if not answer["loads"]:
        return Report(answer, check.draw(answer), failed=True)
    return _report(answer, count(answer["records"], "sample Event"), local, timed=False)


async def over_history(
    session: Session, request: Mapping[str, object], period: Period, local: LocalTime
) -> Report:
    answer = await ask(request)  # a bad file needs no cluster to be told so
    if not answer["loads"]:
        return Report(answer, check.draw(answer), failed=True)
    answer = await ask({**request, "over": "history"}, _history(session, period, answer["sources"]))
    answer |= {end: moment and format_time(moment) for end, moment in period._asdict().items()}
    words = [f"{count(answer['records'], 'record')} of the history"]
    words += [f"in {session.options.namespace}"] if session.options.namespace else []
    words += [f"{end} {local.short(moment)}" for end, moment in period._asdict().items() if moment]
    return _report(answer, " ".join(words), local, timed=True)


async def _history(session: Session, period: Period, include: Sequence[str]) -> AsyncIterator[str]:
    """A page at a time, with a line for each record."""
    query = pb.QueryRequest(include=include, page_size=_PAGE_SIZE)
    if period.since:
        query.since.FromDatetime(period.since)
    if period.until:
        query.until.FromDatetime(period.until)
    request = pb.QueryPayloadsRequest(namespace=session.options.namespace or "", query=query)
    while True:
        page = await session.ask_service("observer", request, pb.QueryPayloadsResponse)
        yield "".join(f"[{each.record},{each.extras or 'null'}]\n" for each in page.payloads)
        if not page.next_page_token:
            return
        request.query.page_token = page.next_page_token


def _report(answer: Answer, tested: str, local: LocalTime, *, timed: bool) -> Report:
    receivers = answer["receivers"]
    page = check.draw_findings(Page(), answer, ["warning"]).blank()
    routed = answer["records"] - answer["unrouted"]
    page.line(f"Of {tested}, the routes choose a receiver for {routed}.")
    if receivers:
        page.blank().table(_HEADINGS, list(map(_row, receivers)), left_aligned=2)
    for receiver in receivers:
        if receiver["matched"]:
            _draw_receiver(page.blank(), receiver, local, timed=timed)
    notes = [*answer["limits"], f"Times are in {local.zone_name(local.now)}."]
    if answer["backfilled"]:
        notes.append(
            f"The counts include {count(answer['backfilled'], 'backfilled record')}. Those of a "
            "new database's first list are delivered only with deliver-backfill."
        )
    if not any("sent" in receiver for receiver in receivers):
        notes.append("Nothing was sent. To send the ones that are shown, add --send.")
    page.blank()
    for note in notes:
        page.line((note, DIM))
    failed = any(each["deadLetters"] or each.get("sent", {}).get("problem") for each in receivers)
    return Report(answer, page, failed)


def _row(receiver: Answer) -> list[Part]:
    dead = receiver["deadLetters"]
    return [
        *(str(receiver[key]) for key in ("name", "sink", "matched", "throttled")),
        (str(dead), BAD if dead else ""),
        str(receiver["records"]),
    ]


def _draw_receiver(page: Page, receiver: Answer, local: LocalTime, *, timed: bool) -> None:
    page.line((receiver["name"], BOLD))
    if reasons := receiver["reasons"]:
        page.field("Most", ", ".join(f"{reason} ({n})" for reason, n in reasons.items()))
    if timed and (hour := receiver["busiestHour"]):
        start = local.short(parse_time(hour["start"]))
        page.field("Busiest", f"{count(hour['records'], 'record')} in the hour from {start}")
    for error, times in receiver["templateErrors"].items():
        page.field("Fails", (f"for {count(times, 'record')}: {error}", BAD))
    for example in receiver["examples"]:
        where = f" in {example['namespace']}" if example["namespace"] else ""
        when = local.short(parse_time(example["time"]))
        page.field("Gets", f"{example['reason']} of {example['object']}{where}, at {when}:")
        for line in example["body"].splitlines():
            page.unwrapped("    ", line)
    if sent := receiver.get("sent"):
        page.field("Sent", _outcome(sent))


def _outcome(sent: Answer) -> Part:
    if sent["skipped"]:
        return f"nothing: {sent['skipped']}", WARN
    delivered = count(sent["delivered"], "record")
    return (f"{delivered}: {sent['problem']}", BAD) if sent["problem"] else (delivered, GOOD)
