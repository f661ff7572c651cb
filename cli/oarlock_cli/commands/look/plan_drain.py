"""`oarlock plan drain`."""

from typing import Annotated

import typer

from oarlock.errors import InvalidInput
from oarlock_cli.options import ClientOptions, PlanFormat, PlanOutput, with_client_options

EXAMPLES = (
    "oarlock plan drain node-1 node-2",
    "oarlock plan drain -l pool=old --new-nodes",
    "oarlock plan drain node-1 -n shop -o markdown",
)


@with_client_options
def drain(
    options: ClientOptions,
    nodes: Annotated[
        list[str] | None, typer.Argument(metavar="[NODE...]", help="The nodes to drain.")
    ] = None,
    selector: Annotated[
        str, typer.Option("--selector", "-l", metavar="SELECTOR", help="Choose nodes by label.")
    ] = "",
    pod_selector: Annotated[
        str, typer.Option(metavar="SELECTOR", help="Evict only the pods with these labels.")
    ] = "",
    new_nodes: Annotated[
        bool, typer.Option("--new-nodes", help="Assume that a new node replaces each drained one.")
    ] = False,
    full: Annotated[
        bool, typer.Option("--full", help="Show every pod and every wave, with nothing folded.")
    ] = False,
    output: PlanOutput = PlanFormat.TEXT,
) -> None:
    """See which pods of a drain would go at once, which would wait, and which would block it.

    It covers every namespace, or that of -n. It changes nothing, and exits with 1 if a pod would
    block the drain for good.
    """
    from oarlock.v1.transition_pb2 import PlanDrainRequest
    from oarlock_cli.plan.drain.report import plan_drain
    from oarlock_cli.runner import run_once

    if bool(nodes) == bool(selector.strip()):
        raise InvalidInput("say which nodes to drain: either by name, or with -l SELECTOR")
    request = PlanDrainRequest(
        nodes=[_name_of(node) for node in nodes or ()],
        node_selector=selector.strip(),
        pod_selector=pod_selector,
        namespace=options.namespace or "",
        new_nodes=new_nodes,
    )
    run_once(options, lambda session: plan_drain(session, request, full=full), output)


def _name_of(node: str) -> str:
    """`kubectl get nodes -o name` puts the kind in front."""
    kind, _, name = node.partition("/")
    return name if name and kind.lower() in ("node", "nodes", "no") else node
