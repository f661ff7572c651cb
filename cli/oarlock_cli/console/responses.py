"""Turns a view or a problem into an HTTP response."""

from collections.abc import Mapping
from http import HTTPStatus

from aiohttp import web

from oarlock.keys import is_namespace
from oarlock_cli.client import hints
from oarlock_cli.client.session import Session
from oarlock_cli.console import rendering
from oarlock_cli.console.problems import Problem
from oarlock_cli.console.visit import REFRESH_SECONDS, View

_SCRIPT_HEADER = "Oarlock-Script"
_PROBLEM_HEADER = "Oarlock-Problem"


class Responses:
    def __init__(self, session: Session) -> None:
        self._session = session
        self._templates = rendering.environment()

    def view(
        self, request: web.Request, view: View, problem: Problem | None = None
    ) -> web.Response:
        """With a problem, `view` is what explains it."""
        namespace = request.query.get("namespace", "")
        is_live = request.method != "POST" and not request.path.startswith("/actions/")
        values = {
            "title": view.title,
            "path": request.path,
            "query": dict(request.query),
            "namespace": namespace if is_namespace(namespace) else "",
            "cluster": self._session.context or self._session.options.gateway or "",
            "refresh_seconds": view.refresh_seconds if is_live else 0,
            "error": problem.message if problem else "",
            **view.values,
        }
        return self._html(request, view.template, values, problem)

    def problem(self, request: web.Request, problem: Problem) -> web.Response:
        values = {"problem": problem, "doctor": hints.oarlock(self._session.options, "doctor")}
        seconds = REFRESH_SECONDS if problem.may_pass else 0
        return self.view(request, View("problem.html", problem.title, values, seconds), problem)

    def refusal(self, request: web.Request, problem: Problem) -> web.Response:
        """For a stranger, so it says nothing of the cluster."""
        return self._html(request, "refusal.html", {"problem": problem}, problem)

    def _html(
        self,
        request: web.Request,
        template: str,
        values: Mapping[str, object],
        problem: Problem | None,
    ) -> web.Response:
        html = self._templates.get_template(template).render(values)
        # JSON from the cluster can hold half of a surrogate pair.
        body = html.encode(errors="replace")
        response = web.Response(body=body, content_type="text/html", charset="utf-8")
        if problem:
            response.headers[_PROBLEM_HEADER] = str(problem.status.value)
            # A browser logs each failed fetch as an error, and the script expects some to fail.
            is_script = _SCRIPT_HEADER in request.headers
            response.set_status(HTTPStatus.OK if is_script else problem.status)
        return response
