import pytest

from oarlock_cli.output.page import bar


@pytest.mark.parametrize(
    ("start", "end", "total", "drawn"),
    [(0, 10, 10, "█████"), (4, 8, 10, "  ██"), (10, 10, 10, "    ▏"), (0, 0, 0, "▏")],
)
def test_bar(start, end, total, drawn):
    assert bar(start, end, total, 5) == drawn
