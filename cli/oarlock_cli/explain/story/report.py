"""The output of `oarlock timeline` for a workload or a node."""

from datetime import timedelta

from oarlock.errors import OarlockError
from oarlock.keys import Key
from oarlock.times import format_time
from oarlock_cli.client.session import Session
from oarlock_cli.explain.story.drawing import draw
from oarlock_cli.facts.story import reading
from oarlock_cli.facts.story.question import Question
from oarlock_cli.options import Format
from oarlock_cli.output.local_time import LocalTime, Period
from oarlock_cli.output.report import Report, as_json


async def report(
    session: Session, key: Key, period: Period, times: LocalTime, unserved: OarlockError | None
) -> Report:
    """`unserved` is the error to give if neither the cluster nor the history knows the kind."""
    asked = Question(key, period, times, session.options)
    question, story, last = await reading.find(session, asked, unserved)
    page, summary = draw(question, story)
    if last:
        since = format_time(last - timedelta(hours=1))
        purpose = f"Its latest record is from {times.full(last)}"
        page.command(purpose, question.command("--since", since))
    if session.options.output is Format.TEXT:  # a long story takes seconds to convert
        return Report(None, page)
    about = {"namespace": key.namespace, "name": key.name}
    told = {"summary": summary, "timeZone": times.zone_name(times.now)}
    return Report(about | told | as_json(story), page)
