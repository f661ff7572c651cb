"""Has one key reconciled or recorded."""

import contextlib
import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from oarlock.errors import OarlockError
from oarlock.keys import Key, Object
from oarlock.v1 import controller_pb2 as pb
from oarlock.v1.gateway_pb2 import InspectRequest, InspectResponse, TriggerRequest, TriggerResponse
from oarlock_cli.client.object_names import resolve_key
from oarlock_cli.client.session import Session
from oarlock_cli.errors import AccessDenied, NoAnswer

_CLUSTER_BOOST = re.compile(r"clusterstartupcpuboosts?(\..+)?", re.IGNORECASE)


class Reconciled(NamedTuple):
    result: pb.ReconcileResponse
    before: Mapping[str, Object]
    """By key, the objects that a dry run would change."""


async def trigger(
    session: Session, controller: str, typed_key: str, *, dry_run: bool
) -> Reconciled:
    key = await _key_for_gateway(session, typed_key)
    request = TriggerRequest(controller=controller, key=key, dry_run=dry_run)
    result = (await session.ask_gateway(request, TriggerResponse)).result
    before = await _current_objects(session, result.actions) if result.dry_run else {}
    return Reconciled(result, before)


async def record(session: Session, controller: str, typed_key: str) -> Reconciled:
    """Asks the service itself, which must know the caller to tell what they may read."""
    key = await _key_for_gateway(session, typed_key)
    # With `dry_run`, a service that ignores `record` still writes nothing.
    request = pb.ReconcileRequest(key=key, dry_run=True, record=True)
    replica = await _last_replica(session, controller, key)
    result = await session.ask_service(controller, request, pb.ReconcileResponse, prefer=replica)
    if not result.HasField("recording"):
        raise OarlockError(
            f"{controller} made a dry run and sent no recording: it was built on an earlier "
            "release of the SDK, or without it"
        )
    return Reconciled(result, await _current_objects(session, result.actions))


async def _last_replica(session: Session, controller: str, key: str) -> str:
    """The one that ran the key last, whose memory may play a part."""
    with contextlib.suppress(AccessDenied, NoAnswer):
        request = InspectRequest(controller=controller, key=key)
        runs = (await session.ask_gateway(request, InspectResponse)).runs
        return runs[0].replica if runs else ""
    return ""


async def _key_for_gateway(session: Session, text: str) -> str:
    """Two segments are the API's NAMESPACE/NAME, unless -n has given the namespace already, or the
    first is the kind ClusterStartupCPUBoost, which takes none.
    """
    namespace = session.options.namespace
    match text.split("/"):
        case [name]:
            return f"{await session.namespace()}/{name}"
        case [first, _] if namespace and first != namespace:
            return str(await resolve_key(session, [text]))
        case [first, _] if _CLUSTER_BOOST.fullmatch(first):
            return str(await resolve_key(session, [text]))
    return text


async def _current_objects(session: Session, actions: Sequence[pb.Action]) -> dict[str, Object]:
    """The objects that a dry run would change, as far as the user can read them."""
    found = {}
    for key in dict.fromkeys(each.object for each in actions if each.verb in ("patch", "apply")):
        with contextlib.suppress(OarlockError):
            kube = await session.kube()
            if obj := await kube.get(Key.parse(key)):
                found[key] = obj
    return found
