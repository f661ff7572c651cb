"""The arguments and help of the commands that ask a running Oarlock.

Each imports its work only when it runs, since that loads gRPC and the Kubernetes client.
"""

from functools import partial
from importlib.metadata import entry_points
from pathlib import Path
from typing import Annotated

import typer

from oarlock_cli.commands.up import DEFAULT_DIR
from oarlock_cli.options import ClientOptions, Work, with_client_options


def installed_controllers(incomplete: str = "") -> list[str]:
    names = entry_points(group="oarlock.controllers").names
    return sorted(name for name in names if name.startswith(incomplete))


Scope = Annotated[
    list[str],
    typer.Argument(
        metavar="CONTROLLER|KIND/NAME",
        help="A controller, namespace/NAME, or any object as kubectl spells it.",
        autocompletion=installed_controllers,
    ),
]


def _run(options: ClientOptions, work: Work) -> None:
    from oarlock_cli import runner

    runner.once(options, work)


@with_client_options
def status(
    options: ClientOptions,
    watch: Annotated[
        bool, typer.Option("--watch", "-w", help="Keep it up to date until Ctrl-C.")
    ] = False,
) -> None:
    """Show the leader, the controllers, their queues and failing keys, and the watches."""
    from oarlock_cli import runner
    from oarlock_cli.explain.status import report

    (runner.repeatedly if watch else runner.once)(options, report)


@with_client_options
def why(
    options: ClientOptions,
    words: Annotated[
        list[str],
        typer.Argument(metavar="KIND/NAME", help="As kubectl spells it, or a key in full."),
    ],
) -> None:
    """Explain an object: who acts on it, what they last did, and what they wait for."""
    from oarlock_cli.explain.why import report

    _run(options, partial(report, words=words))


@with_client_options
def timeline(
    options: ClientOptions,
    pod: Annotated[str, typer.Argument(metavar="POD", help="Its name, or pod/NAME.")],
    uid: Annotated[
        str, typer.Option("--uid", metavar="UID", help="An earlier pod that had this name.")
    ] = "",
) -> None:
    """Draw a pod's history with its durations, also after its deletion."""
    from oarlock_cli.explain.timeline import report

    _run(options, partial(report, pod=pod, uid=uid))


@with_client_options
def trace(
    options: ClientOptions,
    trace_id: Annotated[
        str, typer.Argument(metavar="ID", help="As `why` and `reconcile` print it.")
    ],
    directory: Annotated[
        Path, typer.Option("--dir", envvar="OARLOCK_SANDBOX", help="The sandbox's directory.")
    ] = DEFAULT_DIR,
) -> None:
    """Draw a trace from the sandbox's receiver as a waterfall."""
    from oarlock_cli.explain.trace import report

    _run(options, partial(report, trace_id=trace_id, directory=directory))


@with_client_options
def doctor(options: ClientOptions) -> None:
    """Check the cluster and the install, and give a remedy for each finding."""
    from oarlock_cli.doctor.report import report

    _run(options, report)


@with_client_options
def reconcile(
    options: ClientOptions,
    controller: Annotated[
        str,
        typer.Argument(
            metavar="CONTROLLER", help="Such as revision.", autocompletion=installed_controllers
        ),
    ],
    key: Annotated[
        str,
        typer.Argument(
            metavar="KEY", help="NAME, NAMESPACE/NAME, a key in full or, with -n, KIND/NAME."
        ),
    ],
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Show the actions without taking them.")
    ] = False,
) -> None:
    """Reconcile one key now, and show its actions as a diff."""
    from oarlock_cli.control.reconcile import report

    _run(options, partial(report, controller=controller, text=key, dry_run=dry_run))


@with_client_options
def pause(
    options: ClientOptions,
    words: Scope,
    reason: Annotated[
        str, typer.Option(metavar="TEXT", help="Why, for whoever finds it paused.")
    ] = "",
) -> None:
    """Stop the writes of a controller, or those for a namespace or an object."""
    from oarlock_cli.control import pauses

    _run(options, partial(pauses.pause, words=words, reason=reason))


@with_client_options
def resume(options: ClientOptions, words: Scope) -> None:
    """End a pause."""
    from oarlock_cli.control import pauses

    _run(options, partial(pauses.resume, words=words))
