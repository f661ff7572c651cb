"""The mailer, as an author might change it."""

from oarlock import Done
from oarlock.keys import CONFIG_MAP, POD
from tests.support.recording.mailer import Mailer


class Louder(Mailer):
    def text(self, names):
        print("shouting")
        return super().text(names) + "!"


class Reworded(Mailer):
    async def greet(self, ctx, own):
        done = await super().greet(ctx, own)
        return Done("in other words", done.requeue_after)


class Idle(Mailer):
    async def greet(self, ctx, own):
        return Done(requeue_after=self.settings.interval)


class Narrower(Mailer):
    async def greet(self, ctx, own):
        assert await ctx.get(CONFIG_MAP, "ada", fields=["data"])
        return await super().greet(ctx, own)


class Curious(Mailer):
    async def greet(self, ctx, own):
        try:
            await ctx.get(POD, "postman", optional=True)
        except Exception:
            return Done("taken for a failure")
        return Done("taken for absent")


class Direct(Mailer):
    async def greet(self, ctx, own):
        await self.service.kube.list(POD)


class Broken(Mailer):
    def text(self, names):
        return {}["salutation"]


class Stopping(Mailer):
    def text(self, names):
        breakpoint()
        return super().text(names)


class Starting(Mailer):
    async def start(self):
        self.comma = ", "

    def text(self, names):
        return f"Hello{self.comma}{names}"
