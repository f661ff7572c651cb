"""A controller that uses every form which the SDK has since deprecated."""

from oarlock.logs import log

from oarlock import Context, Controller, Done, Root
from oarlock.fields import dig
from oarlock.keys import CONFIG_MAP, Key

COPY_TO = ("metadata", "annotations", "example.com/copy-to")


class Copier(Controller):
    name = "copier"
    main_kind = CONFIG_MAP
    roots = (Root(CONFIG_MAP, having=COPY_TO, fields=[COPY_TO, "data"]),)

    def may_read(self, kind):
        return False

    async def rival(self):
        marker = Key(self.settings.system_namespace, CONFIG_MAP, "another-copier")
        return "another copier runs" if await self.service.kube.get(marker) else ""

    async def reconcile(self, ctx):
        if source := await ctx.object():
            key = ctx.key._replace(name=dig(source, *COPY_TO))
            if ctx.dispatched:
                other = Context(self.service, key, caller="copier", dry_run=ctx.dry_run)
            else:
                other = await self.service.context(key, dry_run=ctx.dry_run, read_object=False)
            metadata = {"namespace": key.namespace, "name": key.name}
            await other.apply({**source, "metadata": metadata}, reason="copy")
            log.info("copied", writes=self.service.writer.count, rival=self.service.rival)
        return Done("dispatched" if ctx.dispatched else "called directly")
