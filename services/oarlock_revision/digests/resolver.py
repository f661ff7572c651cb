"""Digest look-ups, run in the background so that a slow registry holds up no reconcile."""

import asyncio
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from datetime import timedelta
from weakref import WeakValueDictionary

from opentelemetry import context as otel
from prometheus_client import Counter
from yarl import URL

from oarlock import Context, Key, Object, Remark, Service
from oarlock.errors import InvalidInput, OarlockError, describe
from oarlock.host.tracing import tracer
from oarlock.outbound import AddressClass, EgressDenied, Policy
from oarlock.times import format_duration
from oarlock.util.backoff import Backoff
from oarlock.util.recent import Recent
from oarlock_revision.digests.images import Image, canonical_registry, has_digest, split_registry
from oarlock_revision.digests.keyring import Keyring
from oarlock_revision.digests.pull_secrets import read_keyring
from oarlock_revision.digests.registry import (
    RegistryClient,
    RegistryDenied,
    RegistryError,
    tls_context,
)
from oarlock_revision.model.errors import quoted
from oarlock_revision.model.workload import Workload
from oarlock_revision.settings import RevisionSettings

RECHECK_AFTER = timedelta(seconds=5)
"""A finished look-up queues its key. This covers the loss of that hint."""

_TRIES_AT_ONCE = 8
"""In each namespace, so that one whose registry hangs delays only itself."""
_FRESH_SECONDS = 60.0
"""How long digests that were not stored, as for a paused Revision, may still be used."""
_MAX_LOOKUPS_REMEMBERED = 10_000

_lookups_total = Counter(
    "oarlock_revision_digest_lookups_total", "Tries at a Revision's digests.", ["result"]
)


@dataclass(frozen=True)
class LookupResult:
    """With neither field, the first try is still running."""

    digests: Mapping[str, str] | None = None
    """By image. Empty for one that runs by tag."""
    problem: str = ""


@dataclass
class _Lookup:
    """One Revision's look-up, over all its tries."""

    uid: str
    images: tuple[str, ...]
    result: LookupResult = LookupResult()
    running: bool = False
    due: float = 0
    """When to try again, on the loop's clock."""
    backoff: Backoff = field(default_factory=lambda: Backoff(1, 1000))


class DigestResolver:
    """Results are never shared between Revisions, since each has its own credentials."""

    def __init__(self, service: Service, settings: RevisionSettings) -> None:
        self._service = service
        self._settings = settings
        self._policy = Policy(frozenset(AddressClass), settings.allowed_registries)
        self._client = RegistryClient(self._policy, tls_context(settings.registry_ca_file))
        self._lookups: Recent[Key, _Lookup] = Recent(_MAX_LOOKUPS_REMEMBERED)
        self._semaphores: WeakValueDictionary[str, asyncio.Semaphore] = WeakValueDictionary()
        """By namespace, for as long as a try holds one or waits for it."""

    @property
    def running_lookups(self) -> int:
        return sum(lookup.running for lookup in self._lookups.values())

    async def close(self) -> None:
        await self._client.close()

    def forget(self, ctx: Context) -> None:
        if not ctx.dry_run:
            self._lookups.pop(ctx.key, None)

    async def look_up(self, ctx: Context, uid: str, workload: Workload) -> LookupResult:
        """What is known so far. Starts a try if one is due, whose end queues the key."""
        images = tuple(dict.fromkeys(workload.images.values()))
        if not any(map(self._needs_lookup, images)):
            return LookupResult({image: image if has_digest(image) else "" for image in images})
        if ctx.in_plan:
            return self._with_tags_for_digests(ctx, workload.pod)
        # No one would come back for the result of a direct call or a preview, so those wait.
        if not ctx.can_requeue:
            return await ctx.input(
                f"the digests of {', '.join(images)}",
                LookupResult,
                lambda: self._try(ctx.key.namespace, images, workload.pod),
            )
        lookup = self._lookups.get(ctx.key)
        if not lookup or (lookup.uid, lookup.images) != (uid, images):
            lookup = _Lookup(uid, images)
        self._lookups[ctx.key] = lookup  # also marks it as recently used
        if lookup.running:
            return lookup.result
        wait = lookup.due - asyncio.get_running_loop().time()
        if wait <= 0:
            lookup.running = True
            # Old digests are dropped. An old problem stands until this try ends.
            lookup.result = LookupResult(problem=lookup.result.problem)
            work = self._try_in_background(ctx.key, lookup, workload.pod, otel.get_current())
            self._service.tasks.spawn(work, "digest look-up")
        elif lookup.result.problem:
            ctx.enqueue(ctx.key, reason="retry the digest look-up", after=timedelta(seconds=wait))
        return lookup.result

    def _with_tags_for_digests(self, ctx: Context, pod: Object) -> LookupResult:
        """Not even a finished look-up is used: its credentials may not be those of the caller."""
        digests = {}
        for part in ("containers", "initContainers"):
            for index, image in enumerate(container["image"] for container in pod[part]):
                needs_lookup = self._needs_lookup(image)
                digests[image] = image if needs_lookup or has_digest(image) else ""
                try:
                    if needs_lookup:
                        Image.parse(image)
                except InvalidInput as error:
                    ctx.remark(Remark.refusal(f"spec.{part}[{index}].image", describe(error)))
                    return _failure(image, describe(error))
        return LookupResult(digests)

    def _needs_lookup(self, image: str) -> bool:
        settings = self._settings
        registry, _ = split_registry(image)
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

    async def _try_in_background(
        self, key: Key, lookup: _Lookup, pod: Object, trace: otel.Context
    ) -> None:
        otel.attach(trace)
        try:
            lookup.result = await self._try(key.namespace, lookup.images, pod)
        finally:
            pause = _FRESH_SECONDS if lookup.result.digests else lookup.backoff.next()
            lookup.running = False
            lookup.due = asyncio.get_running_loop().time() + pause
        self._service.enqueue(key, reason="a digest look-up finished")

    async def _try(self, namespace: str, images: Collection[str], pod: Object) -> LookupResult:
        semaphore = self._semaphores.setdefault(namespace, asyncio.Semaphore(_TRIES_AT_ONCE))
        async with semaphore:
            with tracer.start_as_current_span("resolve digests") as span:
                result = await self._resolve_all(namespace, images, pod)
                outcome = "error" if result.problem else "ok"
                span.set_attribute("oarlock.result", outcome)
        _lookups_total.labels(outcome).inc()
        return result

    async def _resolve_all(
        self, namespace: str, images: Collection[str], pod: Object
    ) -> LookupResult:
        limit = self._settings.digest_resolution_timeout
        digests = {}
        # The image to name if reading the pull secrets fails.
        image = next(filter(self._needs_lookup, images))
        try:
            async with asyncio.timeout(limit.total_seconds()):
                keyring = await read_keyring(self._service.kube, namespace, pod)
                for image in images:
                    digests[image] = await self._resolve(image, keyring)
            return LookupResult(digests)
        except TimeoutError:
            cause = f"no answer within {format_duration(limit)}"
        except OarlockError as error:
            cause = describe(error)
        return _failure(image, cause)

    async def _resolve(self, text: str, keyring: Keyring) -> str:
        if not self._needs_lookup(text):
            return text if has_digest(text) else ""
        image = Image.parse(text)
        logins = keyring.logins_for(image)
        try:
            return f"{image.name}@{await self._client.digest(image, logins)}"
        except RegistryDenied as denial:
            host = image.host or image.registry
            hint = [] if logins else [f"no pull secret has a login for {host}"]
            raise RegistryError("; ".join([str(denial), *hint, *keyring.problems])) from None


def _failure(image: str, cause: str) -> LookupResult:
    return LookupResult(problem=f"cannot resolve the image {quoted(image, 300)}: {cause}")
