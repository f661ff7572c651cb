"""The check before a write that depends on another object, whose cached copy may be old."""

from oarlock import Context, Object, Retry, dig


async def require_current(ctx: Context, *objects: Object) -> None:
    for obj in objects:
        version = dig(await ctx.confirm(obj), "metadata", "resourceVersion")
        if version != obj["metadata"]["resourceVersion"]:
            raise changed(obj)


def changed(obj: Object) -> Retry:
    what = f"the {obj['kind']} {obj['metadata']['name']}"
    return Retry(f"{what} has changed since the gateway last saw it")
