"""A controller with a typed kind, children, a finalizer, a reference and a timer."""

from datetime import datetime
from typing import Literal

from pydantic import Field

from oarlock import (
    Condition,
    Controller,
    Done,
    Kind,
    Model,
    Resource,
    Root,
    ServiceSettings,
    Status,
    Terminal,
)
from oarlock.keys import CONFIG_MAP
from tests.support.harness.objects import config_map

FINALIZER = "example.com/directory"


class ShopSpec(Model):
    shelves: list[str] = Field(default=["main"])
    prices: str = "prices"
    """The ConfigMap that every shelf copies."""
    size: Literal["small", "large"] = "small"
    closes: datetime | None = None


class ShopStatus(Status):
    shelves: int = 0


class Shop(Resource):
    KIND = Kind("Shop", "harness.example.com", "v1")

    spec: ShopSpec
    status: ShopStatus = ShopStatus()


def shop(name="corner", **spec):
    identity = {"apiVersion": "harness.example.com/v1", "kind": "Shop"}
    return {**identity, "metadata": {"name": name}, "spec": spec}


class ShopController(Controller[ServiceSettings]):
    """Gives a shop its shelves, and lists it in the ConfigMap `directory` while it exists."""

    name = "shop"
    main_kind = Shop.KIND
    roots = (Root(Shop.KIND),)
    resources = (Shop,)

    async def reconcile(self, ctx):
        shop = await ctx.object(Shop)
        if not shop:
            return Done("gone")
        if shop.terminating:
            await self._list(ctx, None)
            await ctx.remove_finalizer(shop, FINALIZER)
            return Done()
        shop = await ctx.add_finalizer(shop, FINALIZER)
        await self._list(ctx, shop.spec.size)

        prices = await ctx.get(CONFIG_MAP, shop.spec.prices, fields=["data"])
        if not prices:
            raise Terminal(f"there is no ConfigMap {shop.spec.prices}")
        closes = shop.spec.closes
        is_open = not closes or ctx.now < closes
        shelves = shop.spec.shelves if is_open else []
        for shelf in shelves:
            await ctx.ensure(config_map(f"{ctx.key.name}-{shelf}", prices["data"]))
        await ctx.prune(CONFIG_MAP)

        state = Condition.true("Open", "Stocked") if is_open else Condition.false("Open", "Closed")
        status = ShopStatus(shelves=len(shelves))
        await ctx.set_status(shop, status, conditions=[state], reason="count the shelves")
        return Done(requeue_after=closes - ctx.now if closes and is_open else None)

    async def _list(self, ctx, size):
        directory = await ctx.get(CONFIG_MAP, "directory")
        if directory and directory.get("data", {}).get(ctx.key.name) != size:
            await ctx.patch(directory, {"data": {ctx.key.name: size}}, reason="list the shop")
            ctx.event(directory, "Listed", f"{ctx.key.name} is {size or 'gone'}")
