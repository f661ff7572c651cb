"""Asks the observer for the story of a workload or a node."""

import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime
from typing import NamedTuple

from oarlock.errors import InvalidInput, OarlockError, suggestion
from oarlock.keys import Key, Kind
from oarlock.v1 import observer_pb2 as pb
from oarlock_cli.client.kinds import NODE
from oarlock_cli.client.object_names import resolve_key
from oarlock_cli.client.session import Session
from oarlock_cli.client.story import read_story
from oarlock_cli.errors import AccessDenied, DoesNotExist
from oarlock_cli.facts.story import namesakes, phrases
from oarlock_cli.facts.story.question import Question
from oarlock_cli.output.local_time import Period
from oarlock_cli.output.wording import count, kind_plural, object_title

_VERSION = re.compile(r"\.v[0-9]+((alpha|beta)[0-9]+)?(?=\.)")


class Found(NamedTuple):
    question: Question
    """With the kind as the history spells it."""
    story: pb.StoryResponse
    latest: datetime | None
    """If the period has none of its records, the time of the last."""


async def resolve(session: Session, words: Sequence[str]) -> tuple[Key, OarlockError | None]:
    """With the error, if the cluster has no such kind. The history may still know its spelling."""
    try:
        key = await resolve_key(session, words)
    except DoesNotExist as unserved:
        *namespace, kind, name = "/".join(words).split("/")
        scope = namespace[0] if namespace else await session.namespace()
        try:
            return Key.parse(f"{scope}/{_VERSION.sub('', kind)}/{name}"), unserved
        except InvalidInput:
            raise unserved from None
    if key.kind == NODE:
        key = key._replace(namespace=session.options.namespace or "")
    return key, None


async def find(
    session: Session, question: Question, unserved: OarlockError | None = None, limit: int = 0
) -> Found:
    """`unserved` is the error to give if neither the cluster nor the history knows the kind."""
    key, period = question.key, question.period
    story = await read_story(session, key, period, limit)
    question = question._replace(key=key._replace(kind=Kind.parse(story.kind)))
    if _own_records(story):
        return Found(question, story, None)
    ever = await read_story(session, key, Period(), limit=1) if any(period) else story
    if not _own_records(ever):
        raise await _unknown(session, question, ever, unserved)
    return Found(question, story, _own_records(ever)[-1].time.ToDatetime(UTC))


def _own_records(story: pb.StoryResponse) -> list[pb.Record]:
    """Without the gaps of whole feeds, which are in any object's story."""
    return [record for record in story.records if record.object.name]


async def _unknown(
    session: Session, question: Question, story: pb.StoryResponse, unserved: OarlockError | None
) -> OarlockError:
    key, times = question.key, question.times
    lacks = f"the history has no {object_title(key)}"
    if story.other_kinds:
        other = question._replace(key=key._replace(kind=Kind.parse(story.other_kinds[0])))
        return DoesNotExist(
            f"{lacks}, but a {other.key.kind} of that name: try `{other.command()}`"
        )
    if unserved:
        return unserved
    if str(key.kind) in story.withheld_kinds:
        kinds = phrases.listing(map(kind_plural, story.withheld_kinds))
        return AccessDenied(f"{lacks} that you may see: you may not list {kinds}")
    if story.HasField("history_start_time"):
        lacks += f" since it began at {times.full(story.history_start_time.ToDatetime(UTC))}"
    if story.records:
        lacks += f", though it has {count(len(story.records), 'gap')}"
    names = await _living_names(session, key)
    if key.name in names:
        return DoesNotExist(
            f"{lacks}; it exists, so it has been quiet or the observer does not follow it"
        )
    if elsewhere := await namesakes.in_another_namespace(session, key):
        return DoesNotExist(lacks + namesakes.offer(session, elsewhere))
    return DoesNotExist(f"{lacks}: check the name and -n{suggestion(key.name, names)}")


async def _living_names(session: Session, key: Key) -> list[str]:
    with suppress(OarlockError):
        kube = await session.kube()
        return [obj["metadata"]["name"] for obj in await kube.list(key.kind, key.namespace)]
    return []
