"""`oarlock timeline`."""

from typing import Annotated

import typer

from oarlock_cli.options import ClientOptions, Since, Until, Utc, with_client_options

EXAMPLES = (
    "oarlock timeline deploy/checkout -n shop --since 12h",
    "oarlock timeline node/node-1 --since 22:00 --until 02:30",
    "oarlock timeline web-1 -n demo",
)


@with_client_options
def timeline(
    options: ClientOptions,
    words: Annotated[
        list[str],
        typer.Argument(
            metavar="KIND/NAME|POD", help="A workload or a node as kubectl spells it, or a pod."
        ),
    ],
    since: Since = "",
    until: Until = "",
    utc: Utc = False,
    uid: Annotated[
        str, typer.Option("--uid", metavar="UID", help="An earlier pod that had this name.")
    ] = "",
) -> None:
    """Tell what happened to a workload, a node or a pod, also after its deletion."""
    from oarlock_cli.explain.timeline import report
    from oarlock_cli.output.local_time import LocalTime
    from oarlock_cli.runner import run_once

    times = LocalTime.current(utc=utc)
    period = times.period(since, until)
    run_once(options, lambda session: report(session, words, uid, period, times))
