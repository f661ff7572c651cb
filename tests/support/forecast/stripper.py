"""A controller that undoes what the manual's Reloader does."""

from oarlock import Controller, Root, ServiceSettings
from oarlock.fields import dig
from oarlock.keys import DEPLOYMENT

WANTED = "example.com/strip"
CHECKSUM = "example.com/checksum"


class Stripper(Controller[ServiceSettings]):
    name = "stripper"
    main_kind = DEPLOYMENT
    roots = (Root(DEPLOYMENT, having=("metadata", "annotations", WANTED)),)

    async def reconcile(self, ctx):
        deployment = await ctx.object()
        if dig(deployment, "spec", "template", "metadata", "annotations", CHECKSUM):
            template = {"metadata": {"annotations": {CHECKSUM: None}}}
            await ctx.patch(deployment, {"spec": {"template": template}}, reason="it is unwanted")
