"""A controller whose keys each depend on the pods of one app, and which writes nothing."""

from oarlock import Context, Controller, Done, Reads, Root
from oarlock.keys import CONFIG_MAP, POD
from oarlock.objects import labels


class PodReader(Controller):
    name = "pod-reader"
    main_kind = CONFIG_MAP
    roots = (Root(CONFIG_MAP, selector="reader"),)
    reads = (Reads(POD),)

    async def reconcile(self, ctx: Context) -> Done:
        pods = await ctx.list(POD, selector={"app": ctx.key.name}, fields=["metadata.labels"])
        return Done(max((labels(pod).get("stamp", "") for pod in pods), default=""))
