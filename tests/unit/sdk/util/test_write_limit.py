from datetime import UTC, datetime, timedelta

from oarlock.util.write_limit import WriteLimit

NOW = datetime(2026, 1, 31, 10, tzinfo=UTC)
SECOND = timedelta(seconds=1)


def test_only_the_same_write_to_the_same_object_waits_and_only_for_the_period():
    limit = WriteLimit(2, 10 * SECOND)
    for moment in (NOW, NOW + SECOND):
        assert not limit.wait("uid", "write", moment)
        limit.record("uid", "write", moment)
    assert limit.wait("uid", "write", NOW + 3 * SECOND) == 7 * SECOND
    assert not limit.wait("uid", "write", NOW + 10 * SECOND)
    assert not limit.wait("other", "write", NOW + 3 * SECOND)
    assert not limit.wait("uid", "other", NOW + 3 * SECOND)
    limit.record("uid", "other", NOW + 3 * SECOND)
    assert not limit.wait("uid", "write", NOW + 3 * SECOND)
