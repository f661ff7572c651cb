"""Finds objects by name, with the user's own rights. It asks only the API server."""

import asyncio
import contextlib
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta

from oarlock import times
from oarlock.errors import OarlockError
from oarlock.keys import NAMESPACE, Key, Kind, is_name, is_namespace
from oarlock.kube import Forbidden, Kube, Resource
from oarlock_cli.client.object_names import find_resource
from oarlock_cli.client.remedies import describe_with_remedy
from oarlock_cli.client.session import Session
from oarlock_cli.errors import DoesNotExist
from oarlock_cli.facts.kept_answers import KeptAnswers
from oarlock_cli.facts.objects import search_query
from oarlock_cli.facts.objects.names import NameList, list_names
from oarlock_cli.facts.objects.search_query import Reading

MOST_OF_A_KIND = 20_000
_WORTH_MENTIONING = timedelta(seconds=5)
"""The age from which a kept list is said to be old."""
_SECONDS_FOR_A_KIND = 20
_USUAL_KINDS = tuple(
    Kind.parse(text)
    for text in (
        "Service.serving.knative.dev",
        "Deployment.apps",
        "StatefulSet.apps",
        "DaemonSet.apps",
        "CronJob.batch",
        "Node",
        "Namespace",
        "Revision.serving.knative.dev",
        "DisruptionPolicy.oarlock.dev",
        "PodTransitionRule.apps.kusionstack.io",
        "StartupCPUBoost.autoscaling.x-k8s.io",
        "ClusterStartupCPUBoost.oarlock.dev",
        "HorizontalPodAutoscaler.autoscaling",
        "PodDisruptionBudget.policy",
        "Configuration.serving.knative.dev",
        "Route.serving.knative.dev",
        "Service",
        "Job.batch",
        "Pod",
    )
)
"""Those searched unless the text names a kind, in the order in which equal matches are shown."""


@dataclass
class Found:
    matches: list[Key] = field(default_factory=list)
    """The best first."""
    named: list[Key] = field(default_factory=list)
    """The objects that the text spells out in full, whether or not they exist."""
    readings: list[Reading] = field(default_factory=list)
    """Each with the namespace in which it was looked for."""
    unknown_kind: str = ""
    """Says so if the text seems to name a kind, and the cluster has none of that name."""
    refused: set[Kind] = field(default_factory=set)
    narrowed: set[Kind] = field(default_factory=set)
    """The user may not list these in every namespace, so only `home` was searched."""
    home: str = ""
    """The namespace of the kubeconfig's context."""
    cut_short: set[Kind] = field(default_factory=set)
    listed_at: dict[Kind, datetime] = field(default_factory=dict)
    """Of those that were matched against an earlier search's list."""
    failed: dict[Kind, str] = field(default_factory=dict)


async def search(session: Session, text: str, namespace: str, lists: KeptAnswers) -> Found:
    """`namespace` narrows a text that names none. Empty means all."""
    kube = await session.kube()
    resources = [each for each in await kube.discovery.everything() if "list" in each.verbs]
    readings = search_query.parse(text, resources)
    if search_query.wants_all_namespaces(text):
        namespace = ""
    found = Found(home=kube.transport.credentials.namespace)
    found.readings = [replace(each, namespace=each.namespace or namespace) for each in readings]
    found.named = _named(readings, namespace or found.home)
    usual = [each for each in resources if each.kind in _USUAL_KINDS]

    # Readings share a list where they can.
    wanted: dict[tuple[Resource, str], list[Reading]] = {}
    for reading in readings:
        for resource in [reading.resource] if reading.resource else usual:
            if resource.namespaced:
                wanted.setdefault((resource, reading.namespace or namespace), []).append(reading)
            elif reading.resource or not reading.namespace:
                wanted.setdefault((resource, ""), []).append(reading)
    finder = _Finder(kube, lists, found)
    await asyncio.gather(*(finder.look_in(*where, some) for where, some in wanted.items()))
    order = {kind: number for number, kind in enumerate(_USUAL_KINDS)}
    found.matches = sorted(
        finder.ranks, key=lambda key: (finder.ranks[key], order.get(key.kind, -1), key.name, key)
    )
    if not (found.matches or any(each.resource for each in readings)):
        word = search_query.word_before_name(text)
        found.unknown_kind = await _unknown_kind(kube, resources, word) if word else ""
    return found


async def _unknown_kind(kube: Kube, resources: Sequence[Resource], word: str) -> str:
    with contextlib.suppress(OarlockError):
        if is_namespace(word) and await kube.get(Key("", NAMESPACE, word)):
            return ""
    try:
        find_resource(resources, word)
    except DoesNotExist as error:
        return str(error)
    return ""


def _named(readings: Sequence[Reading], namespace: str) -> list[Key]:
    return [
        Key(
            (each.namespace or namespace) if each.resource.namespaced else "",
            each.resource.kind,
            term,
        )
        for each in readings
        for term in each.terms
        if each.resource and is_name(term)
    ]


class _Finder:
    """One search's lists. A kind that fails is noted in `found`, and stops no other."""

    def __init__(self, kube: Kube, lists: KeptAnswers, found: Found) -> None:
        self._kube, self._lists, self._found = kube, lists, found
        self.ranks: dict[Key, int] = {}

    async def look_in(self, resource: Resource, namespace: str, readings: list[Reading]) -> None:
        found, kind = self._found, resource.kind
        try:
            async with asyncio.timeout(_SECONDS_FOR_A_KIND):
                try:
                    await self._match_all(resource, namespace, readings)
                except Forbidden:
                    if namespace or not resource.namespaced:
                        raise
                    await self._match_all(resource, found.home, readings)
                    found.narrowed.add(kind)
        except Forbidden:
            # In `deploy/web`, `deploy` is tried as a namespace too. Its refusal is no news.
            if not all(each.is_a_guess for each in readings):
                found.refused.add(kind)
        except TimeoutError:
            found.failed[kind] = f"no answer in {_SECONDS_FOR_A_KIND}s"
        except OarlockError as error:
            found.failed[kind] = describe_with_remedy(error)

    async def _match_all(self, resource: Resource, namespace: str, readings: list[Reading]) -> None:
        began = times.now()
        answer = await self._lists.get(
            ("names", resource.kind, namespace),
            lambda: list_names(self._kube, resource, namespace, most=MOST_OF_A_KIND),
        )
        listing = answer.value
        if began - answer.read_at > _WORTH_MENTIONING:
            self._found.listed_at[resource.kind] = answer.read_at
        self._match(listing, readings)
        if not listing.is_whole:
            self._found.cut_short.add(resource.kind)
        if answer.read_at < began or not listing.is_whole:  # a whole name is always found
            for name in {each.terms[0] for each in readings if _is_plain_name(each)}:
                fields = f"metadata.name={name}"
                exact = await list_names(self._kube, resource, namespace, most=100, fields=fields)
                self._match(exact, readings)

    def _match(self, listing: NameList, readings: list[Reading]) -> None:
        for reading in readings:
            for name in listing.names:
                if (rank := reading.rank(name.name)) is not None:
                    key = listing.key(name)
                    self.ranks[key] = min(rank, self.ranks.get(key, rank))


def _is_plain_name(reading: Reading) -> bool:
    """A field selector gives these characters a meaning."""
    return len(reading.terms) == 1 and not set(reading.terms[0]) & set(",=!\\")
