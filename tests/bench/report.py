"""`python -m tests.bench.report [RESULTS]` writes the figures of a run into the manual."""

import argparse
import re
import sys
from collections.abc import Callable
from pathlib import Path

from tests.bench import results, tables
from tests.bench.results import Results
from tests.bench.run import ROOT
from tests.bench.sizing import sizing

RESULTS = ROOT / "build" / "bench" / "results.json"
PAGE = ROOT / "docs/reference/performance.md"


def for_terminal(measured: Results) -> str:
    return f"{tables.figures(measured)}\n\n{tables.verdicts(measured)}"


def publish(measured: Results, page: Path = PAGE) -> None:
    """Fill each block between `<!-- NAME -->` and `<!-- end -->`. No old figure outlives this.

    The console's block names its own conditions, so results of that case alone replace no other.
    """
    sound = {
        case: result for case, result in measured.items() if result.samples and not result.error
    }

    def needing(render: Callable[[Results], str], *cases: str) -> str:
        if missing := [case for case in cases if case not in sound]:
            return f"Not measured: run `make bench ARGS='{' '.join(missing)} --publish'`."
        return render(sound)

    def picture(sound: Results) -> str:
        from tests.bench.plot import draw  # matplotlib would weigh on every case's process

        draw(sound, page.with_suffix(".svg"))
        return f"![Oarlock beside its baselines]({page.stem}.svg)"

    blocks = {"console": needing(tables.console_pages, "console")}
    if others := {case: result for case, result in measured.items() if case != "console"}:
        conditions = "; ".join(sorted({sound[case].conditions for case in others.keys() & sound}))
        blocks |= {
            "verdicts": f"Measured on {conditions}.\n\n{tables.verdicts(others)}",
            "plot": needing(picture, "marks", "cache"),
            "figures": tables.figures(others),
            "mark": needing(tables.cost_of_a_mark, "marks"),
            "sizing": needing(sizing, "scale", "marks", "observer", "rest"),
        }
    block = re.compile(rf"<!-- ({'|'.join(blocks)}) -->\n.*?<!-- end -->", re.DOTALL)
    text = block.sub(lambda m: f"<!-- {m[1]} -->\n{blocks[m[1]]}\n<!-- end -->", page.read_text())
    page.write_text(text)


if __name__ == "__main__":
    parser = argparse.ArgumentParser("python -m tests.bench.report", description=__doc__)
    parser.add_argument("results", nargs="?", type=Path, default=RESULTS)
    source = parser.parse_args().results
    if not source.exists():
        sys.exit(f"error: there are no results at {source}: run `make bench`")
    publish(results.load(source))
