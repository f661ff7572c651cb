"""A plan for one controller: its planned runs on a copy of the store, until nothing changes."""

from collections import Counter
from collections.abc import Iterable

from oarlock.keys import SECRET, Key, Object
from oarlock.offline.actions import key_of, take_action
from oarlock.offline.garbage import collect_garbage
from oarlock.offline.store import Store
from oarlock.testing.harness.given import put
from oarlock.testing.harness.instance import Instance
from oarlock.testing.harness.observed import without
from oarlock.testing.harness.results import Forecast, NotSettled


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

    result, counts = Forecast(), Counter[Key]()
    # A controller can also run for ever by making a new key each time.
    most_keys = limit * (1 + len(overlay.objects))
    while queue.due:
        key = next(iter(queue.due))
        if key not in overlay.objects and instance.is_only_for_plans(key):
            del queue.due[key]
            continue
        counts[key] += 1
        if counts[key] > limit or len(counts) > most_keys:
            raise NotSettled(f"the plan has not settled after {len(result.runs)} runs, at {key}")
        queue.begin(key)
        run, actions = await instance.run_planned(key, overlay, queue)
        queue.finish(run, ())
        queue.due.pop(key, None)  # a plan follows no timer and no retry
        for action in actions:
            written = key_of(action)
            if written.kind != SECRET:  # whose data never leaves the service
                take_action(overlay, written, action, instance.kube.manager)
        collect_garbage(overlay)
        result.runs.append(run)
    result.objects = {key: without(obj, "managedFields") for key, obj in overlay.objects.items()}
    return result
