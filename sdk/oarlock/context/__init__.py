"""How a reconcile reads and writes."""

from oarlock.context.children import ChildrenContext
from oarlock.context.protocols import LIVE_INPUTS, Fetch, Inputs, Reader, Write, Writer
from oarlock.context.remarks import Remark

__all__ = ["LIVE_INPUTS", "Context", "Fetch", "Inputs", "Reader", "Remark", "Write", "Writer"]


class Context(ChildrenContext):
    """One reconcile's access to the cluster. A running service gets one from `Service.context`.

    Dispatched by a gateway, reads come from its cache, and a change to what was read queues the
    key again, found or not. Called directly, they come from the API server. Reads that are awaited
    together, as with `asyncio.gather`, travel as one call.

    Writes are recorded as actions. In a dry run they are recorded and not sent, and return a guess
    at the result. No write is sent before the key's own object has been looked at, and if that
    is paused the run is dry.

    Most methods take a dict or a typed resource, and return the form that they were given.
    """
