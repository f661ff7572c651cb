"""An extra controller with a setting, a webhook and something to undo."""

from oarlock import Allow, Controller, Deny, Root, ServiceSettings, Webhook
from oarlock.keys import CONFIG_MAP


class KeeperSettings(ServiceSettings):
    finalizer: str = "example.com/default"


class Keeper(Controller[KeeperSettings]):
    name = "keeper"
    main_kind = CONFIG_MAP
    settings_type = KeeperSettings
    roots = (Root(CONFIG_MAP, selector="kept"),)

    async def reconcile(self, ctx):
        if found := await ctx.object():
            await ctx.add_finalizer(found, self.settings.finalizer)

    async def cleanup(self, ctx):
        if found := await ctx.object():
            await ctx.remove_finalizer(found, self.settings.finalizer)

    def webhooks(self):
        async def validate(review):
            return Allow() if review.object.get("data") else Deny("there is nothing to keep")

        return [Webhook("/validate", validate)]
