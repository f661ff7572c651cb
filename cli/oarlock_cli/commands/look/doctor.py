"""`oarlock doctor`."""

from oarlock_cli.options import ClientOptions, with_client_options

EXAMPLES = ("oarlock doctor --context production",)


@with_client_options
def doctor(options: ClientOptions) -> None:
    """Check the cluster and the install, and give a remedy for each finding."""
    from oarlock_cli.doctor.report import report
    from oarlock_cli.runner import run_once

    run_once(options, report)
