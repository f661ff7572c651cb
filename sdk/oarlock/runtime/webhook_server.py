"""The HTTPS server that answers AdmissionReviews."""

import asyncio
import base64
import functools
import ssl
import time
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from pathlib import Path

import msgspec
from aiohttp import web
from opentelemetry.trace import SpanKind
from prometheus_client import Counter, Histogram

from oarlock.admission import Allow, Deny, Review, Verdict, Webhook
from oarlock.cluster.write_sender import Origin
from oarlock.errors import InvalidInput, OarlockError, describe, one_line
from oarlock.host.changing_files import ChangingFiles
from oarlock.host.http import listening
from oarlock.host.logs import log
from oarlock.host.tracing import parent_from, tracer
from oarlock.keys import Key, Kind, Object
from oarlock.kube.decoding import Unreadable, decode
from oarlock.service import Service
from oarlock.v1.controller_pb2 import Action

_REVIEW_BYTES = 8 << 20
"""Room for an old and a new object of the largest size that the API server takes."""

_ROTATION_SECONDS = 1.0

_requests = Counter(
    "controller_runtime_webhook_requests_total", "Admission requests.", ["webhook", "code"]
)
_latency = Histogram(
    "controller_runtime_webhook_latency_seconds",
    "Time to answer an admission request.",
    ["webhook"],
    buckets=(0.001, 0.0025, 0.005, 0.01, 0.025, 0.1, 0.25, 1, 2.5, 10),
)


@asynccontextmanager
async def serving_webhooks(
    service: Service, address: str, webhooks: Sequence[Webhook]
) -> AsyncIterator[None]:
    directory = service.settings.admission_tls_dir or service.settings.tls_dir
    if not directory:
        raise InvalidInput("admission-address needs a certificate: set admission-tls-dir")
    certificate = _Certificate(directory)
    app = web.Application(client_max_size=_REVIEW_BYTES)
    for webhook in webhooks:
        app.router.add_post(webhook.path, functools.partial(_answer, service, webhook))
    service.tasks.keep_running(certificate.follow_rotation, "webhook certificate")
    async with listening(app, address, "admission-address", certificate.tls):
        yield


class _Certificate:
    """Each handshake switches to a context that holds only the newest pair.

    A context keeps one certificate for each type of key, so loading an RSA pair into the listener's
    would leave an ECDSA one in use.
    """

    def __init__(self, directory: Path) -> None:
        self._directory = directory
        self._files = ChangingFiles(directory / "tls.crt", directory / "tls.key")
        self._loaded = self._files.read()
        self.tls = self._newest = self._load()
        self.tls.sni_callback = self._choose  # called for a client that names no server, too

    async def follow_rotation(self) -> None:
        refused = None
        while True:
            await asyncio.sleep(_ROTATION_SECONDS)
            if (current := self._files.read()) == self._loaded:
                continue
            try:
                self._newest, self._loaded = self._load(), current
            except InvalidInput as error:
                if current != refused:
                    log.error("keeping the previous webhook certificate", error=describe(error))
                refused = current

    def _choose(self, connection: ssl.SSLSocket | ssl.SSLObject, *_: object) -> None:
        connection.context = self._newest

    def _load(self) -> ssl.SSLContext:
        tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
        try:
            tls.load_cert_chain(self._directory / "tls.crt", self._directory / "tls.key")
        except OSError as error:
            message = f"cannot use the certificate in {self._directory}: {error}"
            raise InvalidInput(message) from None
        return tls


async def _answer(service: Service, webhook: Webhook, http: web.Request) -> web.Response:
    started = time.monotonic()
    response = await _respond(service, webhook, http)
    _requests.labels(webhook.path, response.status).inc()
    _latency.labels(webhook.path).observe(time.monotonic() - started)
    return response


async def _respond(service: Service, webhook: Webhook, http: web.Request) -> web.Response:
    try:
        request = decode(await http.read())["request"]
        uid, review = request["uid"], _review(service, request)
    except (Unreadable, KeyError, TypeError, AttributeError) as error:
        return web.Response(status=400, text=f"not an AdmissionReview: {describe(error)}")
    with tracer.start_as_current_span(
        "admit",
        context=parent_from(http.headers.items()),
        kind=SpanKind.SERVER,
        attributes={"url.path": webhook.path, "k8s.namespace.name": review.namespace},
    ):
        try:
            verdict = await _decide(service, webhook, review)
        except Exception as error:
            unexpected = None if isinstance(error, OarlockError) else error
            log.error(
                "webhook failed", path=webhook.path, error=describe(error), exc_info=unexpected
            )
            if webhook.on_error is None:
                return web.Response(status=500, text=describe(error))
            verdict = webhook.on_error
    answer = {
        "apiVersion": "admission.k8s.io/v1",
        "kind": "AdmissionReview",
        "response": {"uid": uid, **_response(verdict, review)},
    }
    return web.Response(body=msgspec.json.encode(answer), content_type="application/json")


def _review(service: Service, request: Object) -> Review:
    kind, namespace = request["kind"], request.get("namespace", "")
    new, old = request.get("object"), request.get("oldObject")
    return Review(
        operation=request["operation"],
        kind=Kind(kind["kind"], kind["group"], kind["version"]),
        namespace=namespace,
        name=request.get("name", ""),
        subresource=request.get("subResource", ""),
        object=new,
        old_object=old,
        options=request.get("options"),
        user=request["userInfo"].get("username", ""),
        groups=request["userInfo"].get("groups", ()),
        dry_run=bool(request.get("dryRun")),
        paused=service.pause_reason(namespace, new, old),
    )


async def _decide(service: Service, webhook: Webhook, review: Review) -> Verdict:
    if service.observing_reason or not service.settings.covers(review.namespace):
        return Allow()
    verdict = await webhook.handle(review)
    if isinstance(verdict, Allow) and verdict.patch:
        if review.paused:
            return Allow()
        if not review.dry_run:
            key = str(Key(review.namespace, review.kind, review.name))
            action = Action(verb="admit", object=key, reason=verdict.reason)
            service.write_sender.record(Origin(key, review.user), action)
    return verdict


def _response(verdict: Verdict, review: Review) -> Object:
    response: Object = {
        "allowed": isinstance(verdict, Allow),
        "warnings": [one_line(warning) for warning in verdict.warnings],
    }
    if isinstance(verdict, Deny):
        response["status"] = {
            "code": verdict.code,
            "reason": verdict.reason,
            "message": one_line(verdict.message, 4000),
        }
        if verdict.causes:
            response["status"]["details"] = {
                "name": review.name,
                "group": review.kind.group,
                "kind": review.kind.name,
                "causes": [
                    {"reason": "FieldValueInvalid", "field": field, "message": one_line(problem)}
                    for field, problem in verdict.causes
                ],
            }
    elif verdict.patch:
        response["patchType"] = "JSONPatch"
        response["patch"] = base64.b64encode(msgspec.json.encode(verdict.patch)).decode()
    return response
