from oarlock_cli.explain import trace
from tests.support.cli.builders import span


def test_a_span_is_under_its_parent_and_an_orphan_is_a_root():
    spans = [span("a"), span("orphan", "lost"), span("b", "a"), span("c", "b"), span("d", "a")]
    lines = trace.draw(spans).text().plain.splitlines()[2:]
    assert [line[:6].rstrip() for line in lines] == ["a", "  b", "    c", "  d", "orphan"]
