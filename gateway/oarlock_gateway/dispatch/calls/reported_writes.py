"""The writes of replicas that keep no journal, taken from the actions in their responses."""

import contextlib

import msgspec

from oarlock.errors import InvalidInput, one_line
from oarlock.fields import dig
from oarlock.journal.entries import Written
from oarlock.journal.journal import Journal
from oarlock.keys import Key, Object
from oarlock.v1.controller_pb2 import Action, ReconcileRequest, ReconcileResponse
from oarlock_gateway.cache.cache import Cache

_LONGEST_WORD = 64


class ReportedWrites:
    def __init__(self) -> None:
        self.journal = Journal("")
        """It lasts for one term as the leader."""

    def end_term(self) -> None:
        self.journal.end()
        self.journal = Journal("")

    def add(
        self, controller: str, request: ReconcileRequest, response: ReconcileResponse, cache: Cache
    ) -> None:
        if response.dry_run or not response.actions:
            return
        own_object = _decoded(request.dispatch.object)
        for action in response.actions:
            with contextlib.suppress(InvalidInput):
                target, sent = Key.parse(action.object), _decoded(action.patch)
                known = _as_far_as_known(target, action, sent, cache)
                write = Written(
                    controller=controller,
                    key=request.key,
                    verb=one_line(action.verb, _LONGEST_WORD),
                    target=target,
                    subresource=one_line(action.subresource, _LONGEST_WORD),
                    reason=action.reason,
                    trace_id=one_line(response.trace_id, _LONGEST_WORD),
                    sent=sent,
                    before=None,
                    stored=known,
                    subject=known,
                    own_object=own_object,
                )
                self.journal.add(write)


def _as_far_as_known(target: Key, action: Action, sent: Object, cache: Cache) -> Object:
    """The cache may or may not have the write yet, so it cannot tell what the write changed."""
    watch = cache.existing(target.kind)
    entry = watch.store.get(target.namespace, target.name) if watch else None
    known = _decoded(entry.json) if entry and action.verb != "create" else sent
    version = one_line(known.get("apiVersion", ""), _LONGEST_WORD).rpartition("/")[2]
    metadata = {
        "namespace": target.namespace,
        "uid": one_line(action.uid, _LONGEST_WORD) or (entry.uid if entry else ""),
        "resourceVersion": action.resource_version,
        "ownerReferences": dig(known, "metadata", "ownerReferences"),
    }
    api_version = f"{target.kind.group}/{version}" if target.kind.group else "v1"
    return {**known, "apiVersion": api_version, "metadata": metadata}


def _decoded(text: str | bytes) -> Object:
    try:
        return msgspec.json.decode(text, type=dict)
    except (ValueError, msgspec.DecodeError, RecursionError):
        return {}
