"""Lays out an object between what acts on it, on the left, and what it acts on, on the right."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from oarlock.keys import Key
from oarlock_cli.console.addresses import key_url, url
from oarlock_cli.console.wording import kind_name, kind_plural
from oarlock_cli.facts.objects.neighbours import Neighbour, describe_list

WIDTH = 880
BOX_WIDTH, BOX_HEIGHT = 212, 58
MOST_ROWS = 7
LIST_ADDRESS = "#neighbour-list"
"""The table that names every neighbour, to which a group leads."""

_ROW = BOX_HEIGHT + 12
_MARGIN = 4
"""Room for the ring around a box that has the focus."""
_COLUMN = (WIDTH - BOX_WIDTH) // 2 - _MARGIN
_LARGEST_UNGROUPED = 3
_LABEL_WIDTH, _LABEL_LINE, _LABEL_GAP = 64, 13, 12
_TITLE_CHARACTERS, _CAPTION_CHARACTERS = 26, 33


@dataclass(frozen=True)
class Box:
    caption: str
    title: str
    address: str = ""
    note: str = ""
    verbs: Sequence[str] = ()
    shape: str = "object"
    """Or `controller`, `group`, or `missing` for an object that does not exist."""
    x: int = 0
    y: int = 0

    @property
    def name(self) -> str:
        return self.title if self.shape == "group" else f"{self.caption} {self.title}"

    @property
    def lines(self) -> list[tuple[str, str, int]]:
        """The class, the text as it fits, and the baseline of each line."""
        texts = [
            ("caption", shorten(self.caption, _CAPTION_CHARACTERS)),
            ("title", shorten(self.title, _TITLE_CHARACTERS)),
            *([("caption", shorten(self.note, _CAPTION_CHARACTERS))] if self.note else []),
        ]
        first = self.y + BOX_HEIGHT // 2 + 12 - 8 * len(texts)
        return [(style, text, first + 16 * row) for row, (style, text) in enumerate(texts)]


@dataclass(frozen=True)
class Edge:
    """An arrow from left to right, and the label on it."""

    box: Box
    is_incoming: bool
    path: str
    label_x: int
    """Of its middle."""
    label_y: int
    label_width: int = _LABEL_WIDTH
    line_height: int = _LABEL_LINE

    @property
    def sentence(self) -> str:
        """For a screen reader, and for whoever points at a name that was shortened."""
        box, verbs = self.box, ", ".join(self.box.verbs)
        said = f"{box.name} {verbs} it" if self.is_incoming else f"It {verbs} {box.name}"
        return f"{said} ({box.note})" if box.note else said

    @property
    def label_height(self) -> int:
        return len(self.box.verbs) * _LABEL_LINE + 5


@dataclass(frozen=True)
class Graph:
    centre: Box
    edges: list[Edge]
    height: int
    width: int = WIDTH
    box_width: int = BOX_WIDTH
    box_height: int = BOX_HEIGHT


def lay_out(key: Key, above: Iterable[Neighbour], below: Iterable[Neighbour]) -> Graph:
    left, right = _boxes(above, key.namespace), _boxes(below, key.namespace)
    height = (max(len(left), len(right), 1) - 1) * _ROW + BOX_HEIGHT + 2 * _MARGIN
    # With a side empty, the other two columns move to the middle.
    x = (WIDTH - BOX_WIDTH) // 2 + (bool(left) - bool(right)) * _COLUMN // 2
    centre = Box(kind_name(key.kind), key.name, x=x, y=(height - BOX_HEIGHT) // 2)
    edges = [_edge_in(box, centre) for box in _column(left, x - _COLUMN, height)]
    edges += [_edge_out(centre, box) for box in _column(right, x + _COLUMN, height)]
    return Graph(centre, edges, height)


def box_of(neighbour: Neighbour, namespace: str) -> Box:
    """`namespace` is the one that goes without saying."""
    key, query, verbs = neighbour.key, neighbour.query, neighbour.verbs
    by = f"by {', '.join(neighbour.controllers)}" if neighbour.controllers else ""
    if query:
        address = url("/search", q=f"{query.kind.lower()}/", namespace=query.namespace)
        caption = f"List, {by}"
        return Box(caption, kind_plural(query.kind), address, describe_list(query), verbs, "group")
    if not key:
        name = neighbour.controllers[0]
        return Box("Controller", name, "#controllers", verbs=verbs, shape="controller")
    name = key.name if key.namespace in ("", namespace) else f"{key.namespace}/{key.name}"
    box = Box(kind_name(key.kind), name, key_url(key), by, verbs)
    return replace(box, note="does not exist", shape="missing") if neighbour.is_missing else box


def shorten(text: str, characters: int) -> str:
    """Names of one workload differ at their ends, so the middle goes."""
    if len(text) <= characters:
        return text
    head = characters // 2
    return f"{text[:head]}…{text[head + 1 - characters :]}"


def _boxes(neighbours: Iterable[Neighbour], namespace: str) -> list[Box]:
    """Many objects of one kind become one box, and so do the rows past the last."""
    by_kind: dict[str, list[Neighbour]] = {}
    for neighbour in sorted(neighbours, key=_importance):
        by_kind.setdefault(str(neighbour.key.kind) if neighbour.key else "", []).append(neighbour)
    rows: list[list[Neighbour]] = []
    for kind, some in by_kind.items():
        rows += [some] if kind and len(some) > _LARGEST_UNGROUPED else [[each] for each in some]
    rows.sort(key=lambda row: _importance(row[0]))
    if len(rows) > MOST_ROWS:
        rows[MOST_ROWS - 1 :] = [[each for row in rows[MOST_ROWS - 1 :] for each in row]]
    return [box_of(row[0], namespace) if len(row) == 1 else _group(row) for row in rows]


def _importance(neighbour: Neighbour) -> tuple[bool, ...]:
    """Controllers first, then owners and children, then writers, and lists last."""
    is_controller = not (neighbour.key or neighbour.query)
    verbs = neighbour.verbs
    return not is_controller, "owns" not in verbs, "writes" not in verbs, bool(neighbour.query)


def _group(some: Sequence[Neighbour]) -> Box:
    verbs = list(dict.fromkeys(verb for each in some for verb in each.verbs))[:4]
    kinds = {str(each.key.kind) if each.key else "" for each in some}
    kind = kinds.pop() if len(kinds) == 1 else ""
    title = f"{len(some):,} {kind_plural(kind) if kind else 'more'}"
    return Box("Group", title, LIST_ADDRESS, "listed below", verbs, "group")


def _column(boxes: Sequence[Box], x: int, height: int) -> list[Box]:
    top = (height - BOX_HEIGHT - (len(boxes) - 1) * _ROW) // 2
    return [replace(box, x=x, y=top + row * _ROW) for row, box in enumerate(boxes)]


def _edge_in(box: Box, centre: Box) -> Edge:
    start, y = box.x + BOX_WIDTH, box.y + BOX_HEIGHT // 2
    bend = start + _LABEL_GAP + _LABEL_WIDTH
    curve = _curve(bend, y, centre.x - _LABEL_GAP, centre.y + BOX_HEIGHT // 2)
    return Edge(box, True, f"M{start} {y}H{bend}{curve}H{centre.x}", bend - _LABEL_WIDTH // 2, y)


def _edge_out(centre: Box, box: Box) -> Edge:
    start, middle, y = centre.x + BOX_WIDTH, centre.y + BOX_HEIGHT // 2, box.y + BOX_HEIGHT // 2
    bend = box.x - _LABEL_GAP - _LABEL_WIDTH
    path = f"M{start} {middle}{_curve(start, middle, bend, y)}H{box.x}"
    return Edge(box, False, path, bend + _LABEL_WIDTH // 2, y)


def _curve(from_x: int, from_y: int, to_x: int, to_y: int) -> str:
    """Level at both of its ends."""
    half = (from_x + to_x) // 2
    return f"C{half} {from_y} {half} {to_y} {to_x} {to_y}"
