"""Lists a kind for a page that must show what it can, and say what it cannot."""

import contextlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Generic, TypeVar

import msgspec

from oarlock import times
from oarlock.errors import NotServed, OarlockError
from oarlock.keys import Key, Kind, Object
from oarlock.kube import Forbidden, NotFound
from oarlock.kube.client import Listed
from oarlock.kube.decoding import Unreadable
from oarlock_cli.client.remedies import describe_with_remedy
from oarlock_cli.client.session import Session
from oarlock_cli.facts.kept_answers import KeptAnswers

T = TypeVar("T")


@dataclass(frozen=True)
class Malformed:
    key: Key
    cause: str


@dataclass(frozen=True)
class Listing(Generic[T]):
    kind: Kind
    items: Sequence[T] = ()
    malformed: Sequence[Malformed] = ()
    """The objects that are left out of `items`."""
    is_served: bool = True
    """False if the cluster has no such CRD."""
    only_in: str = ""
    """The user's own namespace, if all were asked for and refused."""
    refusal: str = ""
    """Why the user may not list the kind at all."""
    read_at: datetime = field(default_factory=times.now)

    @property
    def is_complete(self) -> bool:
        """Whether nothing was left out."""
        return not (self.malformed or self.only_in or self.refusal)


async def list_kind(
    session: Session,
    answers: KeptAnswers,
    kind: Kind,
    parse: Callable[[Object], T],
    namespace: str = "",
    labels: str = "",
) -> Listing[T]:
    """`parse` raises msgspec's ValidationError for an object that it cannot make sense of."""
    kube = await session.kube()

    async def list_in(scope: str) -> Listing[T]:
        return _parse_all(kind, await kube.list_leniently(kind, scope, labels=labels), parse)

    async def read() -> Listing[T]:
        try:
            return await list_in(namespace)
        except (NotServed, NotFound):
            return Listing(kind, is_served=False)
        except Forbidden as error:
            refusal: OarlockError = error
        if not namespace and (await kube.discovery.resolve(kind)).namespaced:
            own = await session.namespace()
            with contextlib.suppress(Forbidden):
                return replace(await list_in(own), only_in=own)
        return Listing(kind, refusal=describe_with_remedy(refusal))

    return (await answers.get(("list", kind, parse, namespace, labels), read)).value


def _parse_all(kind: Kind, found: Sequence[Listed], parse: Callable[[Object], T]) -> Listing[T]:
    items, malformed = [], []
    for listed in found:
        try:
            items.append(parse(listed.whole()))
        except (Unreadable, msgspec.ValidationError) as error:
            malformed.append(Malformed(Key.of(listed.object), listed.unreadable or str(error)))
    return Listing(kind, items, malformed)
