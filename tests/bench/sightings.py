"""What stamp-reader's reconciles saw, and so how long each change took to reach one."""

import bisect
from pathlib import Path

from tests.bench.programs.scripted_pods import PODS_PER_APP, Change, app_name
from tests.bench.run import require


class Sightings:
    def __init__(self, log: Path) -> None:
        self.by_app: dict[str, list[tuple[int, float]]] = {}
        """The newest stamp that each reconcile saw, and when."""
        self._log = log
        self._offset = 0

    def read(self) -> None:
        """Take in the lines that the log has gained."""
        with self._log.open("rb") as log:
            log.seek(self._offset)
            whole, newline, _ = log.read().rpartition(b"\n")
        self._offset += len(whole + newline)
        for line in whole.decode().splitlines():
            if line.startswith("saw "):
                _, app, pods, stamp, moment = line.split()
                require(int(pods) == PODS_PER_APP, f"a reconcile of {app} saw {pods} pods")
                earlier = self.by_app.setdefault(app, [])
                require(not earlier or earlier[-1][0] <= int(stamp), f"{app} went back in time")
                earlier.append((int(stamp), float(moment)))

    def lag(self, change: Change) -> float | None:
        """Seconds until a reconcile saw this change or a later one. None if none has."""
        seen = self.by_app.get(app_name(change.app), [])
        first = bisect.bisect_left(seen, change.version, key=lambda sighting: sighting[0])
        return seen[first][1] - change.due if first < len(seen) else None
