from datetime import UTC, timedelta
from zoneinfo import ZoneInfo

from oarlock_cli.explain import timeline
from oarlock_cli.facts.story.pod_timeline import phases
from oarlock_cli.output.local_time import LocalTime
from tests.support.cli.builders import START, record


def test_phases_follow_the_records_and_a_leaving_pod_is_only_terminating():
    reasons = ["created", "scheduled", "ready", "not_ready", "ready", "terminating", "not_ready"]
    records = [record(10 * n, reason) for n, reason in enumerate([*reasons, "failed", "deleted"])]
    found = [(name, (end - start).seconds) for name, start, end in phases(records, START)]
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
    assert phases([record(0, "ready")], now) == [("ready", START, now)]


def test_a_reader_in_another_zone_is_told_how_the_times_differ():
    note = timeline.zone_note(START, LocalTime(START, ZoneInfo("Asia/Kolkata")))
    assert note == "These times are in UTC: 10:00:00 is 15:30:00 in IST (UTC+05:30)."
    assert timeline.zone_note(START, LocalTime(START, UTC)) == ""
