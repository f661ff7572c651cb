"""The geometry of the Object page's graph and of a trace's waterfall."""

import itertools

import pytest

from oarlock.keys import Key
from oarlock.v1.gateway_pb2 import Query
from oarlock_cli.console.pages.objects import graph, trace
from oarlock_cli.console.pages.objects.graph import BOX_HEIGHT, BOX_WIDTH
from oarlock_cli.facts.objects.neighbours import Neighbour
from tests.support.cli.builders import span

WEB = Key.parse("shop/Deployment.apps/web")


def some(number, kind="Pod", verb="reads"):
    """`{}` in the kind gives each a kind of its own."""
    keys = (Key.parse(f"shop/{kind.format(index)}/n-{index}") for index in range(number))
    return [Neighbour(key, verbs=[verb]) for key in keys]


def titles(below):
    return [edge.box.title for edge in graph.lay_out(WEB, [], below).edges]


@pytest.mark.parametrize(("left", "right"), [(0, 0), (1, 0), (0, 1), (2, 5), (7, 7), (500, 8)])
def test_boxes_stay_inside_and_apart_and_each_arrow_joins_two(left, right):
    drawn = graph.lay_out(WEB, some(left, "Kind{}"), some(right, "Kind{}"))
    centre, boxes = drawn.centre, [edge.box for edge in drawn.edges]
    assert len(boxes) == min(left, graph.MOST_ROWS) + min(right, graph.MOST_ROWS)
    for box in [centre, *boxes]:
        assert 0 <= box.x <= drawn.width - BOX_WIDTH
        assert 0 <= box.y <= drawn.height - BOX_HEIGHT
    for one, other in itertools.combinations([centre, *boxes], 2):
        assert abs(one.x - other.x) > BOX_WIDTH or abs(one.y - other.y) > BOX_HEIGHT
    for edge in drawn.edges:
        start, end = (edge.box, centre) if edge.is_incoming else (centre, edge.box)
        assert edge.path.startswith(f"M{start.x + BOX_WIDTH} {start.y + BOX_HEIGHT // 2}")
        assert edge.path.endswith(f" {end.y + BOX_HEIGHT // 2}H{end.x}")
        half = edge.label_width / 2
        assert start.x + BOX_WIDTH + half < edge.label_x < end.x - half


@pytest.mark.parametrize(
    ("below", "wanted"),
    [
        pytest.param(some(3), ["n-0", "n-1", "n-2"], id="a few stay apart"),
        pytest.param(some(4), ["4 Pods"], id="more of a kind are one box"),
        pytest.param(some(1200), ["1,200 Pods"], id="very many"),
        pytest.param(
            some(6, "Kind{}") + some(5) + some(1, "Job"),
            [*(f"n-{index}" for index in range(6)), "6 more"],
            id="the last row counts objects and not boxes",
        ),
        pytest.param(
            [Neighbour(query=Query(kind="Job"), verbs=["reads"]), *some(4, verb="owns")],
            ["4 Pods", "Jobs"],
            id="children come before lists",
        ),
    ],
)
def test_many_neighbours_are_grouped(below, wanted):
    assert titles(below) == wanted


def test_a_long_name_keeps_both_ends_and_is_whole_for_a_screen_reader():
    name = "checkout-00001-deployment-6d947758d-pzhh6"
    owner = Neighbour(Key.parse(f"shop/Pod/{name}"), verbs=["owns", "reads"])
    (edge,) = graph.lay_out(WEB, [owner], []).edges
    assert [text for _, text, _ in edge.box.lines] == ["Pod", "checkout-0000…47758d-pzhh6"]
    assert edge.sentence == f"Pod {name} owns, reads it"


def test_a_span_lies_at_its_share_of_the_trace_and_an_instant_is_still_seen():
    spans = [span("all", end=1000), span("half", "all", 250, 750), span("last", "half", 1000, 1000)]
    rows = [(row.depth, row.left, row.width) for row in trace.lay_out(spans)]
    assert rows == [(0, 0, 100), (1, 25, 50), (2, 99.6, 0.4)]


def test_a_trace_of_one_instant_is_drawn():
    assert [(row.left, row.width) for row in trace.lay_out([span("a", end=0)])] == [(0, 0.4)]
