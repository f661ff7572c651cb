"""Draws what the observer says of its routes file."""

from oarlock.v1.controller_pb2 import StatusRequest, StatusResponse
from oarlock_cli.client import hints
from oarlock_cli.client.session import Session
from oarlock_cli.errors import AccessDenied
from oarlock_cli.output.page import BAD, GOOD, Page
from oarlock_cli.output.report import Report


async def report(session: Session) -> Report:
    details = (await session.ask_service("observer", StatusRequest(), StatusResponse)).details
    if not details:
        raise AccessDenied("routes serve all namespaces: ask for the role oarlock-viewer in all")
    state, loaded, digest = (details.get(f"routes.{key}") for key in ("state", "loaded", "sha256"))
    faults = [details[key] for key in sorted(details) if key.startswith("routes.fault.")]
    data = {"state": state or "none", "loaded": loaded, "sha256": digest, "faults": faults}
    page = Page()
    if not state:
        return Report(data, page.line("The observer has no routes file, and delivers nothing."))
    page.line(f"In force since {loaded}: the file with the SHA-256 {digest}")
    if not faults:
        page.line(("That is the file which the observer has now.", GOOD))
        page.command("Next", hints.oarlock(session.options, "receivers"))
        return Report(data, page)
    page.line(("A newer one was refused, and may stop a restart:", BAD)).blank()
    for fault in faults:
        page.unwrapped(fault)
    page.blank().command("Check your copy with", "oarlock routes check FILE")
    return Report(data, page, failed=True)
