"""Digest look-ups, run in the background so that a slow registry holds up no reconcile."""

import asyncio
import weakref
from collections import OrderedDict
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from datetime import timedelta

from opentelemetry import context as otel
from prometheus_client import Counter
from yarl import URL

from oarlock import Context, Key, Object
from oarlock.errors import OarlockError, describe
from oarlock.host.tracing import tracer
from oarlock.outbound import AddressClass, EgressDenied, Policy
from oarlock.service import Service
from oarlock.times import format_duration
from oarlock.util.backoff import Backoff
from oarlock_revision.digests.images import Image, canonical_registry, has_digest, split_registry
from oarlock_revision.digests.keyring import Keyring, read_keyring
from oarlock_revision.digests.registry import Denied, Registries, RegistryError, trust
from oarlock_revision.model.errors import quoted
from oarlock_revision.model.workload import Workload
from oarlock_revision.settings import RevisionSettings

RECHECK = timedelta(seconds=5)
"""A finished look-up queues its key. This covers the loss of that hint."""

_PER_NAMESPACE = 8
"""Look-ups at once. A namespace whose registry hangs delays only itself."""
_FRESH_SECONDS = 60.0
"""How long digests that were not stored, as for a paused Revision, may still be used."""
_REMEMBERED = 10_000

_lookups = Counter(
    "oarlock_revision_digest_lookups_total", "Tries at a Revision's digests.", ["result"]
)


@dataclass(frozen=True)
class Answer:
    """With neither field, the first try is still running."""

    digests: Mapping[str, str] | None = None
    """By image. Empty for one that runs by tag."""
    problem: str = ""


@dataclass
class _Lookup:
    subject: object
    answer: Answer = Answer()
    running: bool = False
    due: float = 0
    """When to try again, on the loop's clock."""
    backoff: Backoff = field(default_factory=lambda: Backoff(1, 1000))


class Digests:
    """Results are never shared between Revisions, since each has its own credentials."""

    def __init__(self, service: Service, settings: RevisionSettings) -> None:
        self._service = service
        self._settings = settings
        self._policy = Policy(frozenset(AddressClass), settings.allowed_registries)
        self._registries = Registries(self._policy, trust(settings.registry_ca_file))
        self._lookups: OrderedDict[Key, _Lookup] = OrderedDict()
        self._turns: weakref.WeakValueDictionary[str, asyncio.Semaphore]
        self._turns = weakref.WeakValueDictionary()

    @property
    def under_way(self) -> int:
        return sum(lookup.running for lookup in self._lookups.values())

    async def close(self) -> None:
        await self._registries.close()

    def forget(self, ctx: Context) -> None:
        if not ctx.dry_run:
            self._lookups.pop(ctx.key, None)

    async def ask(self, ctx: Context, uid: str, workload: Workload) -> Answer:
        images = tuple(dict.fromkeys(workload.images.values()))
        if not any(map(self._needs_lookup, images)):
            return Answer({image: image if has_digest(image) else "" for image in images})
        # No one would come back for the result of a direct call or a preview, so those wait.
        if not ctx.can_requeue:
            return await self._try(ctx.key.namespace, images, workload.pod)
        lookup = self._lookups.pop(ctx.key, None)
        if not lookup or lookup.subject != (uid, images):
            lookup = _Lookup((uid, images))
        self._lookups[ctx.key] = lookup
        if len(self._lookups) > _REMEMBERED:
            self._lookups.popitem(last=False)
        wait = lookup.due - asyncio.get_running_loop().time()
        if wait <= 0 and not lookup.running:
            lookup.running, lookup.answer = True, Answer(problem=lookup.answer.problem)
            work = self._run(ctx.key, lookup, images, workload.pod, otel.get_current())
            self._service.tasks.spawn(work, "digest look-up")
        elif lookup.answer.problem and not lookup.running:
            ctx.enqueue(ctx.key, reason="retry the digest look-up", after=timedelta(seconds=wait))
        return lookup.answer

    def _needs_lookup(self, image: str) -> bool:
        settings, (registry, _) = self._settings, split_registry(image)
        skipped = map(canonical_registry, settings.registries_skipping_tag_resolving)
        if has_digest(image) or settings.digest_resolution == "none" or registry in skipped:
            return False
        return settings.digest_resolution == "all" or self._is_listed(registry)

    def _is_listed(self, registry: str) -> bool:
        if not registry.isascii():  # it is no registry, and encoding it takes quadratic time
            return False
        try:
            url = URL(f"https://{registry}")
            self._policy.check_host(url.raw_host or "", url.port or 0)
        except (EgressDenied, ValueError):
            return False
        return bool(self._policy.allowed_hosts)

    async def _run(
        self, key: Key, lookup: _Lookup, images: Collection[str], pod: Object, trace: otel.Context
    ) -> None:
        otel.attach(trace)
        try:
            lookup.answer = await self._try(key.namespace, images, pod)
        finally:
            pause = _FRESH_SECONDS if lookup.answer.digests else lookup.backoff.next()
            lookup.running, lookup.due = False, asyncio.get_running_loop().time() + pause
        self._service.enqueue(key, reason="a digest look-up finished")

    async def _try(self, namespace: str, images: Collection[str], pod: Object) -> Answer:
        async with self._turns.setdefault(namespace, asyncio.Semaphore(_PER_NAMESPACE)):
            with tracer.start_as_current_span("resolve digests") as span:
                answer = await self._resolve_all(namespace, images, pod)
                result = "error" if answer.problem else "ok"
                span.set_attribute("oarlock.result", result)
        _lookups.labels(result).inc()
        return answer

    async def _resolve_all(self, namespace: str, images: Collection[str], pod: Object) -> Answer:
        limit, digests = self._settings.digest_resolution_timeout, {}
        image = next(filter(self._needs_lookup, images))
        try:
            async with asyncio.timeout(limit.total_seconds()):
                keyring = await read_keyring(self._service.kube, namespace, pod)
                for image in images:
                    digests[image] = await self._resolve(image, keyring)
            return Answer(digests)
        except TimeoutError:
            cause = f"no answer within {format_duration(limit)}"
        except OarlockError as error:
            cause = describe(error)
        return Answer(problem=f"cannot resolve the image {quoted(image, 300)}: {cause}")

    async def _resolve(self, text: str, keyring: Keyring) -> str:
        if not self._needs_lookup(text):
            return text if has_digest(text) else ""
        image = Image.parse(text)
        logins = keyring.logins_for(image)
        try:
            return f"{image.name}@{await self._registries.digest(image, logins)}"
        except Denied as denial:
            host = image.host or image.registry
            hint = [] if logins else [f"no pull secret has a login for {host}"]
            raise RegistryError("; ".join([str(denial), *hint, *keyring.problems])) from None
