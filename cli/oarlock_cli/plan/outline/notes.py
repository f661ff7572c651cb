"""A plan's summary: what is wrong, what it could not see, and the totals."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from oarlock.errors import OarlockError, describe
from oarlock_cli.output.wording import count
from oarlock_cli.plan import verdict
from oarlock_cli.plan.checking.dry_run import Action
from oarlock_cli.plan.facts import Plan, Refusal, Step
from oarlock_cli.plan.outline import words
from oarlock_cli.plan.outline.words import Tone

_MOST_NAMED = 3
_MOST_NOTES = 10
_PARTS = verdict.ABSENCES | {
    "paused": "is paused, and would do nothing",
    "observe-only": "only observes, so its writes would not be made",
}
_ACTIONS = {
    Action.CREATE: "to create",
    Action.UPDATE: "to change",
    Action.DELETE: "to delete",
    Action.UNCHANGED: "unchanged",
    Action.ABSENT: "already gone",
    Action.SUPERSEDED: "superseded",
    Action.REFUSED: "refused",
}


class Note(NamedTuple):
    subject: str
    text: str


class Section(NamedTuple):
    heading: str
    tone: Tone
    notes: list[Note]


class Summary(NamedTuple):
    sections: list[Section]
    """The gravest first."""
    totals: list[Note]
    verdict: str
    tone: Tone


def summary(plan: Plan, gap: OarlockError | None, *, full: bool) -> Summary:
    def section(heading: str, tone: Tone, notes: Iterable[Note]) -> Section:
        """A fault is never left out."""
        unique = list(dict.fromkeys(notes))
        return Section(heading, tone, unique if full or tone == Tone.BAD else _shortened(unique))

    places = {each.object: f"{each.file}:{each.line}" for each in plan.inputs}
    refusals = verdict.refusals(plan)
    failures = verdict.failures(plan)
    unchecked = [each for each in plan.inputs if each.not_checked]
    sections = [
        section("Refused", Tone.BAD, (_refusal(r, places) for r in refusals if not r.already)),
        section("Loops", Tone.BAD, _loops(plan)),
        section("Failing", Tone.BAD, (_by(s.controller, s.key, s.summary) for s in failures)),
        section("Controllers", Tone.WARN, _controllers(plan)),
        section("Hidden from you", Tone.WARN, _hidden(plan)),
        section("Refused already", Tone.WARN, (_refusal(r, places) for r in refusals if r.already)),
        section(
            "Not checked",
            Tone.WARN,
            (Note(words.title(i.object), i.not_checked) for i in unchecked),
        ),
        section("Warnings", Tone.WARN, _warnings(plan)),
        section("Assumed", Tone.PLAIN, _remarks(plan, "assumption")),
        section("Where the forecast ends", Tone.PLAIN, _remarks(plan, "end")),
    ]
    return Summary(
        [each for each in sections if each.notes], _totals(plan, full), *_verdict(plan, gap)
    )


def _verdict(plan: Plan, gap: OarlockError | None) -> tuple[str, Tone]:
    missing = describe(gap).removeprefix("the plan is incomplete: ") if gap else ""
    if faults := verdict.faults(plan):
        also = f" It is also incomplete: {missing}." if gap else ""
        return f"The plan fails, with {' and '.join(faults)}.{also}", Tone.BAD
    if gap:
        return f"The plan is incomplete: {missing}.", Tone.BAD
    return "The plan passes.", Tone.GOOD


def _totals(plan: Plan, full: bool) -> list[Note]:
    actions = Counter(each.action for each in plan.inputs)
    given = [f"{actions[action]} {fate}" for action, fate in _ACTIONS.items() if actions[action]]
    totals = [Note("Manifests", ", ".join(given))] if given else []
    if collected := _count_writes([step for step in plan.steps if not step.controller], full):
        totals.append(Note("Kubernetes", collected))
    written = _count_writes([step for step in plan.steps if step.controller], full)
    if written or not plan.error:
        totals.append(Note("Controllers", written or "nothing to write"))
    return totals


def _count_writes(steps: Iterable[Step], full: bool) -> str:
    writes = [write for step in steps for write in step.writes]
    fates: dict[str, str] = {}
    for write in (write for write in writes if not words.is_status(write)):
        if write.object not in fates or words.deed(write) != "change":
            fates[write.object] = words.deed(write)
    deeds = Counter(fates.values())
    done = [f"{deeds[deed]} to {deed}" for deed in words.DEEDS if deeds[deed]]
    if statuses := len({write.object for write in writes if words.is_status(write)}):
        done.append(f"{count(statuses, 'status')} to update{'' if full else ' (see --full)'}")
    return ", ".join(done)


def _by(controller: str, key: str, text: str) -> Note:
    return Note(f"{words.title(key)}, by {controller or 'the API server'}", text)


def _refusal(refusal: Refusal, places: dict[str, str]) -> Note:
    field, message = refusal.field, refusal.message
    subject, text = _by(refusal.controller, refusal.object, message)
    place = f" ({places[refusal.object]})" if refusal.object in places else ""
    return Note(subject + place, text if field in message else f"{field}: {text}")


def _loops(plan: Plan) -> Iterator[Note]:
    for loop in plan.loops:
        what = f"changing {', '.join(loop.fields)}" if loop.fields else "creating and deleting it"
        yield Note(
            words.title(loop.object), f"{' and '.join(loop.controllers)} would never stop {what}"
        )


def _controllers(plan: Plan) -> Iterator[Note]:
    for each in plan.controllers:
        if each.part in _PARTS and (each.affected or each.part != "observe-only"):
            reason = f" ({each.reason})" if each.reason else ""
            aside = "" if each.affected else "; this plan does not concern it"
            yield Note(each.name, f"it {_PARTS[each.part]}{reason}{aside}")


def _hidden(plan: Plan) -> Iterator[Note]:
    for each in plan.hidden:
        where = f"in {each.namespace}" if each.namespace else "across the cluster"
        lack = f"you may not read it, so the forecast for {words.actor(each.controller)} is partial"
        yield Note(f"{each.kind} {where}", lack)


def _warnings(plan: Plan) -> Iterator[Note]:
    for each in plan.inputs:
        yield from (Note(words.title(each.object), warning) for warning in each.warnings)
    yield from (Note("The gateway", warning) for warning in plan.warnings)


def _remarks(plan: Plan, type_: str) -> Iterator[Note]:
    remarks = [remark for each in plan.inputs for remark in each.remarks]
    remarks += [remark for step in plan.steps if step.final for remark in step.remarks]
    return (Note(words.title(each.object), each.message) for each in remarks if each.type == type_)


def _shortened(notes: list[Note]) -> list[Note]:
    """Those that say the same become one, and only the first few stay."""
    subjects: dict[str, list[str]] = defaultdict(list)
    for subject, text in notes:
        subjects[text].append(subject)
    joined = []
    for text, names in subjects.items():
        more = f" and {len(names) - _MOST_NAMED} more" if len(names) > _MOST_NAMED else ""
        joined.append(Note(", ".join(names[:_MOST_NAMED]) + more, text))
    if len(joined) <= _MOST_NOTES + 1:
        return joined
    return [*joined[:_MOST_NOTES], Note(f"And {len(joined) - _MOST_NOTES} more", "see --full")]
