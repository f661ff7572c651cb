"""How the benchmark's samples become verdicts on the page."""

import pytest

from tests.bench import report, results, tables
from tests.bench.results import CaseResult


def revisions(large: list[float], error: str = "") -> CaseResult:
    samples = {"small, s": [1.0, 2.0, 9.0], "large, s": large}
    return CaseResult(samples, sizes={"objects": 1500}, conditions="two cores", error=error)


@pytest.mark.parametrize(
    ("result", "cells"),
    [
        (revisions([20, 24, 90]), ["12.0x", "≤ 12x", "met"]),
        (revisions([1, 25, 26]), ["12.5x", "≤ 12x", "**missed**"]),
        (revisions([20], "no pod is ready"), ["", "≤ 12x", "failed: no pod is ready"]),
    ],
    ids=["at the bound", "over it", "work not done"],
)
def test_a_target_is_judged_by_medians(result, cells):
    row = tables.verdicts({"revisions": result}).splitlines()[-1]
    assert [cell.strip() for cell in row.split("|")[2:-1]] == cells


def test_saving_a_case_keeps_the_others(tmp_path):
    path = tmp_path / "new" / "results.json"
    results.save(path, "rules", revisions([1]))
    results.save(path, "revisions", revisions([2]))
    results.save(path, "revisions", revisions([3]))
    assert results.load(path) == {"rules": revisions([1]), "revisions": revisions([3])}


def test_publishing_replaces_every_old_figure_and_no_prose(tmp_path):
    page = tmp_path / "performance.md"
    page.write_text(report.PAGE.read_text())
    report.publish({"revisions": revisions([777])}, page)
    assert "| 777 " in page.read_text()

    report.publish({"revisions": revisions([22]), "marks": revisions([555], "it hung")}, page)
    text = page.read_text()
    assert "1,500 Revisions to Ready" in text
    assert "Not measured: run `make bench ARGS='marks cache --publish'`" in text
    assert "## Method" in text
    assert "777" not in text
    assert "555" not in text
