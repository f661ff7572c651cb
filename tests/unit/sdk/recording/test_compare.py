"""Pairing the writes of a replay with the recorded ones."""

import pytest

from oarlock.recording.compare import pair_writes, verdict
from oarlock.recording.format import RecordedWrite, Result


def patch(name, value=1, **more):
    return RecordedWrite("patch", f"shop/Pod/{name}", body={"value": value}, **more)


def secret(**data):
    return RecordedWrite("patch", "shop/Secret/a", body={"data": data})


HIDDEN = RecordedWrite("patch", "shop/Pod/", left_out="you may not list Pod")


@pytest.mark.parametrize(
    ("recorded", "replayed", "states", "expected"),
    [
        pytest.param([patch("a")], [patch("a", reason="new")], "same", "same", id="a new reason"),
        pytest.param([patch("a")], [patch("a", True)], "changed", "different", id="1 is not true"),
        pytest.param([secret(a="1")], [secret(a="2")], "same", "same", id="another stand-in"),
        pytest.param([secret(a="1")], [secret(a=None)], "changed", "different", id="a key goes"),
        pytest.param([patch("a")], [patch("b")], "added removed", "different", id="another object"),
        pytest.param(
            [patch("a")],
            [patch("a", options={"patchType": "strategic"})],
            "changed",
            "different",
            id="another type of patch",
        ),
        pytest.param(
            [patch("a"), patch("b")], [patch("b"), patch("a")], "same same", "same", id="concurrent"
        ),
        pytest.param(
            [patch("a", 1), patch("a", 2)],
            [patch("a", 2), patch("a", 1)],
            "same moved",
            "different",
            id="another order on one object",
        ),
        pytest.param(
            [patch("a", 2)],
            [patch("a", 1), patch("a", 2)],
            "added same",
            "different",
            id="one more",
        ),
        pytest.param([HIDDEN], [patch("a")], "unknown", "unknown", id="one that was left out"),
        pytest.param([HIDDEN], [], "removed", "different", id="one that was left out is gone"),
    ],
)
def test_writes(recorded, replayed, states, expected):
    assert [pair.state for pair in pair_writes(recorded, replayed)] == states.split()
    assert verdict(Result("done", "", recorded), Result("done", "", replayed)) == expected


@pytest.mark.parametrize(
    ("recorded", "replayed", "expected"),
    [
        pytest.param(Result("done", "a", []), Result("done", "b", []), "same", id="other words"),
        pytest.param(Result("retry", "a", []), Result("retry", "b", []), "different", id="a cause"),
        pytest.param(
            Result("done", "a", []), Result("retry", "a", []), "different", id="a failure"
        ),
        pytest.param(
            Result("done", "", [], "1s"), Result("done", "", []), "different", id="a timer"
        ),
        pytest.param(Result("stopped", "", []), Result("stopped", "", []), "unknown", id="stopped"),
    ],
)
def test_endings(recorded, replayed, expected):
    assert verdict(recorded, replayed) == expected
