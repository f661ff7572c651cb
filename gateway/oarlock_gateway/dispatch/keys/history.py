"""The last few reconciles of each key, within a fixed budget of memory."""

from collections import OrderedDict

from oarlock import limits
from oarlock.v1.gateway_pb2 import Run

_KEY_OVERHEAD_BYTES = 400
_PATCH_SHARE = 64
"""The patches of one run take at most 1/64 of the capacity."""


class History:
    """Runs are kept serialized, which takes a fraction of the memory of messages."""

    def __init__(self, capacity: int = limits.HISTORY_BYTES) -> None:
        self.bytes = 0
        self._capacity = capacity
        self._runs: OrderedDict[str, list[bytes]] = OrderedDict()

    def add(self, key: str, run: Run) -> None:
        budget = self._capacity // _PATCH_SHARE
        for action in run.result.actions:
            if len(action.patch) > min(budget, limits.HISTORY_PATCH_BYTES):
                action.patch = ""
            budget -= len(action.patch)
        earlier = self._runs.pop(key, [])
        runs = self._runs[key] = [run.SerializeToString(), *earlier[: limits.RUNS_PER_KEY - 1]]
        self.bytes += _size(runs) - _size(earlier)
        while self.bytes > self._capacity and len(self._runs) > 1:
            self.bytes -= _size(self._runs.popitem(last=False)[1])

    def of(self, key: str) -> list[Run]:
        """Newest first."""
        return [Run.FromString(run) for run in self._runs.get(key, ())]

    def writers_of(self, obj: str) -> set[str]:
        """The keys with a remembered run that wrote this object."""
        needle = obj.encode()  # to parse only the runs that mention it
        results = (
            (key, Run.FromString(run).result)
            for key, runs in self._runs.items()
            for run in runs
            if needle in run
        )
        return {
            key
            for key, result in results
            if not result.dry_run and any(action.object == obj for action in result.actions)
        }


def _size(runs: list[bytes]) -> int:
    return sum(map(len, runs)) + _KEY_OVERHEAD_BYTES if runs else 0
