"""The actions of a dry run, carried out on the API server in memory."""

import msgspec

from oarlock.keys import Key, Object
from oarlock.objects import merge
from oarlock.offline import patches
from oarlock.offline.merging import Manager
from oarlock.offline.refusals import NotImitated
from oarlock.offline.store import Store
from oarlock.v1.controller_pb2 import Action


def take_action(store: Store, key: Key, action: Action, manager: str) -> None:
    """`key` is that of its object, with no namespace if the kind has none."""
    body = unguarded(msgspec.json.decode(action.patch or "{}", type=dict))
    if action.verb in ("create", "apply"):
        body |= {"apiVersion": store.served(key.kind).resource.api_version, "kind": key.kind.name}
        body["metadata"] |= {"namespace": key.namespace, "name": key.name}
    writer = Manager(manager, "Update", action.subresource)
    match action.verb, action.subresource:
        case "create", "":
            store.create(body, writer)
        case "delete", "":
            store.delete(key, propagation=action.propagation or "Background")
        case "apply", "" | "status":
            patches.patch(store, key, body, "apply", writer)
        case "patch", "" | "status" | "scale" | "resize":
            how = "strategic-merge" if action.patch_type == "strategic" else action.patch_type
            patches.patch(store, key, body, how or "merge", writer)
        case _:
            raise NotImitated(f"{action.verb} {action.subresource}".strip())


def key_of(action: Action) -> Key:
    """Of its object. It has no name if the server is to generate one."""
    if action.verb == "create" and action.object.endswith("/"):
        return Key.parse(f"{action.object}x")._replace(name="")
    return Key.parse(action.object)


def unguarded(body: Object) -> Object:
    """A dry run's second write to an object still bears the version from before its first."""
    result: Object = merge(body, {"metadata": {"uid": None, "resourceVersion": None}})
    return result
