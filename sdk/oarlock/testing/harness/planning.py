"""A plan for one controller: its planned runs on a copy of the store, until nothing changes."""

from collections import Counter
from collections.abc import Iterable

import msgspec

from oarlock.keys import Key, Object
from oarlock.kube import Kube
from oarlock.offline.garbage import collect_garbage
from oarlock.offline.store import Store
from oarlock.offline.transport import MemoryTransport
from oarlock.testing.harness.given import put
from oarlock.testing.harness.instance import Instance
from oarlock.testing.harness.observed import without
from oarlock.testing.harness.results import Forecast, NotSettled
from oarlock.v1.controller_pb2 import Action


async def forecast(
    instance: Instance, store: Store, applied: Iterable[Object], deleted: Iterable[Key], limit: int
) -> Forecast:
    overlay = store.copy()
    queue = instance.queue.for_plan(overlay)
    overlay.listeners.append(queue.notice)
    for obj in applied:
        put(overlay, obj)
    for key in deleted:
        overlay.delete(key)
    collect_garbage(overlay)

    kube = Kube(MemoryTransport(overlay), instance.kube.manager)
    result, counts = Forecast(), Counter[Key]()
    # A controller can also run for ever by making a new key each time.
    most_keys = limit * (1 + len(overlay.objects))
    while queue.due:
        key = next(iter(queue.due))
        counts[key] += 1
        if counts[key] > limit or len(counts) > most_keys:
            raise NotSettled(f"the plan has not settled after {len(result.runs)} runs, at {key}")
        queue.begin(key)
        run, actions = await instance.run_planned(key, overlay, queue)
        queue.finish(run, ())
        queue.due.pop(key, None)  # a plan follows no timer and no retry
        for action in actions:
            await _take(kube, action)
        collect_garbage(overlay)
        result.runs.append(run)
    result.objects = {key: without(obj, "managedFields") for key, obj in overlay.objects.items()}
    return result


async def _take(kube: Kube, action: Action) -> None:
    """Without its guards, since a dry run cannot know the version that its last write left."""
    if action.verb != "delete" and not action.patch:  # a Secret's data never leaves the service
        return
    body = without(msgspec.json.decode(action.patch or "{}"), "uid", "resourceVersion")
    if action.verb == "create":
        await kube.create(body)
        return
    key = Key.parse(action.object)
    if action.verb == "delete":
        await kube.delete(key, propagation=action.propagation or "Background")
    elif action.verb == "apply":
        await kube.patch(key, body, type="apply")
    elif action.patch_type == "strategic":
        await kube.patch(key, body, type="strategic", subresource=action.subresource)
    else:
        await kube.patch(key, body, subresource=action.subresource)
