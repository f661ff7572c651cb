"""The history of writes, while the processes that carry them come and go."""

from collections import Counter

import pytest

from oarlock.testing import eventually
from tests.support.observer.observers import Observer
from tests.support.puppet.widgets import PUPPET, Widgets

REPLICAS = ("puppet", "puppet-2")


@pytest.mark.slow
def test_no_write_is_lost_or_doubled_by_a_failover_or_a_rolling_restart(sandbox_factory):
    options = PUPPET | {"services": ["observer"], "replicas": {"puppet": 2}}
    cluster = sandbox_factory(**options, gateways=2, tracing=False)
    widgets = Widgets(cluster)
    observer = Observer(cluster, "observer", widgets.namespace)
    names = [f"w{number}" for number in range(20)]
    for name in names:
        widgets.put(name, source="source", work=0.5)

    def logged():
        lines = [line for name in REPLICAS for line in cluster.logs(name, msg="write")]
        sent = [line for line in lines if line.get("error") in (None, "CancelledError")]
        return Counter(line["object"].rpartition("/")[2] for line in sent)

    def stored():
        counts = Counter()
        for record in observer.query(source="write"):
            counts[record.object.name] += int(record.details.get("count", 1))
        return counts

    def under_load(value, disturb):
        eventually(lambda: observer.details()["feed.Write.journals"] == "2")
        widgets.put_source("source", value)
        disturb()
        eventually(lambda: widgets.values() == dict.fromkeys(names, value))

    for name in REPLICAS:
        under_load(name, lambda name=name: cluster.restart(name))
    eventually(lambda: stored() == logged(), timeout=120)
    under_load("failover", lambda: cluster.stop(cluster.leader()))
    # Routine writes are held back for up to a minute, unless their process stops.
    eventually(lambda: stored() == logged(), timeout=120)
    assert stored().keys() == set(names)
