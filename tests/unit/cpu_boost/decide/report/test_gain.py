import math
import random
from collections import Counter

import pytest

from oarlock.v1 import boosts_pb2 as pb
from oarlock_cpu_boost.decide.report.gain import judge_gain
from tests.support.cpu_boost.reports import figures, start_ups

FASTER, SLOWER = pb.GAIN_VERDICT_FASTER, pb.GAIN_VERDICT_SLOWER
SAME, UNKNOWN = pb.GAIN_VERDICT_NO_DIFFERENCE, pb.GAIN_VERDICT_UNKNOWN
QUICK, SLOW = [9, 10, 10, 10, 11], [19, 20, 20, 20, 21]

CASES = {
    "faster": (start_ups(QUICK, SLOW), FASTER, "10s faster, or 50% (95% interval: 9s to 11s)"),
    "slower": (start_ups(SLOW, QUICK), SLOWER, "10s slower, or 100% (95% interval: 9s to 11s)"),
    "slower than at once": (start_ups([2] * 5, [0] * 5), SLOWER, "2s slower (95%"),
    "all tied": (start_ups([4] * 9, [4] * 9), SAME, "no difference of more than 1s"),
    "within a timestamp's second": (start_ups(QUICK, QUICK), SAME, "more than 1s"),
    "small beside a long start": (start_ups(*[[98, 100, 102] * 4] * 2), SAME, "more than 2s"),
    "scattered": (
        start_ups([5, 9, 14, 22, 30], [8, 15, 19, 28, 41]),
        UNKNOWN,
        "anything from 14s slower to 27s faster",
    ),
    "an outlier does not move it": (start_ups([*QUICK * 2, 3000], SLOW * 2), FASTER, "10s faster"),
    "no pod": ([], UNKNOWN, "no pod has been boosted"),
    "few control pods": (start_ups(QUICK, SLOW[:4]), UNKNOWN, "start-up of 1 more control pod"),
    "few of both": (start_ups([1, 1], [9]), UNKNOWN, "3 more boosted pods and 4 more control pods"),
    "a quicker release that has no control pods": (
        start_ups([], SLOW) + start_ups(QUICK, template="v2"),
        UNKNOWN,
        "differ in images or CPU: it needs 5 more boosted pods and 5 more control pods",
    ),
    "a quicker release that has most of the boosted pods": (
        start_ups([20] * 5, [20] * 30) + start_ups([10] * 30, [10] * 5, "v2"),
        SAME,
        "no difference",
    ),
    "pods that have no counterpart are left out": (
        start_ups([1] * 50, template="v0") + start_ups(QUICK, SLOW),
        FASTER,
        "10s faster, or 50% (95% interval: 9s to 11s), from the 5 boosted and 5 control pods",
    ),
    "small releases add up": (
        [pod for n in range(6) for pod in start_ups([10 * n], [10 * n + 4], f"v{n}")],
        FASTER,
        "4s faster",
    ),
    "five single pairs": (
        [pod for n in range(5) for pod in start_ups([1], [9], f"v{n}")],
        UNKNOWN,
        "needs more of the same kind",
    ),
    "only the quick boosted pods survive": (
        start_ups(QUICK + [None] * 5, SLOW),
        UNKNOWN,
        "5 of 10 boosted and 0 of 5 control pods did not become Ready",
    ),
    "hardly any pod is ever Ready": (start_ups(*[[3] + [None] * 60] * 2), UNKNOWN, "60 of 61"),
    "one lost pod leaves the interval open": (start_ups(QUICK, [*SLOW, None]), UNKNOWN, "1 of 6"),
    "one lost pod among many": (start_ups([*QUICK * 4, None], SLOW * 2), FASTER, "10s faster"),
}


@pytest.mark.parametrize(("samples", "verdict", "words"), CASES.values(), ids=CASES)
def test_a_gain_is_stated_only_where_the_samples_support_it(samples, verdict, words):
    gain = judge_gain(figures(samples), control_percent=20)
    assert words in gain.message
    assert gain.verdict == verdict
    assert gain.HasField("seconds") == (verdict in (FASTER, SLOWER))


def test_a_loss_is_a_negative_gain():
    gain = judge_gain(figures(start_ups(SLOW, QUICK)), control_percent=20)
    assert (gain.low_seconds, gain.seconds, gain.high_seconds, gain.percent) == (-11, -10, -9, -100)


def test_the_gain_outlives_the_control_group_that_showed_it():
    assert "no control group" in judge_gain(figures(start_ups(QUICK)), control_percent=0).message
    assert judge_gain(figures(start_ups(QUICK, SLOW)), control_percent=0).verdict == FASTER


def simulate(rng, pods, releases, spread, factor):
    """Each release is twice as quick as the one before, and has fewer control pods."""
    samples = []
    for release in range(releases):
        for _ in range(pods // releases):
            control = rng.random() < 0.5 / (release + 1)
            took = 20 / 2**release * rng.lognormvariate(0, spread) * (1 if control else factor)
            # Both timestamps are cut to the second, and one pod in fifty is lost.
            seen = [math.floor(rng.random() + took) if rng.random() > 0.02 else None]
            samples += start_ups([] if control else seen, seen if control else [], str(release))
    return judge_gain(figures(samples), control_percent=50).verdict


@pytest.mark.parametrize(
    ("pods", "releases", "spread"),
    [(14, 1, 0.3), (40, 1, 0.02), (40, 1, 1.0), (60, 3, 0.3), (200, 1, 0.3)],
    ids=["few pods", "mostly ties", "a long tail", "ever quicker releases", "the most pods"],
)
def test_a_boost_that_does_nothing_is_called_faster_or_slower_at_most_once_in_forty(
    pods, releases, spread
):
    rng = random.Random(1)
    verdicts = Counter(simulate(rng, pods, releases, spread, factor=1) for _ in range(1000))
    assert max(verdicts[FASTER], verdicts[SLOWER]) <= 25


def test_a_boost_that_saves_a_third_is_found_nine_times_in_ten_with_forty_pods():
    rng = random.Random(1)
    verdicts = Counter(simulate(rng, 40, 1, 0.2, factor=2 / 3) for _ in range(500))
    assert verdicts[FASTER] >= 450
    assert not verdicts[SLOWER]
