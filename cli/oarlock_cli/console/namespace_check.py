"""A mistyped namespace looks like one in which all is well, so every page checks it."""

import contextlib
from dataclasses import replace

from oarlock.keys import NAMESPACE, Key
from oarlock.kube import Forbidden
from oarlock_cli.client import hints
from oarlock_cli.console.visit import Redirect, Show, View, Visit
from oarlock_cli.facts.kept_answers import KeptAnswers

_KEPT_SECONDS = 10
_WAIT_SECONDS = 2


def with_namespace_check(show: Show) -> Show:
    """The page still shows, since a deleted namespace has a history."""

    async def checked(visit: Visit) -> View | Redirect:
        view = await show(visit)
        if isinstance(view, Redirect) or not visit.namespace:
            return view
        if await visit.attempt(_is_missing(visit), _WAIT_SECONDS) is not True:
            return view
        listing = hints.kubectl(visit.session.options, "get", "namespaces")
        return replace(view, values={**view.values, "missing_namespace_hint": listing})

    return checked


async def _is_missing(visit: Visit) -> bool:
    key, kube = Key("", NAMESPACE, visit.namespace), await visit.session.kube()

    async def read() -> bool:
        with contextlib.suppress(Forbidden):
            return await kube.get(key) is None
        return False

    answers = visit.store.get(KeptAnswers)
    return (await answers.get(("is missing", key), read, seconds=_KEPT_SECONDS)).value
