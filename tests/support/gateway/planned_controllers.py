"""Small controllers for tests of plans."""

from oarlock import Root, Selector
from oarlock.fields import dig
from oarlock.keys import CONFIG_MAP
from tests.support.gateway.planning import THING, controller, obj


def thing(name, namespace="a", metadata=None, **spec):
    return obj(THING, name, namespace, metadata, spec=spec)


def config(name, value="", namespace="a", metadata=None, **data):
    return obj(CONFIG_MAP, name, namespace, metadata, data={"value": value, **data})


async def copy(ctx):
    """Puts in a Thing's status its own value, a ConfigMap's, or the names that a query finds."""
    if not (own := await ctx.object()):
        return
    spec, value = own["spec"], own["spec"].get("value", "")
    if "source" in spec:
        found = await ctx.get(CONFIG_MAP, spec["source"], fields=["data.value"])
        value = dig(found, "data", "value", default="absent")
    if "selector" in spec or "where" in spec:
        selector = Selector.parse(spec.get("selector", ""))
        where = ("data.value", spec["where"]) if "where" in spec else None
        found = await ctx.list(CONFIG_MAP, selector=selector, where=where)
        value = ",".join(each["metadata"]["name"] for each in found)
    await ctx.set_status(own, {"value": value}, reason="copy the value")


async def make_child(ctx):
    if (own := await ctx.object()) and "child" in own["spec"]:
        await ctx.ensure(config(own["spec"]["child"], own["spec"].get("value", "")))


def setter(name, value_after):
    """It keeps `spec.n` of every Thing at `value_after(n)`."""

    async def reconcile(ctx):
        own = await ctx.object()
        if "n" in own["spec"] and (wanted := value_after(own["spec"]["n"])) != own["spec"]["n"]:
            await ctx.patch(own, {"spec": {"n": wanted}}, reason="set n")

    return controller(name, reconcile)


COPIER = controller("copier", copy, Root(THING, fields=["spec"]))
PARENT = controller("parent", make_child, Root(THING, fields=["spec"]))
