"""What a controller tells the reader of a plan, beside its writes."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Literal, Self

from oarlock import limits
from oarlock.errors import one_line
from oarlock.keys import Key
from oarlock.v1 import controller_pb2 as pb

RemarkType = Literal["effect", "assumption", "end", "refusal"]

_TO_PROTO: dict[RemarkType, pb.RemarkType.ValueType] = {
    "effect": pb.REMARK_TYPE_EFFECT,
    "assumption": pb.REMARK_TYPE_ASSUMPTION,
    "end": pb.REMARK_TYPE_END,
    "refusal": pb.REMARK_TYPE_REFUSAL,
}
_FROM_PROTO = {number: name for name, number in _TO_PROTO.items()}


@dataclass(frozen=True, slots=True)
class Remark:
    """One line of a plan that is no write. Make it with a class method, for `ctx.remark`."""

    type: RemarkType
    message: str
    about: Key | None = None
    """None means the key that is being reconciled."""
    field: str = ""
    """In a refusal, the field at fault."""
    reveals: tuple[Key, ...] = ()
    """The other objects that the message tells of. The plan's caller must be able to read them."""

    @classmethod
    def effect(cls, message: str, *, about: Key | None = None, reveals: Iterable[Key] = ()) -> Self:
        """Something would happen that is no write of this run, such as a webhook's work."""
        return cls("effect", message, about, reveals=tuple(reveals))

    @classmethod
    def assumption(cls, message: str, *, about: Key | None = None) -> Self:
        """The run goes on with a stand-in for something that a plan cannot find out."""
        return cls("assumption", message, about)

    @classmethod
    def end(cls, message: str, *, about: Key | None = None) -> Self:
        """The forecast ends here, since the rest is up to Kubernetes, another server or time."""
        return cls("end", message, about)

    @classmethod
    def refusal(cls, field: str, message: str, *, about: Key | None = None) -> Self:
        """The controller would refuse the object for this field, so the plan fails."""
        return cls("refusal", message, about, field)

    def to_proto(self, key: Key) -> pb.Remark:
        """As it travels from a run of this key, with its texts bounded."""
        return pb.Remark(
            type=_TO_PROTO[self.type],
            object=str(self.about or key),
            message=one_line(self.message),
            field=one_line(self.field, 400),
            reveals=map(str, self.reveals),
        )

    @classmethod
    def from_proto(cls, message: pb.Remark) -> Self:
        """Raises KeyError or ValueError for an unknown type or a malformed key."""
        about, *reveals = map(Key.parse, (message.object, *message.reveals))
        return cls(_FROM_PROTO[message.type], message.message, about, message.field, tuple(reveals))


def bounded(remarks: Sequence[Remark]) -> list[Remark]:
    """Each once. Of too many, refusals are the last to go, and one remark counts the rest."""
    distinct = list(dict.fromkeys(remarks))
    if len(distinct) <= limits.REMARKS_PER_RUN:
        return distinct
    distinct.sort(key=lambda remark: remark.type != "refusal")
    kept = distinct[: limits.REMARKS_PER_RUN - 1]
    return [*kept, Remark.end(f"{len(distinct) - len(kept)} more remarks are left out")]
