"""What a plan says of its progress when stderr is a pipe."""

import pytest

from oarlock_cli.plan.progress import progress


@pytest.mark.parametrize(
    ("in_logs", "reports", "wanted"),
    [
        (True, [32, 34, 35], ["Planning: 32 of 35 keys", "Planning: 35 of 35 keys"]),
        (True, [35], ["Planning: 35 of 35 keys"]),
        (True, [], []),
        (False, [32, 35], []),
    ],
    ids=["the last count is always said", "but only once", "nothing to plan", "not asked for"],
)
def test_a_log_ends_with_the_last_count(capsys, in_logs, reports, wanted):
    with progress(in_logs=in_logs) as on_progress:
        for done in reports:
            on_progress(done, 35)
    assert capsys.readouterr().err.splitlines() == wanted
