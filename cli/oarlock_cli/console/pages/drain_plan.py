"""What a drain would do. It is forecast when the page is opened, and never on a timer."""

from oarlock import times
from oarlock.errors import InvalidInput
from oarlock.v1.transition_pb2 import PlanDrainRequest
from oarlock_cli.client import hints
from oarlock_cli.console.problems import Problem
from oarlock_cli.console.visit import View, Visit
from oarlock_cli.facts.drains.waits import plain_reason
from oarlock_cli.plan.drain.forecast import forecast_drain
from oarlock_cli.plan.drain.outline import NEEDS_FLAGS, outline_of


async def show(visit: Visit) -> View:
    node, selector = visit.text("node"), visit.text("selector").strip()
    if bool(node) == bool(selector):
        raise InvalidInput("say which nodes to drain: give either `node` or `selector`")
    new_nodes, full = (bool(visit.choice(name, ("", "yes"))) for name in ("new-nodes", "full"))
    request = PlanDrainRequest(
        nodes=[node] if node else [],
        node_selector=selector,
        namespace=visit.namespace,
        new_nodes=new_nodes,
    )
    # An error page would try again by itself, and each try would be a forecast.
    options = visit.session.options
    plan = await visit.attempt(forecast_drain(visit.session, request), options.timeout_seconds)
    words = [node] if node else ["-l", selector]
    words += [*hints.namespace_flag(visit.namespace), *(["--new-nodes"] if new_nodes else [])]
    values = {
        "subject": node or selector,
        "outline": plan if isinstance(plan, Problem) else outline_of(request, plan, full=full),
        "new_nodes": new_nodes,
        "full": full,
        "made_at": times.now(),
        "command": hints.oarlock(options, "plan", "drain", *words, *(["--full"] if full else [])),
        "plain_reason": plain_reason,
        "NEEDS_FLAGS": NEEDS_FLAGS,
    }
    return View("drains/plan.html", f"Drain of {node or selector}", values, refresh_seconds=0)
