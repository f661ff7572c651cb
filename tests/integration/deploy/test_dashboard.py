"""The chart's dashboard, against a real Prometheus that scrapes a busy sandbox."""

import itertools
import math
import re

import pytest

from oarlock.pause import CONFIG_MAP_NAME
from oarlock.testing import eventually
from tests.support.cpu_boost import builders as boosts
from tests.support.deploy.chart import SYSTEM, dashboard_of, named, of_kind, render
from tests.support.deploy.prometheus import Prometheus, needs_prometheus
from tests.support.observer.observers import write_routes
from tests.support.revision.builders import revision
from tests.support.transition_rule.builders import budget, rule_set
from tests.support.transition_rule.space import Space

pytestmark = [pytest.mark.slow, needs_prometheus]


@pytest.fixture(scope="module")
def installed():
    return render({"monitoring": {"dashboard": True, "serviceMonitor": True}})


@pytest.fixture(scope="module")
def sandbox(module_sandbox_factory, tmp_path_factory):
    directory = tmp_path_factory.mktemp("routes")
    receivers = {"archive": {"file": {"path": str(directory / "records.jsonl")}}}
    routes = write_routes(directory / "routes.yaml", receivers)
    return module_sandbox_factory(gateways=2, settings={"observer": {"routes-file": routes}})


@pytest.fixture(scope="module")
def prometheus(sandbox, installed, tmp_path_factory):
    # The Prometheus Operator names a job after the Service that it scrapes.
    monitored = [each["metadata"]["name"] for each in of_kind(installed, "ServiceMonitor")]
    services = [named(installed, "Service", name)["metadata"]["name"] for name in monitored]
    jobs = {job: [job.removeprefix("oarlock-")] for job in services if job != "oarlock-issuer"}
    jobs["oarlock-gateway"].append("gateway-2")
    with Prometheus(sandbox, tmp_path_factory.mktemp("prometheus"), SYSTEM, jobs) as server:
        yield server.start()


@pytest.fixture(scope="module")
def targets(installed):
    """Each panel's one query, by the panel's title."""
    panels = [panel for panel in dashboard_of(installed)["panels"] if panel["type"] != "row"]
    assert {len(panel["targets"]) for panel in panels} == {1}
    by_title = {panel["title"]: panel["targets"][0] for panel in panels}
    assert len(by_title) == len(panels)
    return by_title


def shown(prometheus, target, namespace=SYSTEM):
    """The series that Grafana would draw."""
    query = target["expr"].replace("$namespace", namespace).replace("$__rate_interval", "5m")
    return [(labels, value) for labels, value in prometheus.query(query) if math.isfinite(value)]


def test_each_panel_has_data_and_the_labels_of_its_legend(sandbox, namespace, prometheus, targets):
    space = Space(sandbox, namespace)
    space.opt_in()
    space.add_pods("db-0")
    space.add_rules(rule_set(budget(1), guard="Eviction"))
    space.create(boosts.boost())
    space.create(revision())
    pod_names = (f"boosted-{number}" for number in itertools.count())

    def complete():
        # A rate needs a counter to rise between two scrapes, so the work goes on meanwhile.
        pod = space.create(boosts.pod(name=next(pod_names), labels={"app": "web"}))
        eventually(lambda: pod["metadata"]["name"] in space.available())
        space.evict("db-0", params={"dryRun": "All"})
        sandbox.trigger("revision", f"{namespace}/web")
        for title, target in targets.items():
            series = shown(prometheus, target)
            assert series, f"{title} has no data"
            legend = re.findall(r"{{(\w+)}}", target.get("legendFormat", ""))
            assert all(set(labels) == set(legend) for labels, _ in series), (title, series)

    eventually(complete)


def test_the_namespace_can_be_chosen(installed, prometheus):
    variable = dashboard_of(installed)["templating"]["list"][1]
    selector, label = re.fullmatch(r"label_values\((.*), (\w+)\)", variable["query"]).groups()
    assert eventually(lambda: {labels[label] for labels, _ in prometheus.query(selector)}) == {
        SYSTEM
    }


def test_with_no_gateway_running_none_is_said_to_lead(prometheus, targets):
    assert shown(prometheus, targets["Leading gateways"], "elsewhere") == [({}, 0)]


def test_two_gateways_count_a_fault_once(sandbox, prometheus, targets):
    def figures():
        titles = ("Leading gateways", "Controllers down", "Controllers paused", "Broken watches")
        return [value for title in titles for _, value in shown(prometheus, targets[title])]

    eventually(lambda: figures() == [1, 0, 0, 0])
    pauses = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": CONFIG_MAP_NAME}}
    sandbox.api.create(pauses | {"data": {"revision": "an upgrade"}}, SYSTEM)
    with sandbox.stopped("hpa-marker"):
        eventually(lambda: figures() == [1, 1, 1, 0])
    sandbox.api.delete("ConfigMap", CONFIG_MAP_NAME, SYSTEM)
