"""The errors that make a status say InvalidSpec."""

from oarlock.errors import Terminal


class InvalidSpec(Terminal):
    """Only an edit of the object, or of the settings, can help."""

    def __init__(self, field: str, problem: str) -> None:
        super().__init__(f"{field}: {problem}")
        self.field = field
        self.problem = problem


class InvalidAnnotation(InvalidSpec):
    def __init__(self, name: str, problem: str) -> None:
        super().__init__(f"metadata.annotations[{name}]", problem)


def quoted(value: object, limit: int = 60) -> str:
    """A user's value, short enough for a message."""
    return repr(str(value)[:limit])
