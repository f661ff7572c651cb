"""From the flags to the output: a search, and then perhaps the stream."""

import asyncio
import contextlib
import json
import os
import stat
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import timedelta

from oarlock.errors import InvalidInput
from oarlock.keys import Key
from oarlock.v1.observer_pb2 import Record
from oarlock_cli.client.kinds import NODE
from oarlock_cli.client.session import Session
from oarlock_cli.client.story import read_story
from oarlock_cli.events import lines
from oarlock_cli.events.criteria import Criteria
from oarlock_cli.events.follow import Follower, last_seq
from oarlock_cli.events.search import require_observer, search
from oarlock_cli.facts.story.reading import resolve
from oarlock_cli.options import ClientOptions, Format
from oarlock_cli.output.local_time import LocalTime, Period
from oarlock_cli.output.page import Page
from oarlock_cli.output.report import Report, as_json
from oarlock_cli.runner import print_report

_USUAL_PERIOD = timedelta(hours=24)


@dataclass(frozen=True)
class Flags:
    all_namespaces: bool
    warnings: bool
    since: str
    until: str
    subject: str
    reason: str
    limit: int
    utc: bool


class _ReaderGone(Exception):
    """The other end of the output's pipe is closed."""


async def report(session: Session, flags: Flags) -> Report:
    clock = LocalTime.current(utc=flags.utc)
    criteria = await _prepare(session, flags, clock)
    found = await search(session, criteria)
    return lines.report(found, criteria, clock, lines.Lines(clock, criteria.namespace))


def follow(options: ClientOptions, flags: Flags) -> None:
    """Until Ctrl-C, or until nobody reads the output."""
    if flags.until:
        raise InvalidInput("--follow has no end, so it cannot go with --until")
    with contextlib.suppress(asyncio.CancelledError, _ReaderGone):
        asyncio.run(_follow(options, flags))


async def _follow(options: ClientOptions, flags: Flags) -> None:
    _end_with_the_reader()
    clock = LocalTime.current(utc=flags.utc)
    async with Session(options) as session:
        criteria = await _prepare(session, flags, clock)
        end = await last_seq(session, criteria)
        found = await search(session, criteria)
    # What was stored during the search is left to the stream, which begins where the search did.
    found.records = [record for record in found.records if record.seq <= end]
    drawing = lines.Lines(clock, criteria.namespace)

    def show(records: Sequence[Record]) -> None:
        with _writing():
            if options.output is Format.JSON:
                sys.stdout.writelines(f"{json.dumps(as_json(record))}\n" for record in records)
            elif records:
                print_report(Report(None, drawing.draw(Page(), records)), Format.TEXT)

    if options.output is Format.TEXT:
        with _writing():
            print_report(lines.report(found, criteria, clock, drawing), Format.TEXT)
    else:
        show(found.records)
        if found.truncated:
            print("earlier records are left out: raise --limit to get them", file=sys.stderr)
    await Follower(criteria, end, show).run(options, session.context)


async def _prepare(session: Session, flags: Flags, clock: LocalTime) -> Criteria:
    since, until = clock.period(flags.since, flags.until)
    subject = None
    if flags.subject:
        subject = await _find_subject(session, flags.subject)
        if flags.all_namespaces and subject.namespace:
            raise InvalidInput("--for names one object: give its namespace with -n, and not -A")
        namespace = subject.namespace
    else:
        namespace = "" if flags.all_namespaces else await session.namespace()
    await require_observer(session)
    since = since or min(until or clock.now, clock.now) - _USUAL_PERIOD
    return Criteria(since, until, namespace, subject, flags.warnings, flags.reason, flags.limit)


async def _find_subject(session: Session, text: str) -> Key:
    """Its kind may be one that only the history still knows."""
    key, unserved = await resolve(session, [text])
    if unserved:
        story = await read_story(session, key, Period(), limit=1)
        if all(record.source == "gap" for record in story.records):
            raise unserved
    return key._replace(namespace="") if key.kind == NODE else key


@contextlib.contextmanager
def _writing() -> Iterator[None]:
    try:
        yield
        sys.stdout.flush()
    except (BrokenPipeError, SystemExit):  # rich turns the first into the second
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # for the flush at exit
        raise _ReaderGone from None


def _end_with_the_reader() -> None:
    """As when `head` has had enough. Otherwise only the next record would show that it is gone."""
    with contextlib.suppress(OSError, ValueError):
        output, task = sys.stdout.fileno(), asyncio.current_task()
        if task and stat.S_ISFIFO(os.fstat(output).st_mode):
            # The end that writes is reported as readable only once the other end is closed.
            loop = asyncio.get_running_loop()

            def end() -> None:
                loop.remove_reader(output)
                task.cancel()

            loop.add_reader(output, end)
