"""Short ways to write what a node reports of a container, as of `NOW`."""

from datetime import UTC, datetime, timedelta

from oarlock.times import format_time
from tests.support.cpu_boost.builders import pod

NOW = datetime(2026, 1, 31, 10, 0, tzinfo=UTC)


def ended(code=1):
    return {"terminated": {"exitCode": code}}


def running(ago):
    return {"running": {"startedAt": format_time(NOW - timedelta(seconds=ago))}}


def with_container_status(state, restarts=0, last=None, policy="Always", phase="Running"):
    status = {"name": "app", "state": state, "restartCount": restarts, "lastState": last or {}}
    return pod(restartPolicy=policy) | {"status": {"phase": phase, "containerStatuses": [status]}}
