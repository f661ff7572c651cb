"""A controller like pod-reader, which also prints when each reconcile saw which change."""

import time

from oarlock import Context, Done
from oarlock.keys import POD
from oarlock.objects import labels
from tests.bench.programs.pod_reader import PodReader


class StampReader(PodReader):
    name = "stamp-reader"

    async def reconcile(self, ctx: Context) -> Done:
        pods = await ctx.list(POD, selector={"app": ctx.key.name}, fields=["metadata.labels"])
        stamp = max((int(labels(pod)["stamp"]) for pod in pods), default=0)
        print(f"saw {ctx.key.name} {len(pods)} {stamp} {time.monotonic()}", flush=True)
        return Done()
