"""What a summary says of the nodes: which were in trouble, and for how long."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import timedelta

from oarlock_cli.facts.story import phrases
from oarlock_cli.facts.story.entries import Entry, Name
from oarlock_cli.facts.story.findings import Finding, Tone, Weight, between, repeats
from oarlock_cli.output.local_time import LocalTime

_TOLD_APART = 3
_SAME_TROUBLE = timedelta(minutes=5)
"""After longer, the pods may have left the node, and its recovery is then not in the story."""


@dataclass
class _Trouble:
    """A time for which a condition was bad. The story may lack either end of it."""

    first: Entry
    recovery: Entry | None = None


def conditions(entries: Sequence[Entry], times: LocalTime) -> Iterator[Finding]:
    by_state: dict[str, list[_Trouble]] = defaultdict(list)
    for trouble in _troubles(entries):
        by_state[phrases.trouble_of(trouble.first)].append(trouble)
    for state, troubles in by_state.items():
        if len(troubles) > _TOLD_APART:
            firsts = [trouble.first for trouble in troubles]
            nodes = phrases.listing(phrases.title(first.about) for first in firsts)
            text = f"{state} on {nodes}, {repeats(firsts, times)}"
            yield Finding(firsts[0], text, Weight.ESSENTIAL, Tone.BAD)
            continue
        for trouble in troubles:
            text = f"{phrases.title(trouble.first.about)} {state} {_when(trouble, times)}"
            yield Finding(trouble.first, text, Weight.ESSENTIAL, Tone.BAD)


def _troubles(entries: Sequence[Entry]) -> list[_Trouble]:
    troubles: list[_Trouble] = []
    lasting: dict[tuple[Name, str | None], _Trouble] = {}
    for entry in entries:
        if not entry.is_a("change", "node_condition"):
            continue
        key = (entry.about, entry.details.get("condition"))
        trouble = lasting.pop(key, None)
        if not trouble or (entry.warning and entry.time - trouble.first.time > _SAME_TROUBLE):
            troubles.append(trouble := _Trouble(entry))
        if entry.warning:
            lasting[key] = trouble
        else:
            trouble.recovery = entry
    return troubles


def _when(trouble: _Trouble, times: LocalTime) -> str:
    first, recovery = trouble.first, trouble.recovery
    if not recovery:
        return f"from {times.short(first.time)}"
    if first is recovery:
        return f"until {times.short(recovery.time)}"
    span = between(first.time, recovery.time, times)
    return f"briefly {span}" if span.startswith("at") else span
