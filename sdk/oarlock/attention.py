"""What a controller tells a person to look at. `oarlock status` leads with it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from typing import Self

from oarlock import limits
from oarlock.errors import InvalidInput, one_line
from oarlock.keys import Key
from oarlock.times import Clock
from oarlock.v1 import controller_pb2 as pb

_LONGEST_COMMAND = 2000


@dataclass(frozen=True, slots=True)
class Attention:
    """Something that is wrong, and that the controller cannot mend by itself.

    Pass one to `ctx.report` in each reconcile for as long as it lasts. Return those that belong to
    no key from `Controller.needs_attention`.
    """

    problem: str
    """One line that can follow the subject and a colon, such as `its certificate has expired`."""
    about: Key | str = ""
    """An object, or words for anything else, such as `receiver pager`. Empty means the key that is
    being reconciled, or else the service. Only those who may list an object's kind see its item."""
    since: datetime | None = None
    """When it began. For a key, the default is when the leading gateway first heard of it."""
    command: Sequence[str] = ()
    """The words of what to run next. `oarlock` and `kubectl` get the user's flags for the cluster.
    The default is `oarlock why` for an object, and `oarlock doctor` for anything else."""
    grace: timedelta = timedelta()
    """It is shown only once it has lasted this long, which needs no further reconcile."""

    def __post_init__(self) -> None:
        if isinstance(self.command, str) or not all(isinstance(w, str) for w in self.command):
            raise InvalidInput("give `command` as a list of words, such as ['kubectl', 'get', 'x']")
        if self.since and not self.since.tzinfo:
            raise InvalidInput("give `since` a time zone, as `ctx.now` has")

    def is_due(self, now: datetime) -> bool:
        """Whether its grace has passed."""
        return not (self.grace and self.since) or now - self.since >= self.grace

    def to_proto(self) -> pb.Attention:
        """As it travels, with its texts bounded."""
        message = pb.Attention(problem=one_line(self.problem), command=self.command)
        if isinstance(self.about, Key):
            message.object = str(self.about)
        else:
            message.subject = one_line(self.about, 200)
        if self.since:
            message.since_time.FromDatetime(self.since)
        if self.grace:
            message.grace.FromTimedelta(self.grace)
        return message

    @classmethod
    def from_proto(cls, message: pb.Attention) -> Self:
        """Raises ValueError or OverflowError for a malformed key or time."""
        return cls(
            one_line(message.problem),
            Key.parse(message.object) if message.object else one_line(message.subject, 200),
            message.since_time.ToDatetime(UTC) if message.HasField("since_time") else None,
            tuple(message.command) if sum(map(len, message.command)) <= _LONGEST_COMMAND else (),
            message.grace.ToTimedelta(),
        )


def bounded(items: Sequence[Attention]) -> list[Attention]:
    """The first of too many, and then one item that counts the rest."""
    if len(items) <= limits.ATTENTION_ITEMS:
        return list(items)
    kept, rest = items[: limits.ATTENTION_ITEMS - 1], items[limits.ATTENTION_ITEMS - 1 :]
    since = min((item.since for item in rest if item.since), default=None)
    grace = min(item.grace for item in rest)
    count = Attention(f"{len(rest)} more things are reported", since=since, grace=grace)
    return [*kept, count]


def with_defaults(item: Attention, key: Key | None = None) -> Attention:
    """`key` is that of the reconcile which reported it."""
    about = item.about or key or ""
    explained = about if isinstance(about, Key) else key
    usual = ("oarlock", "why", str(explained)) if explained else ("oarlock", "doctor")
    return replace(item, about=about, command=tuple(item.command or usual))


def held_after(
    response: pb.ReconcileResponse, key: Key, earlier: Sequence[Attention], clock: Clock
) -> Sequence[Attention]:
    """What a gateway holds for a key after this reconcile of it."""
    if not response.attention:
        # A run that is to be retried may have failed before it could look.
        is_final = response.outcome in (pb.OUTCOME_DONE, pb.OUTCOME_TERMINAL)
        return () if is_final or response.reported else earlier
    now = clock()
    first_heard = {item.about: item.since for item in reversed(earlier)}
    items = [with_defaults(item, key) for item in bounded([*map(_read, response.attention)])]
    return [replace(item, since=item.since or first_heard.get(item.about, now)) for item in items]


def _read(message: pb.Attention) -> Attention:
    try:
        return Attention.from_proto(message)
    except (ValueError, OverflowError) as error:
        return Attention(one_line(f"its controller sent a malformed report: {error}"))
