"""A controller that does whatever a Widget's spec tells it, for tests of the runtime."""

import asyncio
import os
import time
from datetime import timedelta
from pathlib import Path

from oarlock import Controller, Done, Kind, Retry, Root, Selector, ServiceSettings, Terminal
from oarlock.fields import dig
from oarlock.keys import CONFIG_MAP

WIDGET = Kind("Widget", "test.oarlock.dev", "v1")


class PuppetSettings(ServiceSettings):
    journal: Path | None = None
    """Gets a line when a reconcile begins and when it ends."""
    suffix: str = ""
    """Added to every value written."""


class Puppet(Controller):
    name = "puppet"
    main_kind = WIDGET
    settings_type = PuppetSettings
    retry_limit = int(os.getenv("PUPPET_RETRY_LIMIT", "0"))
    roots = (Root(WIDGET, fields=["spec", "status"]),)

    async def reconcile(self, ctx):
        self._note("begin", ctx)
        try:
            widget = await ctx.object()
            return await self._obey(ctx, widget, widget.get("spec", {})) if widget else None
        finally:
            self._note("end", ctx)

    async def _obey(self, ctx, widget, spec):
        value = spec.get("value", "")
        if source := spec.get("source"):
            found = await ctx.get(CONFIG_MAP, source, fields=["data.value"])
            value = dig(found, "data", "value", default="absent")
        if kind := spec.get("count"):
            selector = Selector.parse(spec.get("selector", ""))
            value = str(len(await ctx.list(Kind.parse(kind), selector=selector, optional=True)))
        await asyncio.gather(*(ctx.get(CONFIG_MAP, f"c{n}") for n in range(spec.get("reads", 0))))
        await asyncio.sleep(spec.get("work", 0))
        if failure := spec.get("fail"):
            raise {"retry": Retry, "terminal": Terminal, "crash": KeyError}[failure](
                value or "told to"
            )
        if (child := spec.get("create")) and not await ctx.get(CONFIG_MAP, child):
            metadata = {"namespace": ctx.key.namespace, "name": child}
            wanted = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata}
            await ctx.create(wanted, reason="make the child")
        if doomed := spec.get("delete") and await ctx.get(CONFIG_MAP, spec["delete"]):
            await ctx.delete(doomed, reason="remove the child")
        if message := spec.get("event"):
            ctx.event(widget, "Told", message)
        if spec.get("restless"):
            value = str(time.time_ns())
        if not spec.get("idle"):
            status = {"value": value + self.settings.suffix}
            await ctx.set_status(widget, status, reason="copy the value")
        return Done(requeue_after=timedelta(seconds=spec["again"]) if "again" in spec else None)

    def _note(self, what, ctx):
        if self.settings.journal and ctx.dispatched:
            with self.settings.journal.open("a") as journal:
                journal.write(f"{what} {ctx.key} {os.getpid()} {time.time()}\n")
