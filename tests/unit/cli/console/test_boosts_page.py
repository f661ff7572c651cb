"""The Boosts page, on reports that the service's own code has made."""

import pytest

from oarlock.keys import POD, Key
from oarlock.v1 import boosts_pb2 as pb
from oarlock_cli.console.pages.boosts.cards import cards_on, page_count
from oarlock_cli.console.pages.boosts.chart import chart_of
from oarlock_cli.console.pages.boosts.reasons import MEANINGS
from oarlock_cli.console.rendering import environment
from oarlock_cli.facts.boosted_pods import BoostedPods, is_boosted
from oarlock_cli.options import ClientOptions
from oarlock_cpu_boost.decide.report.gain import MIN_SAMPLES
from oarlock_cpu_boost.model.figures.reasons import Reason
from oarlock_cpu_boost.model.figures.stored import Ending
from oarlock_cpu_boost.model.kinds import BOOST, CLUSTER_BOOST, label_value
from oarlock_cpu_boost.model.marks import MARK
from tests.support.console.pages import text_of
from tests.support.cpu_boost.builders import pod
from tests.support.cpu_boost.reports import figures, report_of, start_ups

ENOUGH, TOO_FEW = MIN_SAMPLES, MIN_SAMPLES - 1


def card_of(boost):
    (card,) = cards_on(1, [boost], ClientOptions())
    return card


@pytest.mark.parametrize(
    ("counted", "percent", "word", "is_judged"),
    [
        (figures(start_ups([5] * ENOUGH, [9] * ENOUGH)), "20", "Faster", True),
        (figures(start_ups([9] * ENOUGH, [5] * ENOUGH)), "20", "Slower", True),
        (figures(start_ups([5] * ENOUGH, [5] * ENOUGH)), "20", "No difference", True),
        (figures(start_ups([5] * ENOUGH, [9] * TOO_FEW)), "20", "Too few to say", False),
        (figures(start_ups([5])), "20", "Too few to say", False),
        (figures(start_ups([1, 9, 20, 40, 60], [2, 8, 25, 45, 55])), "20", "Too few to say", False),
        (figures(start_ups([5] * ENOUGH, [None] * ENOUGH)), "20", "Not known", False),
        (figures(start_ups([5] * ENOUGH)), "0", "No control group", False),
        (figures(skipped={"Quota": 2}), "20", "Never boosted", False),
    ],
)
def test_the_verdict(counted, percent, word, is_judged):
    (row,) = card_of(report_of(counted, control_percent=percent)).rows
    assert (row.verdict.word, row.is_judged) == (word, is_judged)


@pytest.mark.parametrize(
    ("boosted", "control", "ticks"),
    [
        pytest.param([0], [], [0, 1], id="no time at all"),
        pytest.param([17, 21], [29, 33], [0, 10, 20, 30, 40], id="from zero to past the p95"),
        pytest.param([100], [250], [0, 60, 120, 180, 240, 300], id="minutes"),
        pytest.param([3600], [], [0, 1200, 2400, 3600], id="the longest"),
        pytest.param([12] * 5, [5] * 5, [-10, -5, 0, 5, 10, 15], id="a loss is left of zero"),
    ],
)
def test_the_axis(boosted, control, ticks):
    chart = chart_of(report_of(figures(start_ups(boosted, control))).workloads[0])
    assert [tick.seconds for tick in chart.ticks] == ticks
    assert [chart.at(each) for each in (ticks[0], (ticks[0] + ticks[-1]) / 2, ticks[-1])] == [
        0,
        50,
        100,
    ]


def test_with_no_pod_ready_there_is_no_chart():
    assert chart_of(report_of(figures(start_ups([None]))).workloads[0]) is None


@pytest.mark.parametrize(("after_ready", "words"), [(0, "Lasts 30s"), (4, "ends 4s after Ready")])
def test_a_boost_is_said_to_end_after_ready_only_if_it_did(after_ready, words):
    boost = report_of(figures(boosted=1, endings=[Ending(30, after_ready)]))
    values = dict.fromkeys(("title", "namespace", "cluster", "name", "command"), "")
    values |= dict.fromkeys(("page", "pages", "workloads", "faster", "cost", "findings"), 1)
    values |= {"path": "/boosts", "query": {}, "notes": [], "now": BoostedPods({}, is_whole=True)}
    template = environment().get_template("boosts/page.html")
    text = text_of(template.render(values, boosts=[boost], cards=[card_of(boost)]))
    assert words in text
    assert ("after Ready" in text) is bool(after_ready)


def test_pages_hold_every_boost_and_workload_once_with_the_costliest_first():
    many = [figures(name=f"app-{n}", boosted=1, extra_core_seconds=n) for n in range(38)]
    listed = [report_of(name="a"), report_of(*many, name="b"), report_of(name="c")]
    listed.append(report_of(name="d"))
    pages = [cards_on(page, listed, ClientOptions()) for page in range(1, page_count(listed) + 1)]
    assert [[(card.boost.name, len(card.rows)) for card in page] for page in pages] == [
        [("a", 0), ("b", 19)],
        [("b", 19), ("c", 0)],
        [("d", 0)],
    ]
    names = [row.workload.name for page in pages for card in page for row in card.rows]
    assert names == [f"app-{n}" for n in reversed(range(38))]


@pytest.mark.parametrize(
    ("options", "wanted"),
    [
        ({}, "startupcpuboost web -n shop"),
        ({"cluster": True}, "clusterstartupcpuboost web"),
        ({"control_percent": "10"}, ""),
    ],
)
def test_the_command_for_a_control_group(options, wanted):
    command = card_of(report_of(figures(start_ups([3])), **options)).control_command
    annotation = "oarlock.dev/control-percent=20 --overwrite"
    assert command == (wanted and f"kubectl annotate {wanted} {annotation}")


@pytest.mark.parametrize(
    ("kind", "wanted"),
    [
        ("CronJob", "/object?kind=CronJob.batch&namespace=shop&name=web"),
        ("Kafka", "/search?q=Kafka/web&namespace=shop"),
    ],
)
def test_a_workload_leads_to_its_page_or_to_a_search(kind, wanted):
    workload = pb.WorkloadReport(namespace="shop", kind=kind, name="web")
    assert card_of(pb.BoostReport(workloads=[workload])).rows[0].address == wanted


@pytest.mark.parametrize(
    ("annotations", "wanted"),
    [
        pytest.param({MARK: '{"state": "Active"}'}, True, id="active"),
        pytest.param({MARK: "{}"}, True, id="as upstream marks it"),
        pytest.param({MARK: "[oops"}, True, id="unreadable"),
        pytest.param({MARK: '{"state": "Reverted"}'}, False, id="between restarts"),
        pytest.param({}, False, id="only the label"),
    ],
)
def test_whether_a_pod_is_boosted(annotations, wanted):
    assert is_boosted(pod(labels={MARK: "web"}, annotations=annotations)) is wanted


def test_boosts_of_one_name_keep_their_pods_apart():
    here, there, wide = Key("shop", POD, "a"), Key("mail", POD, "b"), Key("shop", POD, "c")
    by_label = {
        label_value(Key("shop", BOOST, "web")): [here, there],
        label_value(Key("", CLUSTER_BOOST, "web")): [wide],
    }
    now = BoostedPods(by_label, is_whole=True)
    assert (now.of(report_of()), now.of(report_of(cluster=True))) == ([here], [wide])


def test_each_reason_is_explained_and_one_from_a_later_release_does_no_harm():
    assert set(MEANINGS) == set(Reason)
    workload = pb.WorkloadReport(skipped={"Quota": 1, "Later": 1}, capped={"Quota": 2})
    (row,) = card_of(pb.BoostReport(workloads=[workload])).rows
    assert row.reasons == ["Quota: a ResourceQuota allows no more"]
