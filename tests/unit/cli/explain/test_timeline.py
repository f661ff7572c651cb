from datetime import timedelta

from oarlock_cli.explain import timeline
from tests.support.cli.builders import START, record


def test_phases_follow_the_records_and_a_leaving_pod_is_only_terminating():
    reasons = ["created", "scheduled", "ready", "not_ready", "ready", "terminating", "not_ready"]
    records = [record(10 * n, reason) for n, reason in enumerate([*reasons, "failed", "deleted"])]
    found = [(name, (end - start).seconds) for name, start, end in timeline.phases(records, START)]
    assert found == [
        ("scheduling", 10),
        ("starting", 10),
        ("ready", 10),
        ("not ready", 10),
        ("ready", 10),
        ("terminating", 30),
    ]


def test_a_living_pods_last_phase_lasts_until_now():
    now = START + timedelta(hours=1)
    assert timeline.phases([record(0, "ready")], now) == [("ready", START, now)]
