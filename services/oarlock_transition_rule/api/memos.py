"""This replica's memos, within a limit on their total size."""

from oarlock import Key
from oarlock_transition_rule.decide.memo import Memo

_MOST_VERDICTS = 10_000
"""A few kB each. One rule set's ledger holds at most about 2,000."""


class Memos:
    """The latest memo of each rule set. Forgetting one costs only an evaluation."""

    def __init__(self, most_verdicts: int = _MOST_VERDICTS) -> None:
        self._most_verdicts = most_verdicts
        self._memos: dict[Key, Memo] = {}
        """Oldest first."""
        self._verdicts = 0

    def get(self, key: Key) -> Memo | None:
        return self._memos.get(key)

    def replace(self, key: Key, memo: Memo | None) -> None:
        self._forget(key)
        if not memo:
            return
        self._memos[key] = memo
        self._verdicts += len(memo.verdicts)
        while self._memos:
            oldest_key, oldest = next(iter(self._memos.items()))
            if self._verdicts <= self._most_verdicts and oldest.expires_at > memo.made_at:
                break
            self._forget(oldest_key)

    def _forget(self, key: Key) -> None:
        if memo := self._memos.pop(key, None):
            self._verdicts -= len(memo.verdicts)
