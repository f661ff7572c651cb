"""`oarlock events`."""

from typing import Annotated

import typer

from oarlock_cli.options import ClientOptions, Since, Until, Utc, with_client_options

EXAMPLES = (
    "oarlock events -n shop --warnings --since 'yesterday 22:00'",
    "oarlock events -A --reason OOMKilled --since 7d",
    "oarlock events --for deploy/checkout -n shop --follow",
)


@with_client_options
def events(
    options: ClientOptions,
    all_namespaces: Annotated[
        bool, typer.Option("--all-namespaces", "-A", help="Search the whole cluster.")
    ] = False,
    warnings: Annotated[bool, typer.Option("--warnings", help="Only warnings.")] = False,
    since: Since = "",
    until: Until = "",
    subject: Annotated[
        str,
        typer.Option("--for", metavar="KIND/NAME", help="Only this object, and what it owns."),
    ] = "",
    reason: Annotated[
        str,
        typer.Option("--reason", metavar="WORD", help="Such as BackOff, OOMKilled or evicted."),
    ] = "",
    limit: Annotated[
        int, typer.Option(metavar="N", min=1, max=50_000, help="Show at most the last N.")
    ] = 200,
    follow: Annotated[
        bool, typer.Option("--follow", "-f", help="Then show new ones, until Ctrl-C.")
    ] = False,
    utc: Utc = False,
) -> None:
    """Search the history of Events and pod transitions, by default over the last 24 hours."""
    from oarlock_cli.events import run
    from oarlock_cli.runner import run_once

    flags = run.Flags(all_namespaces, warnings, since, until, subject, reason, limit, utc)
    if follow:
        run.follow(options, flags)
    else:
        run_once(options, lambda session: run.report(session, flags))
