"""From annotations to a count and an HPA."""

import pytest

from oarlock_revision.model.errors import InvalidSpec
from oarlock_revision.model.scaling import parse_scaling
from tests.support.revision.builders import HPA_CLASS, scale


def scaling(**given):
    return parse_scaling(scale(**given), 10)


def resource(name, **target):
    return {"type": "Resource", "resource": {"name": name, "target": target}}


def cpu(percent):
    return resource("cpu", type="Utilization", averageUtilization=percent)


@pytest.mark.parametrize(
    ("given", "initial", "bounds"),
    [
        ({}, 1, None),
        ({"min_scale": 0}, 1, None),
        ({"min_scale": 3, "max_scale": 3}, 3, None),
        ({"max_scale": 1, "initial_scale": 5}, 1, None),
        ({"max_scale": 4, "initial_scale": 5}, 4, (1, 4)),
        ({"minScale": 2, "maxScale": 3, "initialScale": 3}, 3, (2, 3)),
        ({"minScale": 5, "min_scale": 2}, 2, None),
        ({"class_": HPA_CLASS}, 1, (1, 10)),
        ({"class_": HPA_CLASS, "min_scale": 12}, 12, (12, 12)),
        ({"class_": "keda.example", "max_scale": 5}, 1, None),
    ],
)
def test_the_first_count_and_the_hpas_bounds(given, initial, bounds):
    found = scaling(**given)
    assert found.initial == initial
    assert (found.hpa and (found.hpa["minReplicas"], found.hpa["maxReplicas"])) == bounds


def test_the_ceiling_may_not_be_below_the_floor():
    with pytest.raises(InvalidSpec, match=r"max-scale.*at least min-scale, 3"):
        scaling(min_scale=3, max_scale=2)


@pytest.mark.parametrize(
    ("given", "metric", "caveat"),
    [
        ({}, cpu(80), ""),
        ({"target": 70.2}, cpu(71), ""),
        (
            {"metric": "memory", "target": 200},
            resource("memory", type="AverageValue", averageValue="200Mi"),
            "",
        ),
        (
            {"metric": "queue", "target": 0.5},
            {
                "type": "Pods",
                "pods": {
                    "metric": {"name": "queue"},
                    "target": {"type": "AverageValue", "averageValue": "500m"},
                },
            },
            "",
        ),
        ({"metric": "memory"}, cpu(80), "the metric 'memory' has no target"),
        ({"metric": "rps", "target": 5}, cpu(80), "nothing in the request path measures rps"),
        ({"class_": "", "target": 5}, cpu(80), "nothing in the request path measures concurrency"),
    ],
)
def test_the_metric(given, metric, caveat):
    found = scaling(**{"class_": HPA_CLASS, "max_scale": 2} | given)
    assert (found.hpa["metrics"], found.caveat.partition(",")[0]) == ([metric], caveat)


def test_the_window_steadies_both_directions():
    rules = {"stabilizationWindowSeconds": 120}
    behavior = scaling(max_scale=2, window="2m").hpa["behavior"]
    assert behavior == {"scaleUp": rules, "scaleDown": rules}


@pytest.mark.parametrize(
    ("given", "current", "was_ready", "replicas", "needed"),
    [
        pytest.param({}, 1, False, 3, 3, id="the initial scale is held until it is reached"),
        pytest.param({}, 3, True, 1, 1, id="then the floor is"),
        pytest.param({"max_scale": 9}, 7, True, 7, 1, id="an HPA's count stays"),
        pytest.param({"max_scale": 9}, 0, True, 3, 1, id="an HPA does not lift from 0"),
        pytest.param({"max_scale": 9}, 2, False, 2, 2, id="an HPA lowered it early"),
        pytest.param({"max_scale": 9}, 5, False, 5, 3, id="an HPA raised it early"),
        pytest.param({"class_": "keda.example"}, 7, True, 7, 1, id="another class's count stays"),
    ],
)
def test_the_count_over_time(given, current, was_ready, replicas, needed):
    found = scaling(initial_scale=3, **given)
    assert found.replicas(current, was_ready=was_ready) == replicas
    assert found.needed_pods(current, was_ready=was_ready) == needed
