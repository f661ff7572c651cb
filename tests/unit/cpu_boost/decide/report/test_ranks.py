import itertools
import random
import statistics

import pytest

from oarlock_cpu_boost.decide.report.ranks import Stratum, percentile, shift


@pytest.mark.parametrize(
    ("values", "wanted"),
    [([7], 7), ([9, 1], 9), (range(1, 21), 19), (range(1, 22), 20), (range(100, 0, -1), 95)],
)
def test_p95_is_the_least_value_that_95_in_100_do_not_exceed(values, wanted):
    assert percentile(values, 95) == wanted


@pytest.mark.parametrize("seed", range(10))
def test_the_estimate_is_the_median_of_all_differences(seed):
    rng = random.Random(seed)
    control, boosted = (rng.choices(range(20), k=rng.randint(5, 12)) for _ in range(2))
    differences = [one - other for one in control for other in boosted]
    assert shift([Stratum(control, boosted)]).estimate == statistics.median(differences)


@pytest.mark.parametrize(
    "sizes",
    [[(5, 5)], [(5, 9)], [(7, 7)], [(1, 1)] * 6, [(2, 3), (3, 2), (1, 4)]],
    ids=["five each", "unequal", "seven each", "six single pairs", "three templates"],
)
@pytest.mark.parametrize("per_second", [1, 3], ids=["no ties", "ties"])
def test_of_all_ways_to_pick_the_control_pods_at_most_one_in_forty_shows_a_gain(sizes, per_second):
    def splits(control, boosted):
        pods = set(range(control + boosted))
        return [
            Stratum(*([pod // per_second for pod in group] for group in (some, pods - set(some))))
            for some in itertools.combinations(pods, control)
        ]

    lows = [shift(each).low for each in itertools.product(*itertools.starmap(splits, sizes))]
    assert sum(low > 0 for low in lows) / len(lows) <= 0.025
    assert per_second > 1 or max(lows) > 0


@pytest.mark.parametrize("strata", [[], [Stratum([9, 9], [1, 1])], [Stratum([9], [1])] * 5])
def test_too_few_pairs_give_no_interval(strata):
    assert shift(strata) is None
