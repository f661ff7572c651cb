"""A plan as plain values. `-o json` prints them under these names, which the manual lists."""

from typing import Self

import msgspec

from oarlock.keys import SECRET, Object
from oarlock_cli.plan.checking.dry_run import Action, Checked
from oarlock_cli.plan.checking.patches import without_bookkeeping


class _Fact(msgspec.Struct, rename="camel"):
    pass


class Remark(_Fact):
    type: str
    """`effect`, `assumption`, `end` or `refusal`."""
    object: str
    message: str
    field: str = ""


class Input(_Fact):
    """One manifest, and what the API server makes of it."""

    object: str
    file: str
    document: int
    line: int
    action: Action
    not_checked: str = ""
    unanswered: bool = False
    warnings: list[str] = []
    remarks: list[Remark] = []
    before: Object | None = None
    after: Object | None = None

    @classmethod
    def of(cls, checked: Checked) -> Self:
        def shown(obj: Object | None) -> Object | None:
            withheld = checked.key.kind == SECRET or checked.action is Action.REFUSED
            return None if withheld or obj is None else without_bookkeeping(obj)

        key, manifest = str(checked.key), checked.manifest
        return cls(
            object=key,
            file=manifest.file,
            document=manifest.document,
            line=manifest.line,
            action=checked.action,
            not_checked=checked.not_checked,
            unanswered=checked.unanswered,
            warnings=checked.warnings,
            remarks=[Remark("refusal", key, message, field) for field, message in checked.faults],
            before=shown(checked.before),
            after=shown(checked.after),
        )


class Write(_Fact):
    verb: str
    object: str
    subresource: str = ""
    reason: str = ""
    pending: bool = False
    before: Object | None = None
    after: Object | None = None


class Cause(_Fact):
    input: int | None = None
    """A position in `Plan.inputs`."""
    step: int | None = None
    object: str = ""


class Step(_Fact):
    """One run of a key. With no controller, it is the garbage collector's."""

    id: int
    cause: Cause
    controller: str
    key: str
    reason: str = ""
    outcome: str = "done"
    summary: str = ""
    paused: str = ""
    pending: bool = False
    """It would be the same without the inputs."""
    final: bool = True
    """It is the key's last, so its outcome and remarks hold."""
    writes: list[Write] = []
    remarks: list[Remark] = []


class Controller(_Fact):
    name: str
    part: str
    """`took-part`, `observe-only`, `paused`, `down` or `too-old`."""
    affected: bool
    reason: str = ""


class Loop(_Fact):
    object: str
    fields: list[str]
    controllers: list[str]
    keys: list[str]


class Hidden(_Fact):
    kind: str
    namespace: str
    controller: str


class Plan(_Fact):
    inputs: list[Input] = []
    steps: list[Step] = []
    controllers: list[Controller] = []
    loops: list[Loop] = []
    hidden: list[Hidden] = []
    limit: str = ""
    warnings: list[str] = []
    error: str = ""
    """Why the gateway gave no forecast, or not all of it."""


class Refusal(_Fact):
    object: str
    field: str
    message: str
    controller: str
    """Empty for the API server."""
    already: bool
    """It is so without the inputs too, and is about none of them."""
