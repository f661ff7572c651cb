"""Each type of patch, as the API server in memory takes it."""

from oarlock.fields import dig
from oarlock.keys import Key, Object
from oarlock.objects import merge
from oarlock.offline.kinds import Served
from oarlock.offline.merging import Manager, Shape, merged
from oarlock.offline.refusals import NotImitated, refusal
from oarlock.offline.store import Store


def patch(store: Store, key: Key, body: Object, how: str, manager: Manager) -> Object:
    """`how` is `merge`, `strategic-merge` or `apply`. The manager names the subresource."""
    served, is_scale = store.served(key.kind), manager.subresource == "scale"
    match how:
        case "merge" if is_scale:
            return _patch_scale(store, key, body, served, manager)
        case "merge":
            return store.update(key, merge(store.get(key), body), manager)
        case "strategic-merge" if not served.built_in:
            raise refusal(415, "UnsupportedMediaType", "a custom kind takes no strategic patch")
        case "strategic-merge" if not is_scale:
            wanted = merged(store.get(key), body, Shape.of(served), new_first=True)
            return store.update(key, wanted, manager)
        case "apply" if not is_scale:
            return store.apply(key, body, manager._replace(operation="Apply"))
    raise NotImitated(f"a {how} patch of {key}{'/scale' * is_scale}")


def _patch_scale(store: Store, key: Key, body: Object, served: Served, manager: Manager) -> Object:
    old = store.get(key)
    scale = merge(scale_of(old, served), body)
    change = dig(scale, "spec", "replicas", default=0)
    for name in reversed(served.replicas):
        change = {name: change}
    wanted = merge(old, {**change, "metadata": scale["metadata"]})
    return scale_of(store.update(key, wanted, manager), served)


def scale_of(obj: Object, served: Served) -> Object:
    names = ("name", "namespace", "uid", "resourceVersion")
    return {
        "apiVersion": "autoscaling/v1",
        "kind": "Scale",
        "metadata": {name: value for name, value in obj["metadata"].items() if name in names},
        "spec": {"replicas": dig(obj, *served.replicas, default=1)},
        "status": {"replicas": dig(obj, "status", "replicas", default=0)},
    }
