"""`oarlock approve`."""

from typing import Annotated

import typer

from oarlock.errors import InvalidInput
from oarlock_cli.options import ClientOptions, with_client_options

EXAMPLES = (
    "oarlock approve -n shop",
    "oarlock approve cart-6d9-x2k -n shop --reason CHG-41",
)


@with_client_options
def approve(
    options: ClientOptions,
    pod: Annotated[
        str | None,
        typer.Argument(metavar="[POD]", help="Leave it out to list the pods that wait."),
    ] = None,
    policy: Annotated[
        str, typer.Option(metavar="NAME", help="Needed only if several policies ask.")
    ] = "",
    reason: Annotated[str, typer.Option(metavar="TEXT", help="Why, for the record.")] = "",
    uid: Annotated[
        str, typer.Option("--uid", metavar="UID", help="Fail unless the pod has this UID.")
    ] = "",
    everywhere: Annotated[
        bool, typer.Option("--all-namespaces", "-A", help="List those of every namespace.")
    ] = False,
) -> None:
    """Approve the disruption of one pod, where a DisruptionPolicy asks for that."""
    from oarlock_cli.control import approval_report
    from oarlock_cli.runner import run_once

    if everywhere and (pod is not None or options.namespace):
        raise InvalidInput("-A lists the pods that wait: it takes neither a pod nor -n")
    if pod is not None:
        run_once(
            options, lambda session: approval_report.approve(session, pod, policy, reason, uid)
        )
    elif reason or uid:
        raise InvalidInput("--reason and --uid need a pod to approve")
    else:
        run_once(options, lambda session: approval_report.list_waiting(session, policy, everywhere))
