"""A controller whose code is not Oarlock's own."""

from collections.abc import Mapping

from oarlock.errors import InvalidInput
from oarlock.sandbox.control_plane import PYTHON_MODULE
from oarlock.sandbox.custom.declaration import Declaration, read_declaration
from oarlock.sandbox.custom.sources import Sources


class CustomController:
    """It raises InvalidInput, at first and on each reload, if the code does not load."""

    def __init__(
        self, name: str, target: str, env: Mapping[str, str | None], *, dispatched: bool
    ) -> None:
        """`dispatched` says that a gateway will call it, and so will insist on its name."""
        self._dispatched = dispatched
        self._name, self._target, self._env = name, target, env
        self._reloads = 0
        self.declaration = self._checked(read_declaration(target, env))
        self.sources = Sources(self.declaration.sources)

    def reload(self) -> list[str]:
        """Read the declaration again, and return the command that serves the new code."""
        self.sources.begin_load()
        declaration = read_declaration(self._target, self._env)
        self.sources.end_load(declaration.sources, broken=bool(declaration.problem))
        self.declaration = self._checked(declaration)
        self._reloads += 1
        return [*PYTHON_MODULE, "oarlock.sandbox.custom.reloaded", self._target, str(self._reloads)]

    def _checked(self, declaration: Declaration) -> Declaration:
        if declaration.problem:
            raise InvalidInput(f"{self._name}: {declaration.problem}")
        if self._dispatched and declaration.name != self._name:
            raise InvalidInput(
                f"{self._name}: the name of {self._target} is {declaration.name!r}, "
                "and it must run under that name"
            )
        return declaration
