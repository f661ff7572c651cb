"""`oarlock down`."""

from oarlock_cli.options import DEFAULT_SANDBOX_DIR, SandboxDir

EXAMPLES = ("oarlock down",)


def down(directory: SandboxDir = DEFAULT_SANDBOX_DIR) -> None:
    """Stop a sandbox. Its data stays, for the next `oarlock up`."""
    from oarlock.sandbox.directory import Directory

    stopped = Directory(directory).shut_down()
    print(f"Stopped the sandbox in {directory}." if stopped else f"No sandbox runs in {directory}.")
