"""Which parts of its input a template can read, found without rendering it."""

from oarlock_observer.templates.syntax import tree

Path = tuple[str, ...]
"""Field names, from the template's input down."""


class Usage:
    """A value that goes to a function or a variable is not followed, but counts as used whole."""

    def __init__(self, body: tree.Body) -> None:
        self.names: set[str] = set()
        self.lines: dict[Path, int] = {}
        """Each path that the template names, and the first line that does."""
        self.whole: set[Path] = set()
        self._line = 1
        self._body(body, ())

    def _body(self, body: tree.Body, dot: Path | None) -> None:
        for node in body:
            if isinstance(node, tree.Pipeline):
                self._use(node, dot)
            elif isinstance(node, tree.Range):
                self._use(node.over, dot)
                self._body(node.body, None)
                self._body(node.otherwise, dot)
            elif isinstance(node, tree.Choice):
                for condition, branch in node.branches:
                    path = self._path(condition, dot)
                    self._body(branch, path if node.sets_dot else dot)
                self._body(node.otherwise, dot)

    def _use(self, node: tree.Expression, dot: Path | None) -> None:
        if (path := self._path(node, dot)) is not None:
            self.whole.add(path)

    def _path(self, node: tree.Expression, dot: Path | None) -> Path | None:
        """Where the expression's value is in the input, if that is known."""
        if isinstance(node, tree.Call | tree.Fields):
            for argument in node.arguments:
                self._use(argument, dot)
        match node:
            case tree.Dot():
                return dot
            case tree.Variable(slot=0):
                return ()
            case tree.Fields():
                self.names.update(node.names)
                if (start := self._path(node.start, dot)) is not None:
                    self.lines.setdefault(start + node.names, self._line)
                    return start + node.names
            case tree.Pipeline():
                self._line = node.line
                if not node.stages and not node.slots:
                    return self._path(node.first, dot)
                for stage in (node.first, *node.stages):
                    self._use(stage, dot)
        return None
