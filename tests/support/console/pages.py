"""An address for every page of the console, in a sandbox that has the examples."""

import html
import re
from pathlib import Path

from oarlock.sandbox.options import EXAMPLES_NAMESPACE
from oarlock.testing import eventually
from oarlock_cli import console
from oarlock_cli.console.addresses import url
from oarlock_cli.console.routes import PAGES

STATIC = Path(console.__file__).with_name("static")

_WEB = {"kind": "Deployment.apps", "namespace": EXAMPLES_NAMESPACE, "name": "web"}
_QUERIES = {
    "/search": {"q": "web"},
    "/object": _WEB,
    "/history": _WEB,
    "/drains/plan": {"node": "node-1"},
    "/releases/service": {"namespace": EXAMPLES_NAMESPACE, "name": "hello"},
}


def every_page(sandbox):
    """By path, once the examples are there."""
    key = f"{EXAMPLES_NAMESPACE}/Deployment.apps/web"
    run = eventually(lambda: sandbox.inspect("hpa-marker", key).runs[0])
    queries = {
        **_QUERIES,
        "/trace": {"id": run.result.trace_id, "controller": "hpa-marker", "key": key},
    }
    return {path: url(path, queries.get(path)) for path in PAGES}


def static_files():
    return [f"/static/{file.relative_to(STATIC)}" for file in STATIC.rglob("*.*")]


def text_of(page):
    """The words of a page's <main>, on one line."""
    main = page.partition("<main")[2].partition(">")[2].partition("</main>")[0]
    return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", main)).split())
