"""`oarlock routes check`, `test` and `status`."""

import sys
from typing import Annotated

import typer

from oarlock.errors import InvalidInput
from oarlock_cli.options import ClientOptions, Format, Since, Until, Utc, with_client_options

CHECK_EXAMPLES = (
    "oarlock routes check routes.yaml",
    "oarlock routes check values.yaml --exporter",
    "kubectl get configmap event-exporter-cfg -o yaml | oarlock routes check - --exporter",
)
TEST_EXAMPLES = (
    "oarlock routes test routes.yaml --since 7d",
    "oarlock routes test routes.yaml --sample --receiver pager --send",
    "kubectl get events -A -o yaml | oarlock routes test routes.yaml --events -",
)
STATUS_EXAMPLES = ("oarlock routes status",)
EXAMPLES = (CHECK_EXAMPLES[0], TEST_EXAMPLES[0], *STATUS_EXAMPLES)

_MOST_EXAMPLES = 100

File = Annotated[
    str,
    typer.Argument(
        metavar="FILE",
        help="The routes file, or a ConfigMap, a Secret or Helm values that hold it. - is stdin.",
    ),
]
Exporter = Annotated[
    bool, typer.Option("--exporter", help="Read it as the setting exporter-compatible does.")
]


def check(
    file: File,
    exporter: Exporter = False,
    strict: Annotated[
        bool, typer.Option("--strict", help="Exit with 1 for a warning too.")
    ] = False,
    output: Annotated[
        Format, typer.Option("--output", "-o", metavar="FORMAT", help="text or json.")
    ] = Format.TEXT,
) -> None:
    """Report every fault in a routes file, and what will never work. It needs no cluster.

    It exits with 0 if the file loads, 1 if it does not, and 2 if it cannot be read.
    """
    from oarlock_cli.routes.check import report
    from oarlock_cli.runner import print_report

    result = report(file, exporter=exporter, strict=strict)
    print_report(result, output)
    sys.exit(1 if result.failed else 0)


@with_client_options
def try_out(
    options: ClientOptions,
    file: File,
    exporter: Exporter = False,
    since: Since = "",
    until: Until = "",
    utc: Utc = False,
    sample: Annotated[
        bool, typer.Option("--sample", help="Use a built-in Event, and no cluster.")
    ] = False,
    events: Annotated[
        str, typer.Option(metavar="FILE", help="Use these Events, and no cluster. - is stdin.")
    ] = "",
    receiver: Annotated[str, typer.Option(metavar="NAME", help="Only this one.")] = "",
    show: Annotated[
        int,
        typer.Option(
            metavar="COUNT", min=0, max=_MOST_EXAMPLES, help="Each receiver's latest to show."
        ),
    ] = 1,
    send: Annotated[
        bool, typer.Option("--send", help="Really send the ones that are shown, from here.")
    ] = False,
) -> None:
    """Show what each receiver would have got, and how often. It sends nothing without --send.

    It uses the last day of the history, in all namespaces, unless flags say otherwise.
    """
    from oarlock_cli.output.local_time import LocalTime
    from oarlock_cli.routes import trial
    from oarlock_cli.routes.checker import read_file
    from oarlock_cli.runner import run_once

    if (sample or events) and (since or until or options.namespace):
        raise InvalidInput("--since, --until and -n choose from the history, not from a sample")
    if file == events == "-":
        raise InvalidInput("stdin can give the routes file or the Events, but not both")
    request = {
        "file": read_file(file),
        "exporter": exporter,
        "events": read_file(events) if events else None,
        "receiver": receiver,
        "examples": show,
        "send": send,
    }
    local = LocalTime.current(utc=utc)
    if sample or events:
        run_once(options, lambda _: trial.over_sample(request, local))
    else:
        period = local.period(since or ("" if until else "24h"), until)
        run_once(options, lambda session: trial.over_history(session, request, period, local))


@with_client_options
def status(options: ClientOptions) -> None:
    """Show which routes file the observer has in force, and the faults of one that it refused."""
    from oarlock_cli.routes.status import report
    from oarlock_cli.runner import run_once

    run_once(options, report)
