"""What goes wrong with a template. No message quotes a string, which could hold a token."""


class TemplateError(ValueError):
    """A template cannot be rendered. `line` counts from 1 in the template's own text."""

    def __init__(self, reason: str, line: int = 1) -> None:
        super().__init__(reason)
        self.reason = reason
        self.line = line

    def __str__(self) -> str:
        return (
            self.reason if self.line == 1 else f"{self.reason} (line {self.line} of the template)"
        )


class TemplateSyntaxError(TemplateError):
    """A template is wrong whatever it is given."""
