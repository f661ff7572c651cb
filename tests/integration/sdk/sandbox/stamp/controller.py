"""A controller that is none of the five, for testing the sandbox."""

from oarlock import Controller, Root, ServiceSettings
from oarlock.admission import Allow, Webhook
from oarlock.keys import CONFIG_MAP


class StampSettings(ServiceSettings):
    stamp: str = "default"


class Stamp(Controller[StampSettings]):
    name = "stamp"
    main_kind = CONFIG_MAP
    settings_type = StampSettings
    roots = (Root(CONFIG_MAP),)

    async def reconcile(self, ctx):
        found = await ctx.object()
        if found and found.get("data", {}).get("stamp") == "wanted":
            await ctx.patch(found, {"data": {"stamp": self.settings.stamp}}, reason="stamp it")

    def webhooks(self):
        async def greet(review):
            return Allow(warnings=[f'hello, "{review.name}"'])

        return [Webhook("/greet", greet)]
