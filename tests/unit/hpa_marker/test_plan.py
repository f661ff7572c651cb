"""What hpa-marker tells a plan, and that the same then happens."""

from oarlock import DEPLOYMENT, Key
from oarlock.testing import Harness
from oarlock_hpa_marker.controller import HpaMarkerController
from tests.support.harness.planning import differences_from_reality, remarks_of
from tests.support.hpa_marker.builders import hpa, label_of, reference, workload

WEB = Key("default", DEPLOYMENT, "web")


def start(*objects):
    h = Harness(HpaMarkerController, objects=objects)
    h.converge()
    return h


def test_it_labels_a_target_that_only_the_plan_has():
    h = start()

    forecast = h.plan(workload(), hpa())

    assert label_of(forecast.objects[WEB]) == "true"
    assert (forecast.remarks, h.writes) == ([], [])
    h.apply(workload(), hpa())
    h.converge()
    assert differences_from_reality(h, forecast) == []


def test_it_releases_the_label_though_the_api_server_still_has_the_autoscaler():
    h = start(workload(), hpa())

    forecast = h.plan(delete=["default/web"])

    assert label_of(forecast.objects[WEB]) is None
    assert forecast.remarks == []
    assert label_of(h.get(DEPLOYMENT, "web")) == "true"


def test_plans_do_not_use_up_the_limit_on_setting_a_label():
    h = start(workload())
    for _ in range(12):
        assert len(h.plan(hpa()).writes) == 1

    h.apply(hpa())
    h.converge()

    assert label_of(h.get(DEPLOYMENT, "web")) == "true"


def test_it_does_not_ask_discovery_about_a_kind_that_the_caller_names():
    forecast = start().plan(hpa(target=reference("db", "Cluster", "example.com/v1")))

    assert forecast.writes == []
    end = "its target gets no label unless Cluster.example.com turns out to be scalable"
    assert remarks_of(forecast, "end") == [("HorizontalPodAutoscaler/web", end)]
