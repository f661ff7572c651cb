"""Which keys a plan has woken, round by round."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from oarlock.keys import Key, Kind
from oarlock.queries import Query
from oarlock_gateway.cache.cache import Cache
from oarlock_gateway.cache.change import Change
from oarlock_gateway.cache.dependencies import Dependencies
from oarlock_gateway.cache.shared_watch import Dependent
from oarlock_gateway.plan.participant import Participant


class Job(NamedTuple):
    controller: str
    key: Key


class Wake(NamedTuple):
    """Why a key runs."""

    reason: str
    object: Key | None = None
    input: int | None = None
    step: int | None = None
    by: Job | None = None
    """Whose step that was."""
    name_is_known: bool = True
    """The caller could have told the key from what it has seen."""
    converged: bool = False
    """`by` said that its own writes need not run it again."""

    def about(self, change: Change) -> "Wake":
        return self._replace(reason=change.cause.text, object=change.key)


class Agenda:
    """A key waits at most once. A round's keys run in sorted order, whatever woke them first."""

    def __init__(self, participants: Mapping[str, Participant], cache: Cache) -> None:
        self.stopped: set[Job] = set()
        """They are in a loop, and run no more."""
        self._participants = participants
        self._by_scheduler: dict[object, str] = {p.scheduler: p.name for p in participants.values()}
        self._cache = cache
        self._dependencies: defaultdict[Kind, Dependencies[Job]] = defaultdict(Dependencies)
        self._this_round: dict[Job, Wake] = {}
        """The last to run comes first."""
        self._next_round: dict[Job, Wake] = {}

    def __len__(self) -> int:
        return len(self._this_round) + len(self._next_round)

    def begin_round(self) -> None:
        self._this_round = {job: self._next_round[job] for job in sorted(self._next_round)[::-1]}
        self._next_round = {}

    def take(self, most: int) -> dict[Job, Wake]:
        """The next keys of this round."""
        return dict(self._this_round.popitem() for _ in range(min(most, len(self._this_round))))

    def depend(self, job: Job, queries: Iterable[Query]) -> None:
        for query in queries:
            self._dependencies[query.kind].add(query, job)

    def add(self, job: Job, wake: Wake) -> None:
        self._participants[job.controller].affected = True
        if job in self.stopped or job in self._this_round or (wake.converged and wake.by == job):
            return
        first = self._next_round.get(job, wake)
        # Another's write tells more of why a key ran again than its own does.
        cause = wake if first.by == job and wake.by != job else first
        name_is_known = first.name_is_known or wake.name_is_known
        self._next_round[job] = cause._replace(name_is_known=name_is_known)

    def wake_for(self, change: Change, origin: Wake) -> None:
        """As the real event would: by roots, by real dependencies, and by the plan's own."""
        wake, kind = origin.about(change), change.key.kind
        for participant in self._participants.values():
            participant.affected |= participant.is_unknown
            for key in participant.keys_woken_by(change):
                self.add(Job(participant.name, key), wake)
        for job in self._dependencies[kind].affected_by(change):
            self.add(job, wake)
        if watch := self._cache.existing(kind):
            self._wake_real(watch.dependencies.affected_by(change), wake)

    def wake_for_new_kind(self, kind: Kind, wake: Wake) -> None:
        if watch := self._cache.existing(kind):
            self._wake_real(watch.dependencies.everyone(), wake)

    def wake_all(
        self, wake: Wake, *, controller: str = "", namespace: str = "", cluster_too: bool = False
    ) -> None:
        """`cluster_too`: beside the keys in the namespace, those that have none."""
        wake = wake._replace(name_is_known=False)
        for name, participant in self._participants.items():
            if controller in ("", name):
                participant.affected |= participant.is_unknown
                for key in participant.scheduler.root_keys:
                    if namespace in ("", key.namespace) or (cluster_too and not key.namespace):
                        self.add(Job(name, key), wake)

    def _wake_real(self, dependents: Iterable[Dependent], wake: Wake) -> None:
        wake = wake._replace(name_is_known=False)
        for owner, key in dependents:
            if controller := self._by_scheduler.get(owner):
                self.add(Job(controller, key), wake)
