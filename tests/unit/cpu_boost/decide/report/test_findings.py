import pytest

from oarlock.v1 import boosts_pb2 as pb
from oarlock_cpu_boost.model.figures.stored import Ending
from tests.support.cpu_boost.builders import seconds
from tests.support.cpu_boost.reports import figures, report_of, start_ups

NOTHING = pb.BOOST_FINDING_TYPE_MATCHES_NOTHING
SKIPPED = pb.BOOST_FINDING_TYPE_ALWAYS_SKIPPED
OUTLASTS = pb.BOOST_FINDING_TYPE_OUTLASTS_START_UP
WEB = "shop/Deployment/web"


def ended(ready, after_ready, pods=3, **more):
    endings = [Ending(ready + after_ready, after_ready)] * pods
    return figures(start_ups([ready] * pods), endings=endings, **more)


FOUND = {
    "no pod": (report_of(), NOTHING, "", "matched no pod since its figures began."),
    "no pod in one namespace": (
        report_of(cluster=True, narrowed_to="shop"),
        NOTHING,
        "",
        "no pod in shop",
    ),
    "every pod skipped": (
        report_of(figures(skipped={"QoS": 1, "Quota": 1}), figures(name="b", skipped={"Quota": 2})),
        SKIPPED,
        "",
        "3 for Quota, 1 for QoS",
    ),
    "one workload skipped": (
        report_of(figures(skipped={"Quota": 4}), ended(5, 0, name="b")),
        SKIPPED,
        WEB,
        "4 for Quota",
    ),
    "a long fixed duration": (
        report_of(ended(5, 115), duration=seconds(120)),
        OUTLASTS,
        WEB,
        "1m55s after a pod is Ready. Shorten fixedDuration",
    ),
    "one that has yet to end": (
        report_of(figures(start_ups([4, 5, 6])), duration=seconds(3600)),
        OUTLASTS,
        WEB,
        "it lasts 1h, and pods are Ready in 6s",
    ),
    "a long hold": (report_of(ended(5, 60), hold_after="1m"), OUTLASTS, WEB, "hold-after"),
    "a late condition": (
        report_of(ended(5, 60), duration={"podCondition": {"type": "Warm", "status": "True"}}),
        OUTLASTS,
        WEB,
        "the podCondition Ready",
    ),
    "late reverts": (report_of(ended(5, 60)), OUTLASTS, WEB, "late reverts"),
}

SOUND = {
    "paused": report_of(paused="for now"),
    "it boosted pods before there were figures": report_of(status={"totalContainerBoosts": 3}),
    "skipped now and then": report_of(ended(5, 0, skipped={"Quota": 40})),
    "all in the control group": report_of(figures(start_ups([], [5]), skipped={"Quota": 1})),
    "a short hold": report_of(ended(0, 10), hold_after="10s"),
    "long, as is the start-up": report_of(ended(60, 60), duration=seconds(120)),
    "two late reverts": report_of(ended(5, 600, pods=2)),
    "shortened since": report_of(ended(5, 115, policy="earlier"), duration=seconds(10)),
    "a slow image pull": report_of(figures(start_ups([2] * 3), endings=[Ending(300, 0)] * 3)),
}


@pytest.mark.parametrize(("report", "type_", "workload", "words"), FOUND.values(), ids=FOUND)
def test_what_is_pointed_out(report, type_, workload, words):
    (finding,) = report.findings
    assert (finding.type, finding.workload) == (type_, workload)
    assert words in finding.message


@pytest.mark.parametrize("report", SOUND.values(), ids=SOUND)
def test_what_is_not(report):
    assert list(report.findings) == []
