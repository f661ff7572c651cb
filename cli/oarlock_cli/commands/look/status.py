"""`oarlock status`, and `oarlock receivers`, which goes into one part of it."""

from typing import Annotated

import typer

from oarlock_cli.options import ClientOptions, with_client_options

EXAMPLES = ("oarlock status", "oarlock status --watch --context production")
RECEIVERS_EXAMPLES = ("oarlock receivers", "oarlock receivers pager --replay")


@with_client_options
def status(
    options: ClientOptions,
    watch: Annotated[
        bool, typer.Option("--watch", "-w", help="Keep it up to date until Ctrl-C.")
    ] = False,
) -> None:
    """Show what needs attention, then the leader, the controllers and the watches."""
    from oarlock_cli.explain.status import report
    from oarlock_cli.runner import run_once, run_repeatedly

    if watch:
        run_repeatedly(options, report)
    else:
        run_once(options, report)


@with_client_options
def receivers(
    options: ClientOptions,
    name: Annotated[
        str, typer.Argument(metavar="[NAME]", help="Only this one, with its dead letters.")
    ] = "",
    replay: Annotated[bool, typer.Option("--replay", help="Try the dead letters again.")] = False,
    record_id: Annotated[
        str | None, typer.Option("--id", metavar="ID", help="With --replay, only this record.")
    ] = None,
) -> None:
    """Show how the observer's deliveries to its receivers go."""
    from oarlock.errors import InvalidInput
    from oarlock_cli.client.session import Session
    from oarlock_cli.control import dead_letters
    from oarlock_cli.explain import receivers
    from oarlock_cli.output.report import Report
    from oarlock_cli.runner import run_once

    async def work(session: Session) -> Report:
        if record_id == "":  # an unset variable in a script must not replay them all
            raise InvalidInput("--id is empty: leave it out to replay all the dead letters")
        if replay:
            answer = await dead_letters.replay(session, name, record_id or "")
            return receivers.report_replay(answer, name, options)
        if record_id:
            raise InvalidInput("--id chooses the record to replay, so it needs --replay")
        return await receivers.report(session, name)

    run_once(options, work)
