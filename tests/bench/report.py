from tests.bench.run import ROOT

RESULTS = ROOT / "build" / "bench" / "results.json"


def for_terminal(r):
    return "\n".join(f"{k} {c}" for x in r.values() for k, c in x.cpu_seconds.items())
