"""Running a controller as a service."""

import asyncio
import contextlib
import functools
import sys
from collections.abc import Sequence
from importlib.metadata import EntryPoint, entry_points
from typing import Any

from oarlock.controller import Controller
from oarlock.errors import InvalidInput, OarlockError, describe
from oarlock.host.logs import log
from oarlock.kube import Kube
from oarlock.rpc.handlers import Api
from oarlock.rpc.server import Server
from oarlock.runtime.dispatch_stream import DispatchServicer
from oarlock.runtime.journal_stream import JournalServicer
from oarlock.runtime.process import run_process
from oarlock.runtime.servicer import ControllerServicer
from oarlock.runtime.webhook_server import serving_webhooks
from oarlock.service import Service
from oarlock.settings import ServiceSettings
from oarlock.v1 import controller_pb2, dispatch_pb2, journal_pb2

ENTRY_POINTS = "oarlock.controllers"

_CONFLICT_SECONDS = 10.0
_EVENT_FLUSH_SECONDS = 2.0


def serve(controller: type[Controller[Any]], arguments: Sequence[str] | None = None) -> None:
    """Be this controller's process until SIGTERM, set up by flags, environment and file."""
    run_process(
        controller.name,
        controller.settings_type,
        functools.partial(run_service, controller),
        sys.argv[1:] if arguments is None else arguments,
    )


def find_controller(name: str) -> type[Controller[Any]]:
    """By its entry point's name, or as `module:Class`."""
    installed = entry_points(group=ENTRY_POINTS)
    if ":" not in name and name not in installed.names:
        known = ", ".join(sorted(installed.names))
        raise InvalidInput(f"unknown controller {name!r}: the installed ones are {known}")
    try:
        found = (EntryPoint(name, name, ENTRY_POINTS) if ":" in name else installed[name]).load()
    except (ImportError, AttributeError, ValueError) as error:
        raise InvalidInput(f"cannot load the controller {name}: {describe(error)}") from None
    if not (isinstance(found, type) and issubclass(found, Controller)):
        raise InvalidInput(f"{name} is not a subclass of oarlock.Controller")
    return found


async def run_service(
    controller_type: type[Controller[Any]],
    settings: ServiceSettings,
    kube: Kube,
    stopping: asyncio.Event,
) -> None:
    """Serve on the running event loop until `stopping` is set."""
    name = controller_type.name
    service = Service(name, controller_type.reporter or name, settings, kube)
    server = Server(settings, kube, name)
    controller = controller_type(service)
    async with contextlib.AsyncExitStack() as stack:
        stack.callback(service.journal.end)
        stack.push_async_callback(service.gateways.close)
        stack.push_async_callback(service.tasks.close)
        await controller.start()
        stack.push_async_callback(_stop, controller)
        service.tasks.keep_running(service.events.run, "events")
        if not (settings.observe_only or settings.ignore_upstream):
            service.conflict = await controller.conflicting_controller()
            service.tasks.keep_running(
                lambda: _watch_for_conflict(controller), "check for a conflicting controller"
            )
        if settings.admission_address and (webhooks := controller.webhooks()):
            service.follow_pauses()
            await stack.enter_async_context(
                serving_webhooks(service, settings.admission_address, webhooks)
            )
        api = ControllerServicer(controller)
        contract = Api(controller_pb2.DESCRIPTOR.services_by_name["ControllerService"], api)
        streams = Api(
            dispatch_pb2.DESCRIPTOR.services_by_name["DispatchService"],
            DispatchServicer(api, service),
        )
        journal = Api(
            journal_pb2.DESCRIPTOR.services_by_name["JournalService"],
            JournalServicer(service),
            last_streams=["FollowJournal"],
        )
        apis = [contract, streams, journal, *controller.apis()]
        # All that can write stops before the server does, so that the journal's stream has it all.
        async with server.serving(apis, api.not_ready, after_calls=stack.aclose):
            log.info("serving", controller=name, observing=service.observing_reason)
            await stopping.wait()


async def _stop(controller: Controller[Any]) -> None:
    with contextlib.suppress(TimeoutError):
        await asyncio.wait_for(controller.service.events.flush(), _EVENT_FLUSH_SECONDS)
    await controller.service.tasks.close()
    await controller.stop()


async def _watch_for_conflict(controller: Controller[Any]) -> None:
    while True:
        await asyncio.sleep(_CONFLICT_SECONDS)
        try:
            conflict = await controller.conflicting_controller()
        except OarlockError as error:  # the last answer stands
            log.warning("cannot check for the upstream controller", error=describe(error))
            continue
        if conflict != controller.service.conflict:
            log.warning("only observing" if conflict else "writing again", reason=conflict)
            controller.service.conflict = conflict
