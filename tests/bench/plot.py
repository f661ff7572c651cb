"""The comparisons with baselines, as one picture."""

from pathlib import Path

import matplotlib
from matplotlib.figure import Figure

from tests.bench.results import Results
from tests.bench.tables import number
from tests.support import release

_MARKERS = ("limit", "kopf", "release", "oarlock")
_PANELS = (
    ("marks", "marks/s", "Marks a second (more is better)", _MARKERS),
    ("marks", "p50 ms", "HPA created to label seen, p50, ms", _MARKERS),
    ("cache", "sync s", "Sync {pods:,} pods, seconds", ("kopf", "gateway")),
    ("cache", "peak MiB", "Sync {pods:,} pods, peak MiB", ("kopf", "gateway")),
)
_BASELINES = {"limit": "No controller", "kopf": "kopf", "release": f"Oarlock {release.COMMIT}"}
_OURS, _THEIRS = "#1f6feb", "#afb8c1"


def draw(results: Results, path: Path) -> None:
    """Bars are medians, and whiskers span the rounds."""
    figure = Figure(figsize=(9, 4.2), layout="constrained")
    for axes, (case, unit, title, who) in zip(figure.subplots(2, 2).flat, _PANELS, strict=True):
        result = results[case]
        for row, contender in enumerate(who):
            name = f"{contender}, {unit}"
            median, samples = result.median(name), result.samples[name]
            spread = [[median - min(samples)], [max(samples) - median]]
            colour = _THEIRS if contender in _BASELINES else _OURS
            bars = axes.barh(row, median, xerr=spread, color=colour, error_kw={"linewidth": 1})
            axes.bar_label(bars, [number(median)], padding=4)
        axes.set_yticks(range(len(who)), [_BASELINES.get(each, "Oarlock") for each in who])
        axes.set_title(title.format_map(result.sizes), loc="left", fontsize=11)
        axes.invert_yaxis()
        axes.margins(x=0.15)
        axes.xaxis.set_visible(False)
        axes.spines[["top", "right", "bottom"]].set_visible(False)
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "oarlock"}):
        figure.savefig(path, metadata={"Date": None, "Creator": None})
