"""Results as Markdown tables."""

import math
from collections.abc import Iterable, Sequence

from tests.bench.results import Results
from tests.bench.targets import TARGETS

_CONTROL_PLANE = ("etcd", "kube-apiserver")
_MARKERS = {
    "limit": ("bench",),
    "kopf": ("kopf",),
    "oarlock": ("gateway", "hpa-marker"),
    "oarlock with aftermath": ("gateway", "hpa-marker"),
    "release": ("release-gateway", "release-hpa-marker"),
    "release with aftermath": ("release-gateway", "release-hpa-marker"),
}
_PAGE_FIGURES = {
    "First load, ms": "first ms",
    "Complete, ms": "complete ms",
    "Refresh, ms": "refresh ms",
    "Size, KiB": "KiB",
}


def number(value: float) -> str:
    """Three significant digits, and never an exponent."""
    digits = 2 - math.floor(math.log10(abs(value))) if value else 0
    return f"{value:,.{max(0, digits)}f}"


def table(head: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [head, *rows]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    lines.insert(1, ["-" * width for width in widths])
    return "\n".join(f"| {' | '.join(map(str.ljust, line, widths))} |" for line in lines)


def verdicts(results: Results) -> str:
    rows = []
    for target in (target for target in TARGETS if target.case in results):
        result, value = results[target.case], target.value(results)
        bound = f"{target.relation} {round(target.bound, 3):,g}{target.unit}"
        if value is None:
            rows.append((f"`{target.case}`", "", bound, f"failed: {result.error}"))
        else:
            verdict = "met" if target.holds(value) else "**missed**"
            title = target.title.format_map(result.sizes)
            rows.append((title, number(value) + target.unit, bound, verdict))
    return table(("Measure", "Result", "Target", ""), rows)


def figures(results: Results) -> str:
    rows = [
        (case, name, number(result.median(name)), _spread(samples), str(len(samples)))
        for case, result in results.items()
        for name, samples in sorted(result.samples.items(), key=lambda s: s[0].split(", ")[::-1])
        if not result.error
    ]
    return table(("Case", "Figure", "Median", "Range", "Rounds"), rows)


def cost_of_a_mark(results: Results) -> str:
    result = results["marks"]

    def milliseconds(contender: str, process: str) -> str:
        return number(result.median_cpu(contender, process) / result.sizes["hpas"] * 1000)

    rows = [
        (
            contender,
            *(milliseconds(contender, process) for process in _CONTROL_PLANE),
            ", ".join(f"{process} {milliseconds(contender, process)}" for process in own),
        )
        for contender, own in _MARKERS.items()
    ]
    return table(("CPU ms per mark", *_CONTROL_PLANE, "Its own processes"), rows)


def console_pages(results: Results) -> str:
    result = results["console"]
    pages = [name.removesuffix(", KiB") for name in result.samples if name.endswith(", KiB")]
    rows = [
        (page, *(number(result.median(f"{page}, {unit}")) for unit in _PAGE_FIGURES.values()))
        for page in pages
    ]
    ui, observer = (max(result.samples[f"{name}, peak MiB"]) for name in ("oarlock ui", "observer"))
    parts = (
        f"Measured on {result.conditions}.",
        verdicts({"console": result}),
        table(("Page", *_PAGE_FIGURES), rows),
        f"At most, `oarlock ui` held {number(ui)} MiB and the observer {number(observer)} MiB.",
    )
    return "\n\n".join(parts)


def _spread(samples: Sequence[float]) -> str:
    return f"{number(min(samples))} to {number(max(samples))}" if len(samples) > 1 else ""
