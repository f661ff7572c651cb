"""The arithmetic of paged lists, divided bars and the zones in view."""

import pytest

from oarlock_cli.client.session import Session
from oarlock_cli.console.pages.bars import segments
from oarlock_cli.console.pages.drains import shown_zones
from oarlock_cli.console.pages.paging import page_of
from oarlock_cli.console.visit import Store, Visit
from oarlock_cli.facts.drains.nodes import Node, zones_of
from oarlock_cli.options import ClientOptions


@pytest.mark.parametrize(
    ("size", "number", "summary", "previous_url", "next_url"),
    [
        (25, "", "1 to 10 of 25", "", "/list?q=a&page=2"),
        (25, "2", "11 to 20 of 25", "/list?q=a", "/list?q=a&page=3"),
        (25, "9", "21 to 25 of 25", "/list?q=a&page=2", ""),
        (10, "2", "1 to 10 of 10", "", ""),
    ],
    ids=["first", "middle", "past the end", "it has shrunk to one page"],
)
def test_a_page_links_to_its_neighbours(size, number, summary, previous_url, next_url):
    visit = Visit(Session(ClientOptions()), Store(), "/list", {"q": "a", "page": number})
    page = page_of(visit, range(1, size + 1), 10)
    assert (page.summary, page.previous_url, page.next_url) == (summary, previous_url, next_url)
    assert summary.startswith(f"{page.items[0]} to {page.items[-1]} ")


@pytest.mark.parametrize(
    ("amounts", "expected"),
    [
        ((0, 0), []),
        ((0, 7), [("1", 0, 100)]),
        ((90, 10), [("0", 0, 90), ("1", 90, 10)]),
        ((999, 1), [("0", 0, 98.52), ("1", 98.52, 1.48)]),
    ],
    ids=["nothing", "one part", "a split", "a tiny part is still seen"],
)
def test_segments_fill_the_bar(amounts, expected):
    assert segments((str(index), amount) for index, amount in enumerate(amounts)) == expected


def test_of_many_zones_the_quiet_ones_are_left_out():
    nodes = [Node(f"n{i}", f"zone-{i:02}", is_cordoned=i == 19) for i in range(20)]
    shown = [zone.name for zone in shown_zones(zones_of(nodes, {}, []))]
    assert shown == [f"zone-{i:02}" for i in (*range(11), 19)]
