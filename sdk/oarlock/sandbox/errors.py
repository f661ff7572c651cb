"""What goes wrong in a sandbox."""

from oarlock.errors import OarlockError


class SandboxError(OarlockError):
    """The sandbox, or one of its processes, could not start."""
