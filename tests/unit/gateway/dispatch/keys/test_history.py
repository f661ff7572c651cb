from oarlock import limits
from oarlock.v1.gateway_pb2 import Run
from oarlock_gateway.dispatch.keys.history import History


def test_history_keeps_the_newest_runs_and_the_newest_keys():
    history = History(capacity=20_000)
    for number in range(1000):
        history.add(f"key-{number}", Run(cause="once"))
        history.add("busy", Run(cause=str(number)))
    assert history.bytes <= 20_000
    assert [int(run.cause) for run in history.of("busy")] == [999, 998, 997, 996, 995]
    assert (len(history.of("key-0")), len(history.of("key-999"))) == (0, 1)


def test_history_drops_a_large_patch_but_not_its_action():
    history, patches = History(), ["{}", "x" * (limits.HISTORY_PATCH_BYTES + 1)]
    history.add("key", Run(result={"actions": [{"object": "o", "patch": p} for p in patches]}))
    assert [action.patch for action in history.of("key")[0].result.actions] == ["{}", ""]
    assert history.writers_of("o") == {"key"}
