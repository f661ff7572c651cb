"""The Search page."""

from collections import Counter
from collections.abc import Iterable

from oarlock.keys import Key, Kind
from oarlock_cli.console.addresses import url
from oarlock_cli.console.pages.paging import page_of
from oarlock_cli.console.problems import Problem
from oarlock_cli.console.visit import View, Visit
from oarlock_cli.console.wording import kind_plural
from oarlock_cli.facts.kept_answers import KeptAnswers
from oarlock_cli.facts.objects.remembered import find_remembered
from oarlock_cli.facts.objects.search import MOST_OF_A_KIND, Found, search
from oarlock_cli.output.wording import ago

PAGE_SIZE = 50
_REFRESH_SECONDS = 15
_HISTORY_SECONDS = 3


async def show(visit: Visit) -> View:
    text = " ".join(visit.text("q").split())
    if not (text or visit.namespace):
        return View("objects/search.html", "Objects", {"text": "", "found": None}, 0)
    lists = visit.store.get(KeptAnswers)
    found = await search(visit.session, text or f"{visit.namespace}/", visit.namespace, lists)
    kinds = Counter(str(key.kind) for key in found.matches)
    kind = visit.text("kind") if visit.text("kind") in kinds else ""
    matches = [key for key in found.matches if not kind or str(key.kind) == kind]
    values = {
        "text": text,
        "found": found,
        "remembered": await _remembered(visit, found),
        "kinds": [
            (
                f"{kind_plural(name) if name else 'All'} ({total:,})",
                url(visit.path, visit.query, kind=name, page=None),
                name == kind,
            )
            for name, total in [("", len(found.matches)), *kinds.items()]
        ],
        "paged": page_of(visit, matches, PAGE_SIZE),
        "omissions": _omissions(found),
        "ages": [
            f"{_names([each])} were listed {ago(moment)}."
            for each, moment in found.listed_at.items()
        ],
    }
    title = f"Search for “{text}”" if text else f"Objects in {visit.namespace}"
    return View("objects/search.html", title, values, _REFRESH_SECONDS)


async def _remembered(visit: Visit, found: Found) -> list[Key]:
    """Asked only if what was wanted is not there. The search works without a history."""
    names = {key.name for key in found.matches}
    if names and all(key.name in names for key in found.named):
        return []
    keys = await visit.attempt(find_remembered(visit.session, found.readings), _HISTORY_SECONDS)
    return [] if isinstance(keys, Problem) else keys


def _omissions(found: Found) -> list[str]:
    said = []
    if found.narrowed:
        said.append(
            f"You may not list {_names(found.narrowed)} in all namespaces, so they were searched "
            f"in {found.home} only. For another namespace, type NAMESPACE/NAME."
        )
    if found.refused:
        said.append(f"You may not list {_names(found.refused)}, so they were not searched.")
    if found.cut_short:
        said.append(
            f"A part of a name was looked for among the first {MOST_OF_A_KIND:,} "
            f"{_names(found.cut_short)} only. Give a namespace, or the whole name."
        )
    for problem in sorted(set(found.failed.values())):
        kinds = [kind for kind, its in found.failed.items() if its == problem]
        said.append(f"{_names(kinds)} could not be listed: {problem}.")
    return said


def _names(kinds: Iterable[Kind]) -> str:
    *others, last = sorted(kind_plural(str(kind)) for kind in kinds)
    return f"{', '.join(others)} and {last}" if others else last
