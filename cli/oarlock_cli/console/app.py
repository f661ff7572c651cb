"""The way of a request: past the guard, to a page or an action, and back as HTML."""

import asyncio
import functools
import sys
import traceback
from collections.abc import Awaitable, Mapping
from http import HTTPStatus
from pathlib import Path
from typing import TypeVar

from aiohttp import web
from aiohttp.http import HttpProcessingError
from aiohttp.typedefs import Handler

from oarlock.errors import InvalidInput, OarlockError
from oarlock_cli.client.session import Session
from oarlock_cli.console.addresses import url
from oarlock_cli.console.guard import HEADERS, STATIC_PATH, Guard, redirect
from oarlock_cli.console.problems import Problem, problem_of
from oarlock_cli.console.responses import Responses
from oarlock_cli.console.visit import Action, Redirect, Show, Store, View, Visit
from oarlock_cli.errors import NoAnswer

T = TypeVar("T")

MAX_BODY_BYTES = 8 << 20
_STATIC_DIR = Path(__file__).with_name("static")

_NO_SUCH_PAGE = Problem(
    "No such page", "The console has no page at this address.", HTTPStatus.NOT_FOUND, is_final=True
)
_TOO_LARGE = Problem(
    "Too much was sent",
    f"The console takes a form of up to {MAX_BODY_BYTES >> 20} MiB. "
    "For a larger manifest, use `oarlock plan -f FILE`.",
    HTTPStatus.REQUEST_ENTITY_TOO_LARGE,
)
_BUG = Problem(
    "The console has a bug",
    "The terminal that runs `oarlock ui` shows the details. Please report them.",
    HTTPStatus.INTERNAL_SERVER_ERROR,
)


def create_app(
    session: Session, guard: Guard, pages: Mapping[str, Show], actions: Mapping[str, Action]
) -> web.Application:
    handlers = _Handlers(session, guard)
    app = web.Application(middlewares=[handlers.guarded], client_max_size=MAX_BODY_BYTES)
    for path, show in pages.items():
        app.router.add_get(path, functools.partial(handlers.show, show))
        app.router.add_post(path, functools.partial(handlers.show, show))
        if path != "/":
            app.router.add_get(f"{path}/", _drop_slash)
    for name, action in actions.items():
        app.router.add_get(f"/actions/{name}", functools.partial(handlers.show, action.confirm))
        app.router.add_post(f"/actions/{name}", functools.partial(handlers.perform, action))
    # A route for each file, so that no name from a request reaches the disk.
    for file in _STATIC_DIR.rglob("*.*"):
        address = STATIC_PATH + file.relative_to(_STATIC_DIR).as_posix()
        app.router.add_get(address, functools.partial(_send_file, file))
    app.on_response_prepare.append(_add_headers)
    app.on_cleanup.append(handlers.close)
    return app


class _Handlers:
    def __init__(self, session: Session, guard: Guard) -> None:
        self._session = session
        self._guard = guard
        self._responses = Responses(session)
        self._store = Store()
        self._writes: set[asyncio.Task[View]] = set()

    @web.middleware
    async def guarded(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        if refusal := self._guard.refusal(request):
            return self._responses.refusal(request, refusal)
        if (admission := self._guard.admission(request)) is not None:
            return admission
        try:
            return await handler(request)
        except Exception as error:
            problem = _explain(request, error)
            if request.path.startswith(STATIC_PATH):  # a stranger may be asking
                return self._responses.refusal(request, problem)
            return self._responses.problem(request, problem)

    async def show(self, show: Show, request: web.Request) -> web.Response:
        view = await self._in_time(show(await self._visit(request)))
        if isinstance(view, Redirect):
            return redirect(view.address)
        return self._responses.view(request, view)

    async def perform(self, action: Action, request: web.Request) -> web.Response:
        visit = await self._visit(request)
        write = asyncio.ensure_future(action.perform(visit))
        self._writes.add(write)
        write.add_done_callback(self._writes.discard)
        try:
            return self._responses.view(request, await asyncio.shield(write))
        except asyncio.CancelledError:
            write.add_done_callback(functools.partial(_report_unseen_failure, request))
            raise
        except OarlockError as error:
            try:
                confirmation = await self._in_time(action.confirm(visit))
            except OarlockError:
                raise error from None
            return self._responses.view(request, confirmation, problem_of(error))

    async def close(self, _: web.Application) -> None:
        await self._store.tasks.close()
        await asyncio.gather(*self._writes, return_exceptions=True)

    async def _visit(self, request: web.Request) -> Visit:
        query = dict(request.query)
        session = self._session.in_namespace(query.get("namespace"))
        form, posted = await _form(request), request.method == "POST"
        return Visit(session, self._store, request.path, query, form, posted)

    async def _in_time(self, work: Awaitable[T]) -> T:
        options = self._session.options
        try:
            # A little later than one call's deadline, whose error names the server.
            async with asyncio.timeout(options.timeout_seconds + 1):
                return await work
        except TimeoutError:
            raise NoAnswer(
                f"the cluster did not answer in {options.timeout}: "
                "check your network, or start the console with a longer --timeout"
            ) from None


async def _drop_slash(request: web.Request) -> web.Response:
    return redirect(url(request.path.rstrip("/"), request.query))


async def _send_file(file: Path, _: web.Request) -> web.FileResponse:
    return web.FileResponse(file)


async def _form(request: web.Request) -> dict[str, str]:
    """An uploaded file counts as a field that holds its text."""
    if (request.content_length or 0) > MAX_BODY_BYTES:
        raise web.HTTPRequestEntityTooLarge(MAX_BODY_BYTES, request.content_length or 0)
    try:
        fields = await request.post()
        return {name: _text(value) for name, value in fields.items()}
    except (ValueError, LookupError, HttpProcessingError):
        raise InvalidInput("the form cannot be read: it must hold text in UTF-8") from None


def _text(value: str | bytes | bytearray | web.FileField) -> str:
    if isinstance(value, web.FileField):
        with value.file:
            return value.file.read().decode()
    return value if isinstance(value, str) else value.decode()


def _explain(request: web.Request, error: BaseException) -> Problem:
    match error:
        case BaseExceptionGroup():
            return _explain(request, error.exceptions[0])
        case OarlockError():
            return problem_of(error)
        case web.HTTPRequestEntityTooLarge():
            return _TOO_LARGE
        case web.HTTPClientError():
            return _NO_SUCH_PAGE
    print(f"A bug in {request.method} {request.rel_url.raw_path}:", file=sys.stderr)
    traceback.print_exception(error)
    return _BUG


def _report_unseen_failure(request: web.Request, write: asyncio.Task[View]) -> None:
    if not write.cancelled() and (error := write.exception()):
        print(f"error: {request.path} failed: {_explain(request, error).message}", file=sys.stderr)


async def _add_headers(request: web.Request, response: web.StreamResponse) -> None:
    response.headers.update(HEADERS)
    is_file = isinstance(response, web.FileResponse)
    response.headers["Cache-Control"] = "no-cache" if is_file else "no-store"
