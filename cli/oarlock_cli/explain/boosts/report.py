"""Asks cpu-boost for the boosts that the user means."""

import contextlib

from oarlock.errors import suggestion
from oarlock.v1 import boosts_pb2 as pb
from oarlock_cli.client import hints
from oarlock_cli.client.session import Session
from oarlock_cli.errors import AccessDenied, DoesNotExist
from oarlock_cli.explain.boosts.drawing import draw
from oarlock_cli.output.report import Report, as_json

_CONTROLLER = "cpu-boost"


async def report(session: Session, name: str, *, all_namespaces: bool) -> Report:
    namespace = "" if all_namespaces else await session.namespace()
    found = await list_boosts(session, namespace, name)
    if name and not any(boost.namespace or boost.workloads for boost in found.boosts):
        elsewhere = await _list_elsewhere(session, namespace, name)
        cluster_wide = [boost for boost in elsewhere if not boost.namespace]
        # Whoever names a cluster boost and no namespace does not mean the context's.
        if cluster_wide and not session.options.namespace:
            namespace = ""
            del found.boosts[:]
            found.boosts.extend(cluster_wide)
        elif not found.boosts:
            raise await _not_found(session, namespace, name, exists_elsewhere=bool(elsewhere))
    return Report(as_json(found), draw(found, namespace, session.options, in_full=bool(name)))


async def list_boosts(session: Session, namespace: str, name: str = "") -> pb.ListBoostsResponse:
    """All of its pages, as one response. An empty namespace means all."""
    request = pb.ListBoostsRequest(namespace=namespace, name=name)
    found = await session.ask_service(_CONTROLLER, request, pb.ListBoostsResponse)
    while found.next_page_token:
        request.page_token = found.next_page_token
        more = await session.ask_service(_CONTROLLER, request, pb.ListBoostsResponse)
        found.boosts.extend(more.boosts)
        found.next_page_token = more.next_page_token
    return found


async def _list_elsewhere(session: Session, namespace: str, name: str) -> list[pb.BoostReport]:
    if namespace:
        with contextlib.suppress(AccessDenied):
            return list((await list_boosts(session, "", name)).boosts)
    return []


async def _not_found(
    session: Session, namespace: str, name: str, *, exists_elsewhere: bool
) -> DoesNotExist:
    problem = f"there is no boost {name[:80]!r} {f'for {namespace}' if namespace else 'anywhere'}"
    if exists_elsewhere:
        command = hints.oarlock(session.options, "boosts", name, "-A")
        return DoesNotExist(f"{problem}, but there is one elsewhere: see `{command}`")
    others = await list_boosts(session, namespace)
    close = suggestion(name.rpartition("/")[2], {boost.name for boost in others.boosts})
    return DoesNotExist("; ".join([problem + close, *others.notes]))
