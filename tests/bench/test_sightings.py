"""How the lines of a reader's log become the lag of each change."""

import pytest

from tests.bench.programs.scripted_pods import Change, Pods, app_name
from tests.bench.run import NotDone
from tests.bench.sightings import Sightings

APP = app_name(0)
CHANGE = Change(version=20, pod=3, due=1.0)


def sightings_in(tmp_path, text: str) -> Sightings:
    (log := tmp_path / "reader.log").write_text(text)
    sightings = Sightings(log)
    sightings.read()
    return sightings


@pytest.mark.parametrize(
    ("text", "lag"),
    [
        (f"saw {APP} 10 19 1.5\nsaw {APP} 10 20 3.0\nsaw {APP} 10 20 4.0\n", 2),
        (f"saw {APP} 10 21 3.0\n", 2),
        (f"saw {APP} 10 19 3.0\n", None),
        (f"saw {app_name(1)} 10 20 3.0\n", None),
        (f'{{"msg": "serving"}}\nsaw {APP} 10 20 3', None),
    ],
    ids=["first to see it", "a later change", "an earlier change", "another app", "half a line"],
)
def test_lag_ends_at_the_first_reconcile_that_saw_the_change_or_a_later_one(tmp_path, text, lag):
    assert sightings_in(tmp_path, text).lag(CHANGE) == lag


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        (f"saw {APP} 9 20 3.0\n", "saw 9 pods"),
        (f"saw {APP} 10 20 3.0\nsaw {APP} 10 19 4.0\n", "went back in time"),
    ],
    ids=["a pod is missing", "an older answer"],
)
def test_a_wrong_answer_fails_the_case(tmp_path, text, problem):
    with pytest.raises(NotDone, match=problem):
        sightings_in(tmp_path, text)


def test_changes_wake_every_key_before_any_twice():
    pods = Pods(150_000)
    for _ in range(15_000):
        pods.change(due=0)
    assert len({change.app for change in pods.changes}) == 15_000


def test_a_scripted_pod_is_5_kb():
    assert 5000 <= len(Pods(10).items(range(1), {})) < 5200
