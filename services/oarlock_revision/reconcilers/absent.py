"""The end of a reconcile whose object is gone, or going."""

from oarlock import Context, Done, Object


def done_without(ctx: Context, obj: Object | None) -> Done:
    return Done(f"{ctx.key.name} {'is being deleted' if obj else 'does not exist'}")
