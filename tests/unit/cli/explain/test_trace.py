import re

from oarlock_cli.explain import trace
from oarlock_cli.options import DEFAULT_SANDBOX_DIR
from tests.support.cli.builders import span


def test_a_span_is_under_its_parent_and_an_orphan_is_a_root():
    spans = [span("a"), span("orphan", "lost"), span("b", "a"), span("c", "b"), span("d", "a")]
    lines = trace.draw(spans, DEFAULT_SANDBOX_DIR).text().plain.splitlines()[2:]
    assert [line[:6].rstrip() for line in lines] == ["a", "  b", "    c", "  d", "orphan"]


def test_causes_are_listed_once_each_in_the_order_of_their_links():
    causes = [digit * 32 for digit in "9182736450"]
    links = [{"trace_id": trace_id} for trace_id in [*causes, "a" * 32, causes[0]]]
    text = trace.draw([span("dispatch", links=links)], DEFAULT_SANDBOX_DIR).text().plain
    assert re.findall(r"oarlock trace (\w+)", text) == causes
