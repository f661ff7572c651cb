"""The limit on what a replica remembers."""

from oarlock_transition_rule.api.memos import Memos
from oarlock_transition_rule.decide.memo import MEMO_SECONDS
from tests.support.transition_rule.builders import budget
from tests.support.transition_rule.simulation import Simulation


def memo_of_two(after=0):
    sim = Simulation(budget(0)).add("a", "b", staged=False)
    sim.now += after
    sim.run(sim.eviction("a"), sim.eviction("b"))
    return sim.memo()


def test_the_oldest_memo_makes_room():
    memos = Memos(most_verdicts=4)
    for key in "xyxz":
        memos.replace(key, memo_of_two())
    assert [key for key in "xyz" if memos.get(key)] == ["x", "z"]


def test_an_expired_memo_is_dropped_even_if_there_is_room():
    memos = Memos()
    memos.replace("x", memo_of_two())
    memos.replace("y", memo_of_two(after=MEMO_SECONDS))
    assert [key for key in "xy" if memos.get(key)] == ["y"]
