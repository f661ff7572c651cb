"""Finds what a person may have meant, after leaving out the kind or the namespace."""

from contextlib import suppress

from oarlock.errors import OarlockError
from oarlock.keys import Key, Kind
from oarlock_cli.client import hints
from oarlock_cli.client.kinds import NODE
from oarlock_cli.client.session import Session
from oarlock_cli.client.story import read_story
from oarlock_cli.output.local_time import Period
from oarlock_cli.output.wording import object_title

_DEPLOYMENT = Kind("Deployment", "apps")


async def of_another_kind(session: Session, key: Key) -> Key | None:
    """A workload or a node in the history. An answer also names the other kinds that it knows."""
    for guess in (key._replace(kind=_DEPLOYMENT), Key("", NODE, key.name)):
        with suppress(OarlockError):
            story = await read_story(session, guess, Period(), limit=1)
            if any(record.object.name for record in story.records):
                return guess
            for kind in map(Kind.parse, story.other_kinds):
                if kind not in (key.kind, NODE):
                    return guess._replace(kind=kind)
    return None


async def in_another_namespace(session: Session, key: Key) -> Key | None:
    """One that exists now, if the user may list the kind across the cluster."""
    with suppress(OarlockError):
        kube = await session.kube()
        for obj in await kube.list(key.kind, fields=f"metadata.name={key.name}"):
            if (namespace := obj["metadata"].get("namespace")) not in (None, key.namespace):
                return key._replace(namespace=namespace)
    return None


def offer(session: Session, other: Key) -> str:
    """The end of an error's sentence."""
    return f"; for {object_title(other)}, try `{hints.timeline(session.options, other)}`"
