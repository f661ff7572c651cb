"""Writing certificates where they are wanted.

The issuer creates nothing, since RBAC cannot limit creation to a name. Each release brings an empty
Secret, a labelled Service that asks for it to be filled, and the permission to do so.
"""

import asyncio
import base64
import contextlib
from collections.abc import Awaitable
from dataclasses import replace
from typing import Any

from prometheus_client import Counter, Gauge

from oarlock import times
from oarlock.errors import OarlockError, Retry, describe
from oarlock.host.http import listening, probes
from oarlock.host.installation import CA_NAME, WEBHOOK_KINDS, cluster_name
from oarlock.host.liveness import Health
from oarlock.host.logs import log, write_log
from oarlock.host.tasks import Tasks, wait_for
from oarlock.keys import CONFIG_MAP, SECRET, SERVICE, Key, Kind, Object
from oarlock.kube import Kube
from oarlock.kube.errors import is_refusal
from oarlock.kube.reflector import Reflector, View
from oarlock.objects import annotations, labels
from oarlock_issuer.rotation import Authorities, Files, advance, server_files
from oarlock_issuer.settings import IssuerSettings

SECRET_LABEL = "oarlock.dev/certificate"
"""On a Service: the Secret to fill with a certificate for it."""
WEBHOOKS_ANNOTATION = "oarlock.dev/webhooks"
"""On that Service: `mutating`, `validating` or both, for the configurations that share its name."""

_RETRY_SECONDS = 2.0

_expiry = Gauge(
    "oarlock_certificate_expiry_timestamp_seconds", "When a certificate expires.", ["secret"]
)
_failures = Counter("oarlock_issuer_failures_total", "Objects that could not be kept current.")


async def run_issuer(settings: IssuerSettings, kube: Kube, stopping: asyncio.Event) -> None:
    """Serve until `stopping` is set."""
    issuer, tasks = Issuer(settings, kube), Tasks()
    async with contextlib.AsyncExitStack() as stack:
        stack.push_async_callback(tasks.close)
        if address := settings.probe_address:
            app = probes(lambda: issuer.not_ready)
            await stack.enter_async_context(listening(app, address, "probe-address"))
        tasks.keep_running(issuer.reflector.run, "Services")
        tasks.keep_running(issuer.run, "issuing")
        await stopping.wait()


class Issuer:
    def __init__(self, settings: IssuerSettings, kube: Kube) -> None:
        self.not_ready = "it is starting"
        self._settings = settings
        self._kube = kube
        self._namespace = settings.system_namespace
        self._woken = asyncio.Event()
        self._services = View(self._woken.set)
        self._expiries: dict[str, float] = {}
        self.reflector = Reflector(
            kube,
            SERVICE,
            self._services,
            namespace=self._namespace,
            params={"labelSelector": SECRET_LABEL},
            essential=True,
        )

    async def run(self) -> None:
        period = self._settings.check_period.total_seconds()
        reported: set[str] = set()
        health = Health("the issuer")
        while True:
            self._woken.clear()
            try:
                problems = await self._converge()
                self.not_ready = ""
                health.worked()
            except OarlockError as error:
                health.failed(error, stuck=is_refusal(error))
                self.not_ready = describe(error)
                problems = [self.not_ready]
            _failures.inc(len(problems))
            for problem in set(problems) - reported:
                log.warning("cannot keep a certificate current", error=problem)
            reported = set(problems)
            await wait_for(self._woken, min(period, _RETRY_SECONDS) if problems else period)

    async def _converge(self) -> list[str]:
        """Returns the problems. One object's problem holds up no other."""
        secret = await self._get(SECRET, CA_NAME)
        authorities = advance(Authorities.parse(_decoded(secret)), times.now(), self._settings)
        # Stored first: a certificate from a CA that was then lost would be trusted by nobody.
        secret = await self._store_files(secret, authorities.files(), "take the CA's next step")
        self._expiries[CA_NAME] = authorities.signer.expires.timestamp()
        knows_all_services = self.reflector.synced
        services = list(self._services.objects.values())
        problems = await self._distribute(authorities, services)
        if self.reflector.problem:
            problems.append(f"cannot read the Services: {self.reflector.problem}")
        if knows_all_services and not problems and not authorities.published:
            published = replace(authorities, published=times.now())
            await self._store_files(
                secret, published.files(), "note that the step has been published"
            )
        self._export_expiries(services)
        return problems

    async def _distribute(self, authorities: Authorities, services: list[Object]) -> list[str]:
        """Bring the ConfigMap, and each Service's Secret and webhooks, in line with the CA."""
        work = [self._publish_bundle(authorities)]
        for service in services:
            name = service["metadata"]["name"]
            work.append(self._fill_secret(service, authorities))
            for word in annotations(service).get(WEBHOOKS_ANNOTATION, "").split(","):
                if kind := WEBHOOK_KINDS.get(word.strip()):
                    work.append(self._set_webhook_bundle(kind, name, authorities))
        return [problem for problem in await asyncio.gather(*map(_problem_of, work)) if problem]

    def _export_expiries(self, services: list[Object]) -> None:
        in_use = {CA_NAME, *(labels(service)[SECRET_LABEL] for service in services)}
        _expiry.clear()
        for name in self._expiries.keys() & in_use:
            _expiry.labels(name).set(self._expiries[name])

    async def _publish_bundle(self, authorities: Authorities) -> None:
        config_map = await self._get(CONFIG_MAP, CA_NAME)
        data = {"ca.crt": authorities.bundle.decode()}
        if config_map.get("data") != data:
            await self._replace(config_map | {"data": data}, "publish the CA")

    async def _fill_secret(self, service: Object, authorities: Authorities) -> None:
        name = labels(service)[SECRET_LABEL]
        secret = await self._get(SECRET, name)
        host = f"{service['metadata']['name']}.{self._namespace}.svc"
        files, expires = server_files(
            _decoded(secret), [host], authorities, times.now(), self._settings
        )
        await self._store_files(secret, files, f"renew the certificate of {host}, or its CA bundle")
        self._expiries[name] = expires.timestamp()

    async def _set_webhook_bundle(self, kind: Kind, service: str, authorities: Authorities) -> None:
        configuration = await self._get(kind, cluster_name(service, self._namespace))
        bundle = base64.b64encode(authorities.bundle).decode()
        clients = [webhook["clientConfig"] for webhook in configuration.get("webhooks") or ()]
        if any(client.get("caBundle") != bundle for client in clients):
            for client in clients:
                client["caBundle"] = bundle
            await self._replace(configuration, "publish the CA")

    async def _get(self, kind: Kind, name: str) -> Object:
        key = Key("" if kind in WEBHOOK_KINDS.values() else self._namespace, kind, name)
        found = await self._kube.get(key) if name else None
        if not found:
            raise Retry(f"{key} does not exist: the chart creates it, and the issuer only fills it")
        return found

    async def _store_files(self, secret: Object, files: Files, reason: str) -> Object:
        if _decoded(secret) == files:
            return secret
        data = {name: base64.b64encode(content).decode() for name, content in files.items()}
        return await self._replace(secret | {"data": data}, reason)

    async def _replace(self, obj: Object, reason: str) -> Object:
        written = await self._kube.replace(obj)
        key = str(Key.of(obj))
        write_log.info("write", controller="issuer", object=key, verb="update", reason=reason)
        return written


async def _problem_of(work: Awaitable[Any]) -> str:
    try:
        await work
    except OarlockError as error:
        return describe(error)
    return ""


def _decoded(secret: Object) -> Files:
    return {name: base64.b64decode(text) for name, text in (secret.get("data") or {}).items()}
