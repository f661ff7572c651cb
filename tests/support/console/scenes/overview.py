"""A pager that refuses its records, a Service that is not valid, and one that is paused."""

import asyncio

from oarlock.pause import ANNOTATION
from oarlock.testing import eventually
from tests.support.observer.observers import event, write_routes
from tests.support.revision.builders import container
from tests.support.revision.routes import KSVC
from tests.support.revision.services import service

NAMESPACE = "billing"
PAUSE_REASON = "database migration until 18:00"


async def fill(sandbox, endpoint):
    """It restarts the observer, so it comes before other scenes. `endpoint` is the receivers'."""
    await asyncio.to_thread(_fill, sandbox, endpoint)


def invalid_service(name):
    reserved = container(env=[{"name": "PORT", "value": "9090"}])
    return service({"spec": {"containers": [reserved]}}, name=name)


def refuse(sandbox, name, message):
    """An Event that goes to the pager."""
    fields = {"type": "Warning", "reason": "PaymentFailed", "message": message}
    sandbox.api.create(event(name, NAMESPACE, "statements", "Service", **fields), NAMESPACE)


def dead_letters(sandbox):
    return int(sandbox.status("observer").details["receiver.pager.dead_letters"])


def _fill(sandbox, endpoint):
    endpoint.answer = lambda request: 400 if request.path == "/pager" else 200
    names = ("pager", "archive")
    receivers = {name: {"webhook": {"endpoint": f"{endpoint.url}/{name}"}} for name in names}
    route = {"match": [{"receiver": "pager", "reason": "PaymentFailed"}, {"receiver": "archive"}]}
    routes = write_routes(sandbox.dir / "routes.yaml", receivers, route)
    sandbox.restart("observer", {"routes-file": routes})

    api = sandbox.api
    sandbox.cluster.create_namespace(NAMESPACE)
    api.create(invalid_service("invoices"), NAMESPACE)
    api.create(service(name="statements"), NAMESPACE)
    eventually(lambda: api.get(KSVC, "statements", NAMESPACE)["status"]["traffic"])
    pause = {"metadata": {"annotations": {ANNOTATION: PAUSE_REASON}}}
    api.patch(KSVC, "statements", NAMESPACE, pause)
    refuse(sandbox, "timeout", "The card issuer did not answer in 30s")
    refuse(sandbox, "expired", "The card issuer's certificate has expired")
    eventually(lambda: dead_letters(sandbox) == 2)
