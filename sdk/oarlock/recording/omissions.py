"""Takes out of a recording what its caller may not have, and says what is missing."""

from collections.abc import Iterable, Iterator, Sequence

from oarlock.keys import SECRET, Key, Kind
from oarlock.recording.coverage import in_words
from oarlock.recording.format import Input, Read, RecordedWrite, Recording
from oarlock.recording.stand_ins import StandIns
from oarlock.rpc.access import Caller


async def permitted_read(read: Read, caller: Caller) -> Read:
    """Even that an object is absent tells something, so the answer plays no part."""
    query = read.query.parsed()
    verb, may = ("get", caller.may_get) if query.name else ("list", caller.may_read)
    if await may(query.kind, query.namespace):
        return read
    return Read(read.query, left_out=_refusal(caller, verb, query.kind, query.namespace))


async def permitted_input(
    entry: Input, reveals: Sequence[Kind], namespace: str, caller: Caller
) -> Input:
    for kind in reveals:
        if kind == SECRET:
            return Input(entry.name, left_out="it reveals a Secret")
        if not await caller.may_read(kind, namespace):
            return Input(entry.name, left_out=_refusal(caller, "list", kind, namespace))
    return entry


async def permitted_write(write: RecordedWrite, caller: Caller) -> RecordedWrite:
    namespace, kind, _ = write.object.split("/", 2)
    if await caller.may_know(Kind.parse(kind), namespace):
        return write
    refusal = _refusal(caller, "list", Kind.parse(kind), namespace)
    return RecordedWrite(write.verb, f"{namespace}/{kind}/", left_out=refusal)


def names_in(reads: Iterable[Read]) -> Iterator[str]:
    for obj in (obj for read in reads for obj in read.objects or ()):
        yield f"{obj['apiVersion']} {Key.of(obj)}"


def without_secret_data(read: Read, stand_ins: StandIns) -> Read:
    if not (read.objects and read.query.kind == str(SECRET)):
        return read
    return Read(read.query, [stand_ins.hide_secret(obj) for obj in read.objects])


def hide_copies(reads: list[Read], inputs: list[Input], stand_ins: StandIns) -> bool:
    """Returns whether there were any."""
    places: list[tuple[object, str]] = [(read, "objects") for read in reads if read.objects]
    places += [(entry, "value") for entry in inputs if not (entry.error or entry.left_out)]
    answers: list[Read | Input] = [*reads, *inputs]
    places += [(answer.error, "message") for answer in answers if answer.error]
    before = [getattr(part, name) for part, name in places]
    after = stand_ins.hide_copies(before)
    for (part, name), value in zip(places, after, strict=True):
        setattr(part, name, value)
    return bool(after != before)


def described(recording: Recording) -> Iterator[str]:
    """What is missing from its reads, inputs and writes."""
    for read in recording.reads:
        what = in_words(read.query.parsed()._replace(fields=()))
        if read.left_out:
            yield f"{what}: {read.left_out}"
        elif read.query.kind == str(SECRET) and any("data" in obj for obj in read.objects or ()):
            yield f"the data of {what}, and its copies: stand-ins take their place"
    for entry in recording.inputs:
        if entry.left_out:
            yield f"the input {entry.name!r}: {entry.left_out}"
    for write in recording.result.writes:
        if write.left_out:
            yield f"a write to {write.object}: {write.left_out}"
        elif write.object.split("/")[1] == str(SECRET) and write.body:
            yield f"the data in the write to {write.object}: a replay does not compare it"


def _refusal(caller: Caller, verb: str, kind: Kind, namespace: str) -> str:
    scope = f"in the namespace {namespace}" if namespace else "across the cluster"
    return f"{caller.name} may not {verb} {kind} {scope}"
