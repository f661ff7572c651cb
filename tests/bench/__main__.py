"""Measure Oarlock beside its baselines on a real control plane. Needs an idle Linux machine."""

import argparse
import asyncio
import multiprocessing
import shutil
import sys
import tempfile
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import NamedTuple

import uvloop

from oarlock.errors import describe
from oarlock.host.logs import configure_logs
from tests.bench import report, results
from tests.bench.cases import (
    cache,
    console,
    growth,
    marks,
    observer,
    plans,
    refusals,
    rest,
    scale,
    story,
    webhook,
)
from tests.bench.run import Plan, Run


class Case(NamedTuple):
    measure: Callable[[Run], Awaitable[None]]
    budget: float
    """Seconds for the default rounds, on two idle cores."""


CASES = {
    "marks": Case(marks.marks, 240),
    "cache": Case(cache.cache, 200),
    "scale": Case(scale.scale, 240),
    "refusals": Case(refusals.refusals, 120),
    "rest": Case(rest.rest, 190),
    "webhook": Case(webhook.webhook, 90),
    "cluster-webhook": Case(webhook.cluster_webhook, 150),
    "observer": Case(observer.observer, 150),
    "story": Case(story.story, 180),
    "synthetic": Case(cache.synthetic, 40),
    "rules": Case(growth.rules, 100),
    "boosts": Case(growth.boosts, 300),
    "revisions": Case(growth.revisions, 230),
    "services": Case(growth.services, 230),
    "plan": Case(plans.plans, 200),
    "console": Case(console.console, 300),
}

_ROUNDS = 5
_DEADLINE_IN_BUDGETS = 2.5
_GRACE_SECONDS = 30


def main() -> int:
    arguments = _parse()
    failed = [name for name in arguments.cases or CASES if not _run_apart(name, arguments)]
    measured = results.load(arguments.output)
    print(report.for_terminal({name: measured[name] for name in arguments.cases or CASES}))
    print(f"\nThe samples are in {arguments.output}.")
    if arguments.publish:
        report.publish(measured)
    return bool(failed)


def _parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser("python -m tests.bench", description=__doc__)
    add = parser.add_argument
    add("cases", nargs="*", metavar="CASE", help=f"any of {', '.join(CASES)}; all by default")
    add("--rounds", type=_positive(int), default=_ROUNDS, help="samples of each figure")
    add("--scale", type=_positive(float), default=1, help="multiplies the number of objects")
    add("--patience", type=_positive(float), default=1, help="multiplies each case's time budget")
    add("--output", type=Path, default=report.RESULTS, help="JSON; other cases in it are kept")
    add("--profile", action="append", default=[], metavar="PROCESS", help="sample it with py-spy")
    add("--publish", action="store_true", help="then refresh docs/reference/performance.md")
    arguments = parser.parse_args()
    if unknown := [name for name in arguments.cases if name not in CASES]:
        parser.error(f"unknown case {unknown[0]!r}: the cases are {', '.join(CASES)}")
    return arguments


def _positive(number: type[int] | type[float]) -> Callable[[str], float]:
    def positive(text: str) -> float:
        if not 0 < (value := number(text)) < float("inf"):
            raise ValueError
        return value

    return positive


def _run_apart(name: str, arguments: argparse.Namespace) -> bool:
    """In a process of its own, so that one that hangs or crashes costs no other case."""
    budget = CASES[name].budget * arguments.patience * max(1, arguments.rounds / _ROUNDS)
    deadline = budget * _DEADLINE_IN_BUDGETS
    directory = Path(tempfile.mkdtemp(prefix=f"oarlock-bench-{name}-"))
    output = arguments.output.absolute()
    plan = Plan(
        name, arguments.rounds, arguments.scale, deadline, output, directory, arguments.profile
    )
    print(f"{name}:", file=sys.stderr, flush=True)
    results.save(output, name, results.CaseResult())
    child = multiprocessing.get_context("fork").Process(target=_measure, args=(plan,))
    child.start()
    child.join(deadline + _GRACE_SECONDS)
    child.kill()
    child.join()
    result = results.load(output)[name]
    if child.exitcode:
        result.error = result.error or "it hung, and was killed"
        results.save(output, name, result)
        print(f"  failed: {result.error} (logs are in {directory})", file=sys.stderr)
    else:
        print(f"  took {result.seconds:.0f} s", file=sys.stderr)
        shutil.rmtree(directory, ignore_errors=True)
    return not child.exitcode


def _measure(plan: Plan) -> None:
    configure_logs("error")
    run, deadline = Run(plan), plan.deadline
    try:
        uvloop.run(asyncio.wait_for(CASES[plan.case].measure(run), deadline))
    except TimeoutError:
        run.result.error = f"the work was not done in {deadline:.0f} s; --patience allows more"
        raise
    except Exception as error:
        run.result.error = describe(error)
        raise
    finally:
        run.save()


if __name__ == "__main__":
    sys.exit(main())
