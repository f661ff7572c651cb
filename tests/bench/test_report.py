"""How the benchmark's samples become verdicts on the page."""

import re

import pytest

from tests.bench import report, results, tables
from tests.bench.__main__ import CASES
from tests.bench.results import CaseResult
from tests.bench.sizing import sizing
from tests.bench.targets import TARGETS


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


def scale(**changed: list[float]) -> CaseResult:
    """It meets every target, unless a figure is changed."""
    figures = {
        "cores": ("gateway, cores", [0.5]),
        "early": ("early lag, p50 ms", [3.0]),
        "late": ("late lag, p50 ms", [4.0]),
        "steady": ("steady, MiB", [1024.0]),
        "peak": ("relist, peak MiB", [1100.0]),
        "pause": ("relist, longest pause ms", [90.0]),
        "lost": ("relist, Leases lost", [0.0]),
        "start": ("start, s", [30.0]),
        "relist": ("relist, s", [12.0]),
    }
    samples = {name: changed.get(short, usual) for short, (name, usual) in figures.items()}
    return CaseResult(samples, sizes={"pods": 150_000, "changes": 500})


def row_of(table: str, title: str) -> list[str]:
    (row,) = (line for line in table.splitlines() if title in line)
    return [cell.strip() for cell in row.split("|")[2:-1]]


@pytest.mark.parametrize(
    ("result", "missed"),
    [
        (scale(), []),
        (scale(cores=[0.7]), ["gateway CPU"]),
        (scale(early=[900], late=[900]), []),
        (scale(late=[29]), ["growth of lag"]),
        (scale(peak=[1340]), ["peak against steady memory"]),
        (scale(pause=[251]), ["longest pause"]),
        (scale(lost=[0, 0, 1, 0, 0]), ["Leases lost"]),
    ],
    ids=["all met", "not under", "level lag", "growing lag", "memory", "pause", "one lost Lease"],
)
def test_each_target_of_scale_is_missed_by_its_own_figure(result, missed):
    rows = tables.verdicts({"scale": result}).splitlines()
    assert [row.split("|")[1].split(":")[1].strip() for row in rows if "missed" in row] == missed


@pytest.mark.parametrize(("ours", "verdict"), [(1.0, "met"), (1.01, "**missed**")])
def test_the_cpu_of_an_event_is_judged_against_the_releases(ours, verdict):
    others = [f"{who}, {unit}" for who in ("gateway", "kopf") for unit in ("sync s", "peak MiB")]
    samples = {name: [1.0] for name in (*others, "small, CPU ms/event")}
    samples |= {"large, CPU ms/event": [ours], "release, CPU ms/event": [3.0]}
    table = tables.verdicts({"cache": CaseResult(samples, sizes={"pods": 10})})
    assert row_of(table, "Gateway CPU per event")[1:] == ["≤ 0.333x", verdict]


def test_every_case_has_a_target_and_every_target_a_case():
    assert {target.case for target in TARGETS} == CASES.keys()


def test_sizing_takes_the_gateways_needs_from_the_largest_run():
    marks_cpu = {"oarlock with aftermath": [{"gateway": 2.0}]}
    measured = {
        "scale": scale(cores=[0.8], peak=[1100, 1124, 1100]),
        "marks": CaseResult(cpu_seconds=marks_cpu, sizes={"hpas": 1000}),
        "observer": CaseResult({"records/s": [4000]}, sizes={"database bytes": 9, "records": 1}),
        "rest": CaseResult({"gateway, MiB": [200]}),
    }
    table = sizing(measured)
    assert row_of(table, "memory for 150,000 pods") == ["Measured", "1.00 GiB"]
    assert row_of(table, "times as large") == ["200 MiB + 2 x 924 MiB", "2.00 GiB"]
    assert row_of(table, "Installs") == ["0.800 / 0.7 cores", "2"]
    assert row_of(table, "mark every workload")[-1] == "30.0 s"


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


def test_publishing_the_console_alone_leaves_every_other_figure(tmp_path):
    figures = {"drains, first ms": 2777.0, "drains, refresh ms": 12.0, "drains, KiB": 34.0}
    figures |= {"drains, complete ms": 3000.0}
    figures |= {"oarlock ui, peak MiB": 90.0, "observer, peak MiB": 120.0}
    samples = {name: [value] for name, value in figures.items()}
    sizes = {"pods": 10_000, "nodes": 1000, "records": 1_000_000}
    page, before = tmp_path / "performance.md", report.PAGE.read_text()
    page.write_text(before)
    report.publish({"console": CaseResult(samples, sizes=sizes)}, page)
    after = page.read_text()
    assert row_of(after, "| drains ") == ["2,777", "3,000", "12.0", "34.0"]
    assert row_of(after, "slowest first load") == ["2,777 ms", "< 2,000 ms", "**missed**"]
    own_block = re.compile("<!-- console -->.*?<!-- end -->", re.DOTALL)
    assert own_block.sub("", after) == own_block.sub("", before)
